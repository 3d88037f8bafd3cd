//! The chart, leader election, health, metrics, logs and traces.

mod chart;
mod chart_values;
mod command_line;
mod connections;
mod election;
mod health;
mod helm;
mod metrics;
mod otlp;
mod queries;
mod receiver;
mod stage;
mod standby;
mod traces;

//! The chart, leader election, health, metrics, logs and traces.

mod chart;
mod command_line;
mod connections;
mod election;
mod health;
mod helm;
mod metrics;
mod otlp;
mod receiver;
mod stage;
mod standby;
mod traces;

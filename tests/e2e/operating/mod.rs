//! The chart, leader election, health, metrics, logs and traces.

mod chart;
mod chart_values;
mod command_line;
mod connections;
mod election;
mod health;
mod helm;
pub mod metrics;
mod otlp;
mod queries;
pub mod receiver;
pub mod stage;
mod standby;
mod traces;

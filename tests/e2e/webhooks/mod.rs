//! Admission and conversion webhooks, with the real API server as their caller.

mod certificates;
mod conversion;
mod example;
mod failures;
mod grant;
pub mod porch;
mod registration;
mod service;
mod steady;

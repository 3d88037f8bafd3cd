//! Plumbing that knows nothing of Pintle.

pub mod backoff;
pub mod bucket;
pub mod descriptors;
pub mod file;
pub mod log_levels;
pub mod program;
pub mod proxy;
pub mod task;
pub mod text;
pub mod tls;
pub mod units;
pub mod yaml;

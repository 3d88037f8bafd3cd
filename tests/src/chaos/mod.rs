//! Replicas run the `chaos` fixture under steady edits, while faults and rollouts follow a plan.
//!
//! A run is judged from outside the host: by every change that etcd stores ([`oracle`]), by the API server's audit
//! log (`audit`) and by what the kernel says of the processes (`usage`).

mod audit;
pub mod etcd;
mod faults;
mod lab;
pub mod oracle;
pub mod plan;
mod replicas;
mod rollouts;
pub mod stored;
mod usage;
pub mod workload;
pub mod writers;

pub use faults::Fault;
pub use lab::Lab;
pub use replicas::{Profile, Setup};

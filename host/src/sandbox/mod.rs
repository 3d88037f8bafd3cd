//! Wasmtime: compile, instantiate, limit, and bind the WIT. Knows nothing of the Kubernetes client.

mod backtrace;
mod bindings;
mod call;
pub mod compiler;
mod cpu;
mod engine;
mod exports;
mod fault;
mod guest;
mod limits;
mod outcome;
mod progress;
mod readings;
mod wasi;

pub use call::{
    Call, ClusterCall, EventCall, HttpRequest, HttpResponse, Kubeconfig, Level, Operation, Reply, Seam,
};
pub use engine::{Compiled, Compiler, MachineCode, Sandbox};
pub use exports::{Batch, DescribeError, Transition};
pub use fault::Fault;
pub use guest::Guest;
pub use outcome::Outcome;

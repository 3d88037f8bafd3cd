//! Wasmtime: compile, instantiate, limit, and bind the WIT. Knows nothing of the Kubernetes client.

mod bindings;
mod call;
pub mod compiler;
mod cpu;
mod engine;
mod guest;
mod limits;
mod readings;

mod wasi;

pub use call::{Call, ClusterCall, HttpRequest, HttpResponse, Kubeconfig, Level, Operation, Reply, Seam};
pub use engine::{Compiled, Sandbox};
pub use guest::{DescribeError, Fault, Guest, Outcome};

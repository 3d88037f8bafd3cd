//! Finds and reads a kubeconfig as kubectl does. kube's own loader differs from that in dozens of forms.
//!
//! An error names the file, the field and the cause, and never a value.

mod document;
mod endpoint;
mod exec;
mod login;
mod oidc;
mod pod;
mod search;

pub use document::{Cluster, User};
pub use endpoint::Endpoint;
pub use login::{Credential, Login};
pub use search::find;

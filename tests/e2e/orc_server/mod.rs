//! The port of ORC's Server controller, under a host that holds only the RBAC that the plugin asks for.

mod creation;
mod credentials;
mod deletion;
mod lab;
mod newer_crds;
pub(crate) mod objects;
pub(crate) mod openstack;
mod status;

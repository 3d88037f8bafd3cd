//! What `pintle dev` and `pintle test` need beside a host: a throwaway cluster, and a project's files in it.

mod applier;
mod control_plane;
mod project;
mod servers;

pub use applier::Applier;
pub use control_plane::ControlPlane;
pub use project::{Changes, Project};

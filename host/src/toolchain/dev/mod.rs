//! What `pintle dev` needs beside a host: a throwaway cluster, and a project's files in it.

mod control_plane;
mod project;
mod servers;

pub use control_plane::ControlPlane;
pub use project::Project;

//! Where a registry's logins come from.

mod docker_config;
mod entries;
mod keyring;
mod login;

pub use docker_config::DockerConfig;
pub use keyring::from_pull_secret;
pub use login::{Credentials, Login, Logins, header};

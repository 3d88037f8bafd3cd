//! Keeps a plugin's webhooks callable on every replica, and registered with the API server by the leader.

mod address;
mod authorities;
mod certificate_files;
mod certificates;
mod configuration;
mod endpoint;
mod holdings;
mod registrar;
mod registration;

pub use address::Address;
pub use authorities::Authorities;
pub use certificate_files::CertificateFiles;
pub use certificates::Certificates;
pub use configuration::{CONFIGURATION_KINDS, configuration_name};
pub use endpoint::Endpoint;
pub use holdings::{Holdings, Served, Serving, Wanted};
pub use registrar::Registrar;

//! Fetches components, verifies them and keeps them on disk. Knows nothing of wasm or controllers.

mod artifact;
mod challenge;
mod credentials;
mod disk;
mod evidence;
mod fetcher;
mod keyless;
mod mirror;
mod pattern;
mod policy;
mod publication;
mod recent;
mod reference;
mod referrers;
mod repository;
mod session;
mod signature;
mod transport;

pub use credentials::{Credentials, DockerConfig, Login, Logins, from_pull_secret};
pub use disk::{DiskCache, Section};
pub use evidence::Evidence;
pub use fetcher::{Fetched, Fetcher, Origin, signature_path};
pub use mirror::Mirror;
pub use policy::{Policies, Policy, Refusal};
pub use publication::Publication;
pub use reference::{Reference, SCHEME};
pub use repository::Repository;
pub use transport::Registries;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Failure {
    /// It could not be had, which says nothing about whether it is signed.
    #[error("{0}")]
    Unavailable(String),
    /// It is not a plugin, or its name is malformed.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Untrusted(String),
}

impl Failure {
    fn during(self, step: impl std::fmt::Display) -> Self {
        match self {
            Self::Unavailable(why) => Self::Unavailable(format!("{step}: {why}")),
            Self::Invalid(why) => Self::Invalid(format!("{step}: {why}")),
            Self::Untrusted(why) => Self::Untrusted(format!("{step}: {why}")),
        }
    }
}

/// `sha256:HEX`
pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, bytes)))
}

fn is_digest(text: &str) -> bool {
    let is_hex = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    text.strip_prefix("sha256:").is_some_and(|hex| hex.len() == 64 && hex.bytes().all(is_hex))
}

/// Text from a registry or a signature, made fit for a message.
fn printable(text: &str) -> String {
    crate::util::text::printable(&crate::util::text::shorten(text, 300)).into()
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Failure> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Failure::Unavailable(error.to_string()))
}

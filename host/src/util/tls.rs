//! CA bundles, and the HTTP client that every request starts from, except those to an API server.

use std::{path::Path, sync::Arc};

use anyhow::Context;
use reqwest::{Certificate, Client, ClientBuilder};

pub const USER_AGENT: &str = concat!("pintle/", env!("CARGO_PKG_VERSION"));

/// The certificate authorities that a client trusts. The default is the system's.
#[derive(Clone, Default)]
pub struct Roots(Option<Arc<[Certificate]>>);

impl Roots {
    /// For plain HTTP, which must work on a machine that has no roots.
    pub fn none() -> Self {
        Self(Some(Arc::new([])))
    }

    /// `None` unless it holds a certificate.
    pub fn from_pem(pem: &[u8]) -> Option<Self> {
        let certificates = Certificate::from_pem_bundle(pem).ok().filter(|found| !found.is_empty())?;
        Some(Self(Some(certificates.into())))
    }

    /// `setting` is the flag or variable that named the file.
    pub fn read(setting: &str, path: &Path) -> anyhow::Result<Self> {
        let pem = std::fs::read(path).with_context(|| format!("cannot read {setting} {}", path.display()))?;
        Self::from_pem(&pem).with_context(|| format!("{setting} {} holds no PEM certificate", path.display()))
    }

    pub fn client(&self) -> ClientBuilder {
        let builder = Client::builder().user_agent(USER_AGENT);
        match &self.0 {
            Some(certificates) => builder.tls_certs_only(certificates.iter().cloned()),
            None => builder,
        }
    }
}

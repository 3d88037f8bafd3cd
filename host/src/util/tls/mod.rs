//! The TLS settings of every client: whom it trusts, and what it shows.

mod blocks;
mod identity;
mod roots;
mod verifier;

use std::sync::Arc;

use reqwest::{Client, ClientBuilder};
use rustls::{ClientConfig, crypto::aws_lc_rs::default_provider, sign::SingleCertAndKey};

use self::verifier::Verifier;
pub use self::{identity::Identity, roots::Roots};

pub const USER_AGENT: &str = concat!("pintle/", env!("CARGO_PKG_VERSION"));

#[derive(Clone, Default)]
pub struct Tls {
    pub roots: Roots,
    pub skips_verification: bool,
    pub identity: Option<Identity>,
    pub is_13_only: bool,
}

impl Tls {
    pub fn trusting(roots: &Roots) -> Self {
        Self { roots: roots.clone(), ..Self::default() }
    }

    pub fn config(&self) -> ClientConfig {
        let provider = Arc::new(default_provider());
        let trusted = (!self.skips_verification).then(|| self.roots.certificates());
        let verifier = Arc::new(Verifier::new(trusted, provider.signature_verification_algorithms));
        let versions =
            if self.is_13_only { &[&rustls::version::TLS13][..] } else { rustls::DEFAULT_VERSIONS };
        let builder = ClientConfig::builder_with_provider(provider).with_protocol_versions(versions);
        let builder = builder
            .expect("the provider has both versions")
            .dangerous()
            .with_custom_certificate_verifier(verifier);
        match &self.identity {
            Some(Identity(own)) => {
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(own.clone())))
            }
            None => builder.with_no_client_auth(),
        }
    }

    /// Every request starts from this, except those to an API server.
    pub fn client(&self) -> ClientBuilder {
        Client::builder().user_agent(USER_AGENT).tls_backend_preconfigured(self.config())
    }
}

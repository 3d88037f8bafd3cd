use async_trait::async_trait;
use http::HeaderValue;

use crate::registry::{Failure, Reference};

/// It has no `Debug`, so that it cannot end up in a log.
#[derive(Clone, PartialEq)]
pub enum Login {
    /// As an `Authorization` header.
    Password(HeaderValue),
    /// An OAuth refresh token, for the token service.
    IdentityToken(String),
    /// An `Authorization` header for the registry itself.
    RegistryToken(HeaderValue),
}

pub struct Logins {
    /// In the order in which to try them.
    pub found: Vec<Login>,
    /// What to do if there are none, and the registry wants one.
    pub remedy: String,
}

/// Asked whenever a registry wants authentication, and only then.
#[async_trait]
pub trait Credentials: Send + Sync {
    async fn logins(&self, reference: &Reference) -> Result<Logins, Failure>;
}

/// `None` if the token cannot stand in a header.
pub fn header(scheme: &str, token: &str) -> Option<HeaderValue> {
    let mut header = HeaderValue::try_from(format!("{scheme} {}", token.trim())).ok()?;
    header.set_sensitive(true);
    Some(header)
}

//! Where a registry's login comes from.

use std::time::Duration;

use async_trait::async_trait;
use docker_credential::{CredentialRetrievalError, DockerCredential};
use serde_json::{Value, json};

use super::{Failure, blocking, printable};

const HELPER_TIMEOUT: Duration = Duration::from_secs(60);

/// It has no `Debug`, so that it cannot end up in a log.
pub enum Login {
    /// With what to do if the registry wants more.
    Anonymous(String),
    Password {
        user: String,
        password: String,
    },
    /// An OAuth refresh token.
    IdentityToken(String),
}

/// Asked whenever a registry wants authentication, and only then.
#[async_trait]
pub trait Credentials: Send + Sync {
    async fn login(&self, registry: &str) -> Result<Login, Failure>;
}

/// Never quotes the config.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("it is not JSON")]
    NotJson,
    #[error("{}", .0.to_string().to_lowercase())]
    Entry(CredentialRetrievalError),
}

impl Login {
    /// From the `auths` of a Docker config. The rest is ignored, since it can name programs to run.
    pub fn from_auths(config: &[u8], registry: &str) -> Result<Option<Self>, ConfigError> {
        let config: Value = serde_json::from_slice(config).map_err(|_| ConfigError::NotJson)?;
        let auths = json!({"auths": config["auths"]}).to_string();
        match docker_credential::get_credential_from_reader(auths.as_bytes(), registry) {
            Ok(credential) => Ok(Some(credential.into())),
            Err(CredentialRetrievalError::NoCredentialConfigured) => Ok(None),
            Err(error) => Err(ConfigError::Entry(error)),
        }
    }
}

impl From<DockerCredential> for Login {
    fn from(credential: DockerCredential) -> Self {
        match credential {
            DockerCredential::UsernamePassword(user, password) => Self::Password { user, password },
            DockerCredential::IdentityToken(token) => Self::IdentityToken(token),
        }
    }
}

/// The user's Docker config and its credential helpers. If they fail, a public repository can still be read.
pub struct DockerConfig;

#[async_trait]
impl Credentials for DockerConfig {
    async fn login(&self, registry: &str) -> Result<Login, Failure> {
        let server =
            if registry == "docker.io" { "https://index.docker.io/v1/" } else { registry }.to_owned();
        let asked = blocking(move || docker_credential::get_credential(&server));
        let why = match tokio::time::timeout(HELPER_TIMEOUT, asked).await {
            Ok(Ok(Ok(credential))) => return Ok(credential.into()),
            Ok(Ok(Err(CredentialRetrievalError::NoCredentialConfigured))) => {
                "Docker's config has none".into()
            }
            // Its stdout is where it would have put the secret.
            Ok(Ok(Err(CredentialRetrievalError::HelperFailure { helper, stderr, .. }))) => printable(
                format!("the credential helper {helper} gave none. {stderr}").trim().trim_end_matches('.'),
            ),
            Ok(Ok(Err(error))) => format!("Docker's config gave none: {}", error.to_string().to_lowercase()),
            Ok(Err(failure)) => failure.to_string(),
            Err(_) => "Docker's credential helper did not answer".into(),
        };
        Ok(Login::Anonymous(format!(
            "{why}. Log in with `docker login {registry}` or `oras login {registry}`"
        )))
    }
}

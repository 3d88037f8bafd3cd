//! Authentication to a registry: basic, or with a bearer token that is renewed whenever it is refused.

use std::sync::Arc;

use http::{HeaderMap, Method, StatusCode, header::WWW_AUTHENTICATE};
use parking_lot::Mutex;
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::{
    Credentials, Failure, Login, Reference, Registries,
    transport::{Authorization, Reply, Request},
};

/// Requests about one repository.
pub struct Session {
    registries: Arc<Registries>,
    credentials: Arc<dyn Credentials>,
    pub reference: Reference,
    /// The actions that a token is asked for.
    actions: &'static str,
    authorization: Mutex<Authorization>,
}

impl Session {
    pub fn new(
        registries: Arc<Registries>,
        credentials: Arc<dyn Credentials>,
        reference: Reference,
        actions: &'static str,
    ) -> Self {
        Self { registries, credentials, reference, actions, authorization: Mutex::new(Authorization::None) }
    }

    async fn persist(&self, request: &Request, authorization: &Authorization) -> Result<Reply, Failure> {
        self.registries.send(self.reference.registry(), request, authorization).await
    }

    pub fn url(&self, path: &str) -> Result<Url, Failure> {
        let scheme = if self.registries.is_secure(self.reference.registry()) { "https" } else { "http" };
        let url = format!("{scheme}://{}/v2/{}/{path}", self.reference.host(), self.reference.repository());
        url.parse().map_err(|error| Failure::Invalid(format!("{}: {error}", self.reference.registry())))
    }

    /// Logs in if the registry asks. Any reply but a refusal of the login is the caller's to judge.
    pub async fn send(&self, request: &Request) -> Result<Reply, Failure> {
        // A registry may send uploads elsewhere, and its credentials stay behind.
        if request.url.origin() != self.url("")?.origin() {
            return self.persist(request, &Authorization::None).await;
        }
        let authorization = self.authorization.lock().clone();
        let reply = self.persist(request, &authorization).await?;
        if reply.status != StatusCode::UNAUTHORIZED {
            return Ok(reply);
        }
        let login = self.credentials.login(self.reference.registry()).await?;
        let refused = |reply: &Reply| {
            Failure::Unavailable(match &login {
                Login::Anonymous(remedy) => {
                    format!("{} and wants credentials, but {remedy}", reply.complaint())
                }
                _ => format!(
                    "{}, so it does not accept the credentials for this repository",
                    reply.complaint()
                ),
            })
        };
        let is_refusal = |reply: &Reply| matches!(reply.status.as_u16(), 401 | 403);
        let authorization = match (self.token_request(&reply.headers, &login)?, &login) {
            (Some((request, authorization)), _) => match self.persist(&request, &authorization).await? {
                reply if is_refusal(&reply) => return Err(refused(&reply)),
                reply => Authorization::Bearer(token(&reply.success()?.body)?),
            },
            (None, Login::Password { user, password }) => {
                Authorization::Basic(user.clone(), password.clone())
            }
            (None, _) => return Err(refused(&reply)),
        };
        let reply = self.persist(request, &authorization).await?;
        *self.authorization.lock() = authorization;
        if is_refusal(&reply) { Err(refused(&reply)) } else { Ok(reply) }
    }

    /// `None` unless the registry wants a bearer token.
    fn token_request(
        &self,
        headers: &HeaderMap,
        login: &Login,
    ) -> Result<Option<(Request, Authorization)>, Failure> {
        let offers = headers.get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
        let mut challenges = offers.filter_map(|offer| http_auth::parse_challenges(offer).ok()).flatten();
        let Some(challenge) = challenges.find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"))
        else {
            return Ok(None);
        };
        let parameter = |wanted: &str| {
            let found = challenge.params.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
            found.map(|(_, value)| value.to_unescaped())
        };
        let mut realm = parameter("realm").and_then(|realm| Url::parse(&realm).ok()).ok_or_else(|| {
            Failure::Unavailable("the registry wants a token, but does not say where to get one".into())
        })?;
        let mut fields =
            vec![("scope", format!("repository:{}:{}", self.reference.repository(), self.actions))];
        fields.extend(parameter("service").map(|service| ("service", service)));
        let authorization = match login {
            Login::IdentityToken(token) => {
                let grant =
                    [("grant_type", "refresh_token"), ("refresh_token", token), ("client_id", "pintle")];
                let form = form_urlencoded::Serializer::new(String::new())
                    .extend_pairs(fields)
                    .extend_pairs(grant)
                    .finish();
                let body = Some(("application/x-www-form-urlencoded", form.into()));
                return Ok(Some((
                    Request { body, ..Request::new(Method::POST, realm) },
                    Authorization::None,
                )));
            }
            Login::Password { user, password } => Authorization::Basic(user.clone(), password.clone()),
            Login::Anonymous(_) => Authorization::None,
        };
        realm.query_pairs_mut().extend_pairs(fields);
        Ok(Some((Request::new(Method::GET, realm), authorization)))
    }
}

fn token(body: &[u8]) -> Result<String, Failure> {
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let token =
        ["token", "access_token"].iter().find_map(|name| body[name].as_str().filter(|t| !t.is_empty()));
    token
        .map(Into::into)
        .ok_or_else(|| Failure::Unavailable("the registry's token service sent no token".into()))
}

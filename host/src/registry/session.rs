//! Logs in to a registry when it asks, and again whenever it may be saying that the login has expired.

use std::sync::Arc;

use http::{HeaderValue, Method, StatusCode};
use parking_lot::Mutex;
use url::Url;

use super::{
    Credentials, Failure, Login, Logins, Reference, Registries,
    challenge::{Challenge, token},
    transport::{Reply, Request},
};

/// Requests about one repository.
pub struct Session {
    pub registries: Arc<Registries>,
    credentials: Arc<dyn Credentials>,
    pub reference: Reference,
    /// The actions that a token is asked for.
    actions: &'static str,
    state: Mutex<State>,
}

#[derive(Clone, Default)]
enum State {
    #[default]
    New,
    /// It has answered without a login.
    Open,
    /// The challenge is kept, since only a 401 has one.
    LoggedIn(Challenge, HeaderValue),
}

impl Session {
    pub fn new(
        registries: Arc<Registries>,
        credentials: Arc<dyn Credentials>,
        reference: Reference,
        actions: &'static str,
    ) -> Self {
        Self { registries, credentials, reference, actions, state: Mutex::default() }
    }

    /// Before a session is used again after a while. An old login might be answered as if there were nothing to find.
    pub fn log_out(&self) {
        *self.state.lock() = State::New;
    }

    pub fn url(&self, path: &str) -> Result<Url, Failure> {
        self.api_url(&format!("{}/{path}", self.reference.repository()))
    }

    fn api_url(&self, path: &str) -> Result<Url, Failure> {
        let scheme = if self.registries.is_secure(self.reference.registry()) { "https" } else { "http" };
        let url = format!("{scheme}://{}/v2/{path}", self.reference.host());
        url.parse().map_err(|error| Failure::Invalid(format!("{}: {error}", self.reference.registry())))
    }

    async fn persist(
        &self,
        request: &Request,
        authorization: Option<&HeaderValue>,
    ) -> Result<Reply, Failure> {
        self.registries.send(self.reference.registry(), request, authorization).await
    }

    /// Any reply but a refusal of the login is the caller's to judge.
    pub async fn send(&self, request: &Request) -> Result<Reply, Failure> {
        // A registry may send uploads and downloads elsewhere. Its credentials stay behind, whatever is asked for there.
        let root = self.api_url("")?;
        if request.url.origin() != root.origin() {
            return self.persist(request, None).await;
        }
        let state = self.state.lock().clone();
        let reply = self
            .persist(request, if let State::LoggedIn(_, own) = &state { Some(own) } else { None })
            .await?;
        let challenge = match (reply.status.as_u16(), state) {
            _ if reply.url.origin() != root.origin() => None,
            (401, State::LoggedIn(known, _)) if !reply.headers.contains_key("www-authenticate") => {
                Some(known)
            }
            (401, _) => Some(Challenge::of(&reply.headers)?),
            // That is how ECR and ECR Public say that a login has expired.
            (400 | 403, State::LoggedIn(known, _)) => Some(known),
            // Some ask for a login only at their root.
            (400 | 403 | 404, State::New) | (403, State::Open) => {
                let probe = self.persist(&Request::new(Method::GET, root.clone()), None).await?;
                let asks = probe.status == StatusCode::UNAUTHORIZED && probe.url.origin() == root.origin();
                asks.then(|| Challenge::of(&probe.headers)).transpose()?
            }
            _ => None,
        };
        let Some(challenge) = challenge else {
            let mut state = self.state.lock();
            if reply.status.is_success() && request.method.is_safe() && matches!(*state, State::New) {
                *state = State::Open;
            }
            return Ok(reply);
        };
        self.log_in(request, challenge, reply).await
    }

    /// Tries each login until one gets further than `first`, the reply that was had without.
    async fn log_in(&self, request: &Request, challenge: Challenge, first: Reply) -> Result<Reply, Failure> {
        let Logins { found, remedy } = self.credentials.logins(&self.reference).await?;
        // Only the root has asked, and it may be open to all but for that.
        if found.is_empty()
            && first.status == StatusCode::NOT_FOUND
            && challenge.token_request("", None).is_none()
        {
            return Ok(first);
        }
        let (mut refusal, mut accepted) = (first, None);
        for login in found.iter().map(Some).chain(found.is_empty().then_some(None)).collect::<Vec<_>>() {
            let authorization = match self.authorization(&challenge, login).await? {
                Ok(Some(authorization)) => authorization,
                Ok(None) => continue,
                Err(reply) => {
                    refusal = reply;
                    continue;
                }
            };
            let reply = self.persist(request, Some(&authorization)).await?;
            match reply.status.as_u16() {
                401 | 403 if reply.url.origin() == request.url.origin() => refusal = reply,
                // The repository may be hidden from this login, and not from the next.
                400 | 404 => _ = accepted.get_or_insert((reply, authorization)),
                _ => {
                    accepted = Some((reply, authorization));
                    break;
                }
            }
        }
        if let Some((reply, authorization)) = accepted {
            *self.state.lock() = State::LoggedIn(challenge, authorization);
            return Ok(reply);
        }
        Err(Failure::Unavailable(match found.is_empty() {
            true => format!("{} and wants credentials, but {remedy}", refusal.complaint()),
            false => {
                format!("{}, so it does not accept the credentials for this repository", refusal.complaint())
            }
        }))
    }

    /// `None` if the login is of no use for this challenge. The inner error is the token service's refusal.
    async fn authorization(
        &self,
        challenge: &Challenge,
        login: Option<&Login>,
    ) -> Result<Result<Option<HeaderValue>, Reply>, Failure> {
        let scope = format!("repository:{}:{}", self.reference.repository(), self.actions);
        let Some((request, authorization)) = challenge.token_request(&scope, login) else {
            return Ok(Ok(match login {
                Some(Login::Password(own) | Login::RegistryToken(own)) => Some(own.clone()),
                _ => None,
            }));
        };
        match self.persist(&request, authorization.as_ref()).await? {
            reply if matches!(reply.status.as_u16(), 400..=405) => Ok(Err(reply)),
            reply => Ok(Ok(Some(token(&reply.success()?.body)?))),
        }
    }
}

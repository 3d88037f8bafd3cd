//! Keeps a login to an API server current: it is renewed when it expires, and when the server refuses it.

use std::{
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use anyhow::Result;
use http::HeaderMap;
use parking_lot::RwLock;
use rustls::pki_types::ServerName;
use tokio::{runtime::Handle, sync::Mutex};
use url::Url;

use super::connections::Connections;
use crate::{
    cluster::kubeconfig::{Credential, Endpoint, Login},
    model::{CallError, Code},
    util::{backoff::Backoff, tls::Tls},
};

/// Between renewals that fail or are refused, since each may run a program.
const PAUSE: Backoff = Backoff::millis(100, 30_000);
/// After this long without one, the pauses start over.
const CALM: Duration = Duration::from_secs(60);
/// Even a credential that is issued already expired is used for this long.
const SHORTEST_LIFE: Duration = Duration::from_secs(1);

pub struct Transport {
    /// With no slash at its end.
    pub base: String,
    pub impersonation: HeaderMap,
    tls_name: Option<ServerName<'static>>,
    skips_verification: bool,
    proxy: Option<Url>,
    runtime: Handle,
    current: RwLock<Option<Arc<Session>>>,
    renewal: Mutex<Renewal>,
}

pub struct Session {
    pub credential: Credential,
    pub connections: Arc<Connections>,
    due: Option<SystemTime>,
}

struct Renewal {
    login: Login,
    setbacks: u32,
    /// When the last one was, and the error if it was a failure.
    last_setback: Option<(Instant, Option<CallError>)>,
}

impl Transport {
    pub fn new(
        Endpoint { server, tls_name, skips_verification, proxy, impersonation, login, .. }: Endpoint,
    ) -> Result<Arc<Self>> {
        let (base, at_hand) = (server.as_str().trim_end_matches('/').into(), login.at_hand());
        let (runtime, renewal) =
            (Handle::current(), Mutex::new(Renewal { login, setbacks: 0, last_setback: None }));
        let transport = Self {
            base,
            impersonation,
            tls_name,
            skips_verification,
            proxy,
            runtime,
            current: RwLock::default(),
            renewal,
        };
        at_hand.map(|(credential, due)| transport.begin(credential, due)).transpose()?;
        Ok(Arc::new(transport))
    }

    pub async fn session(self: &Arc<Self>) -> Result<Arc<Session>, CallError> {
        let current = self.current.read().clone();
        match current {
            Some(session) if session.due.is_none_or(|due| SystemTime::now() < due) => Ok(session),
            stale => Box::pin(self.replace(stale, false)).await,
        }
    }

    /// One with other credentials than those that the server has just refused, if there is one.
    pub async fn after_refusal(
        self: &Arc<Self>,
        refused: Arc<Session>,
    ) -> Result<Option<Arc<Session>>, CallError> {
        let next = Box::pin(self.replace(Some(refused.clone()), true)).await?;
        Ok((next.credential != refused.credential).then_some(next))
    }

    /// On the host's runtime, so that a caller that gives up does not cut a login short.
    async fn replace(
        self: &Arc<Self>,
        stale: Option<Arc<Session>>,
        was_refused: bool,
    ) -> Result<Arc<Session>, CallError> {
        let own = self.clone();
        let renewed = self.runtime.spawn(async move { own.renew(stale, was_refused).await }).await;
        renewed.unwrap_or_else(|error| Err(Code::Unavailable.because(error)))
    }

    async fn renew(&self, stale: Option<Arc<Session>>, was_refused: bool) -> Result<Arc<Session>, CallError> {
        let renewal = &mut *self.renewal.lock().await;
        let current = self.current.read().clone();
        let recent =
            renewal.last_setback.as_ref().filter(|(at, _)| at.elapsed() < PAUSE.after(renewal.setbacks));
        match (current, recent) {
            (Some(current), _) if stale.is_none_or(|stale| !Arc::ptr_eq(&stale, &current)) => {
                return Ok(current);
            }
            (_, Some((_, Some(failure)))) => return Err(failure.clone()),
            (Some(current), Some(_)) if was_refused => return Ok(current),
            _ => {}
        }
        let renewed =
            renewal.login.renew(was_refused).await.and_then(|(credential, due)| self.begin(credential, due));
        let renewed = renewed.map_err(|why| CallError {
            was_never_sent: true,
            ..Code::Unavailable.because(format!("{why:#}"))
        });
        if was_refused || renewed.is_err() {
            let is_calm = renewal.last_setback.as_ref().is_none_or(|(at, _)| at.elapsed() > CALM);
            renewal.setbacks = if is_calm { 1 } else { renewal.setbacks.saturating_add(1) };
            renewal.last_setback = Some((Instant::now(), renewed.as_ref().err().cloned()));
        }
        renewed
    }

    /// Another certificate needs other connections, and must not resume the old ones' TLS sessions.
    fn begin(&self, credential: Credential, due: Option<SystemTime>) -> Result<Arc<Session>> {
        let Credential { identity, roots, .. } = credential.clone();
        let same = self
            .current
            .read()
            .clone()
            .filter(|old| old.credential.identity == identity && old.credential.roots == roots);
        let connections = match same {
            Some(old) => old.connections.clone(),
            None => {
                let tls =
                    Tls { roots, identity, skips_verification: self.skips_verification, is_13_only: false };
                Arc::new(Connections::new(tls.config(), self.tls_name.clone(), self.proxy.as_ref())?)
            }
        };
        let session = Arc::new(Session {
            credential,
            connections,
            due: due.map(|due| due.max(SystemTime::now() + SHORTEST_LIFE)),
        });
        *self.current.write() = Some(session.clone());
        Ok(session)
    }
}

//! The `http` interface.

use std::{collections::HashMap, time::Duration};

use parking_lot::Mutex;
use reqwest::{Client, Method, header::HeaderName};
use serde::Deserialize;
use url::Url;

use super::{
    CallContext,
    arguments::{invalid, options},
};
use crate::{
    model::{CallError, Code, manifest::Role},
    sandbox::{HttpRequest, HttpResponse},
    util::{
        text::{describe, shorten},
        tls::{self, Identity, Roots},
    },
};

const LARGEST_REPLY: usize = 16 << 20;
const MOST_CLIENTS: usize = 32;

/// These would let a request reach, or pose as, something other than its URL.
const RESERVED_HEADERS: [&str; 7] = [
    "host",
    "connection",
    "upgrade",
    "content-length",
    "transfer-encoding",
    "proxy-authorization",
    "proxy-connection",
];

/// One revision's connections, so that none is shared with another plugin.
pub struct Http {
    roots: Roots,
    clients: Mutex<HashMap<Tls, Client>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Tls {
    trust: Trust,
    /// The certificate to show.
    identity: Option<String>,
    is_13_only: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Trust {
    /// Plain HTTP.
    Nothing,
    Default,
    Only(String),
    DefaultAnd(String),
    Anything,
}

impl Http {
    pub fn new(roots: Roots) -> Self {
        Self { roots, clients: Mutex::default() }
    }

    pub fn roots(&self) -> &Roots {
        &self.roots
    }

    pub async fn send(&self, context: &CallContext, request: HttpRequest) -> Result<HttpResponse, CallError> {
        let terms = &context.terms;
        let (method, url) = check(context, &request)?;
        let Options { timeout_ms, ca_pem, default_roots, skip_tls_verify, identity_pem, tls13_only } =
            options(&request.options)?;
        let trust = match ca_pem {
            _ if url.scheme() == "http" => Trust::Nothing,
            _ if skip_tls_verify => Trust::Anything,
            Some(pem) if pem.len() > 1 << 20 => return Err(invalid("the CA is larger than 1Mi")),
            Some(pem) if default_roots => Trust::DefaultAnd(pem),
            Some(pem) => Trust::Only(pem),
            None => Trust::Default,
        };
        if trust == Trust::Anything
            && !terms.grant.http.as_ref().is_some_and(|grant| grant.allow_unverified_tls)
        {
            let plugin = &terms.grant.plugin;
            return Err(terms.deny(format!(
            "plugin {plugin:?} may not skip certificate checks: set spec.permissions.http.allowUnverifiedTLS"
        )));
        }
        // The path and query may hold secrets, so errors name only the origin.
        let target = format!("{method} {}", url.origin().ascii_serialization());
        let mut builder =
            self.client(Tls { trust, identity: identity_pem, is_13_only: tls13_only })?.request(method, url);
        for (name, value) in &request.headers {
            let allowed =
                HeaderName::try_from(name).ok().filter(|name| !RESERVED_HEADERS.contains(&name.as_str()));
            builder = builder.header(
                allowed
                    .ok_or_else(|| invalid(format!("the header {:?} cannot be set", shorten(name, 80))))?,
                value,
            );
        }
        if let Some(timeout) = timeout_ms {
            builder = builder.timeout(Duration::from_millis(timeout).min(terms.limits.timeout().0));
        }
        let failed = |error: reqwest::Error| {
            let code = if error.is_builder() { Code::Invalid } else { Code::Unavailable };
            code.because(format!("{target}: {}", describe(&error.without_url())))
        };

        context.pace().await?;
        if terms.manifest.role == Role::Controller {
            context.fence.check()?;
        }
        terms.stats.http_requests.inc();
        let mut response = builder.body(request.body).send().await.map_err(failed)?;
        let headers = response
            .headers()
            .iter()
            .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()))
            .collect();
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            if body.len() + chunk.len() > LARGEST_REPLY {
                return Err(invalid(format!("{target}: the reply is larger than the limit of 16Mi")));
            }
            body.extend(chunk);
        }
        Ok(HttpResponse { status: response.status().as_u16(), headers, body })
    }

    fn client(&self, key: Tls) -> Result<Client, CallError> {
        if let Some(client) = self.clients.lock().get(&key) {
            return Ok(client.clone());
        }
        let read = |pem: &str| {
            Roots::from_pem(pem.as_bytes()).ok_or_else(|| invalid("the CA holds no PEM certificate"))
        };
        let roots = match &key.trust {
            Trust::Nothing | Trust::Anything => Roots::none(),
            Trust::Default => self.roots.clone(),
            Trust::Only(pem) => read(pem)?,
            Trust::DefaultAnd(pem) => read(pem)?.and(&self.roots),
        };
        let identity = |pem: &String| {
            let unusable = |why: &dyn std::fmt::Display| {
                invalid(format!("the identity must be a PEM certificate and its key, within 1Mi: {why}"))
            };
            if pem.len() > 1 << 20 {
                return Err(unusable(&"it is larger"));
            }
            Identity::from_pem(pem.as_bytes(), pem.as_bytes()).map_err(|why| unusable(&why))
        };
        let (identity, skips_verification) =
            (key.identity.as_ref().map(identity).transpose()?, key.trust == Trust::Anything);
        let builder = tls::Tls { roots, skips_verification, identity, is_13_only: key.is_13_only }.client();
        let builder = builder
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .pool_max_idle_per_host(16);
        let client = builder
            .build()
            .map_err(|error| invalid(format!("cannot make an HTTP client: {}", describe(&error))))?;
        let mut clients = self.clients.lock();
        if clients.len() >= MOST_CLIENTS {
            clients.clear();
        }
        clients.insert(key, client.clone());
        Ok(client)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Options {
    timeout_ms: Option<u64>,
    ca_pem: Option<String>,
    default_roots: bool,
    skip_tls_verify: bool,
    identity_pem: Option<String>,
    tls13_only: bool,
}

/// Checks the method and the URL against the grant.
fn check(context: &CallContext, request: &HttpRequest) -> Result<(Method, Url), CallError> {
    let terms = &context.terms;
    let url = Url::parse(&request.url).map_err(|error| invalid(format!("the URL is invalid: {error}")))?;
    let method = Method::from_bytes(request.method.as_bytes())
        .ok()
        .filter(|method| !method.as_str().eq_ignore_ascii_case("CONNECT"));
    let method = method.ok_or_else(|| invalid("that HTTP method cannot be used"))?;
    let remedy = match &terms.grant.http {
        None => "its manifest does not ask for http",
        Some(grant) if !grant.origins.iter().any(|origin| origin.allows(&url)) => {
            "add it to spec.permissions.http.origins"
        }
        _ if terms.manifest.role == Role::Observer && !method.is_safe() => "an observer never writes",
        _ => return Ok((method, url)),
    };
    Err(terms.deny(format!(
        "plugin {:?} may not call {}: {remedy}",
        terms.grant.plugin,
        url.origin().ascii_serialization()
    )))
}

//! Logs in to Keystone, once for all the Servers that share credentials.

use std::time::{Duration, SystemTime};

use base64::{Engine, prelude::BASE64_STANDARD};
use pintle_sdk::{Time, prelude::*};
use sha2::{Digest, Sha256};

use crate::{clouds::Credentials, reply};

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Session {
    pub token: String,
    pub nova_url: String,
}

/// A session other than the one that Nova has `rejected`.
pub fn session(credentials: &Credentials, rejected: Option<&Session>, cx: &Context) -> Result<Session> {
    let (state, key) = (cx.state(), BASE64_STANDARD.encode(Sha256::digest(serde_json::to_vec(credentials)?)));
    let cached = || Ok::<_, Error>(state.get(&key)?.filter(|session| Some(session) != rejected));
    if let Some(session) = cached()? {
        return Ok(session);
    }
    state.lock(&key).map_err(|error| error.context("waiting for another Server's login"))?;
    let session = match cached()? {
        Some(session) => session,
        None => {
            state.remove(&key)?;
            let (session, lifetime) = log_in(credentials, cx).map_err(|error| error.context("logging in"))?;
            state.set(&key, &session, lifetime / 2)?;
            session
        }
    };
    state.unlock(&key)?;
    Ok(session)
}

fn log_in(credentials: &Credentials, cx: &Context) -> Result<(Session, Duration)> {
    #[derive(Deserialize)]
    struct Issued {
        token: Token,
    }
    let url = format!("{}/auth/tokens", v3_url(credentials, cx)?.trim_end_matches('/'));
    let response = cx.send(&credentials.request("POST", &url).json(&credentials.login)?)?;
    let (201, Some(token)) = (response.status, response.header("x-subject-token")) else {
        return Err(Error::new(reply::refusal("Keystone", &response, Some(&credentials.secret))));
    };
    let Issued { token: details } = response.json()?;
    if let Some((field, wanted)) = &credentials.project
        && credentials.login["auth"]["scope"].is_null()
        && details.project[field].as_str().is_none_or(|actual| actual.to_lowercase() != wanted.to_lowercase())
    {
        return Err(Error::new(format!(
            "the application credential is for another project than project_{field}"
        )));
    }
    let nova_url = details.nova_url(credentials.interface, credentials.region.as_deref())?;
    Ok((Session { token: token.into(), nova_url }, details.lifetime(cx.now())))
}

fn v3_url(credentials: &Credentials, cx: &Context) -> Result<String> {
    #[derive(Deserialize)]
    struct Version {
        id: String,
        links: Vec<Link>,
    }
    if credentials.auth_url.trim_end_matches('/').ends_with("/v3") {
        return Ok(credentials.auth_url.clone());
    }
    let response = cx.send(&credentials.request("GET", &credentials.auth_url))?;
    if !matches!(response.status, 200 | 300) {
        return Err(Error::new(reply::refusal("Keystone", &response, None)));
    }
    let listing: serde_json::Value = response.json()?;
    let versions = Vec::<Version>::deserialize(&listing["versions"]["values"]).unwrap_or_default();
    let v3 = versions.iter().find(|version| version.id.starts_with("v3"));
    v3.and_then(|v3| Link::find(&v3.links, "self"))
        .ok_or_else(|| Error::new("auth_url offers no Keystone v3"))
}

#[derive(Deserialize)]
pub struct Link {
    rel: String,
    href: String,
}

impl Link {
    pub fn find(links: &[Self], rel: &str) -> Option<String> {
        links.iter().find(|link| link.rel == rel).map(|link| link.href.clone())
    }
}

#[derive(Deserialize)]
struct Token {
    issued_at: Option<Time>,
    expires_at: Time,
    #[serde(default)]
    project: serde_json::Value,
    #[serde(default)]
    catalog: Vec<Service>,
}

#[derive(Deserialize)]
struct Service {
    r#type: String,
    endpoints: Vec<Endpoint>,
}

#[derive(Deserialize)]
struct Endpoint {
    interface: String,
    region: Option<String>,
    region_id: Option<String>,
    url: String,
}

impl Token {
    /// By Keystone's own clock where possible, which may differ from the host's.
    fn lifetime(&self, now: SystemTime) -> Duration {
        let issued = self.issued_at.as_ref().and_then(Time::to_system_time).unwrap_or(now);
        self.expires_at.to_system_time().and_then(|end| end.duration_since(issued).ok()).unwrap_or_default()
    }

    fn nova_url(&self, interface: &str, region: Option<&str>) -> Result<String> {
        let compute = self.catalog.iter().filter(|service| service.r#type == "compute");
        let endpoint = compute.flat_map(|service| &service.endpoints).find(|endpoint| {
            let regions = [endpoint.region.as_deref(), endpoint.region_id.as_deref()];
            endpoint.interface == interface && (region.is_none() || regions.contains(&region))
        });
        endpoint.map(|endpoint| endpoint.url.trim_end_matches('/').into()).ok_or_else(|| {
            let place = if region.is_some() { " in the region of region_name or regions" } else { "" };
            Error::new(format!("the catalog has no {interface} compute endpoint{place}"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn token() -> Token {
        let at = |interface, region, url| json!({"interface": interface, "region_id": region, "url": url});
        let compute = [at("internal", "a", "a-in"), at("public", "a", "a/p1/"), at("public", "b", "b")];
        let catalog = json!([
            {"type": "compute_legacy", "endpoints": [at("public", "a", "legacy")]},
            {"type": "compute", "endpoints": compute},
        ]);
        serde_json::from_value(json!({"expires_at": "1970-01-01T01:00:00.500000Z", "catalog": catalog}))
            .unwrap()
    }

    #[test]
    fn the_first_compute_endpoint_of_the_interface_and_region_is_taken() {
        assert_eq!(token().nova_url("public", None).unwrap(), "a/p1");
        assert_eq!(token().nova_url("public", Some("b")).unwrap(), "b");
        assert!(token().nova_url("internal", Some("b")).is_err());
    }

    #[test]
    fn a_lifetime_counts_from_the_time_of_issue_or_else_from_now() {
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(600);
        assert_eq!(token().lifetime(now), Duration::from_millis(3_000_500));
        let dated = Token { issued_at: Some(SystemTime::UNIX_EPOCH.into()), ..token() };
        assert_eq!(dated.lifetime(now), Duration::from_millis(3_600_500));
    }
}

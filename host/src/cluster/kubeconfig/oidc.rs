//! The `oidc` auth-provider. kube's has no private authorities, and would log kubectl out by not saving a new refresh token.

use std::{
    collections::BTreeMap,
    os::unix::fs::PermissionsExt,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, anyhow, ensure};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde_json::Value;
use url::form_urlencoded;

use super::{
    document::{AuthProvider, Document, LARGEST, Place},
    exec::Issued,
};
use crate::util::{
    file,
    proxy::Proxies,
    text::{describe, printable, shorten},
    tls::{Roots, Tls},
    yaml,
};

const EARLY: Duration = Duration::from_secs(10);
const PATIENCE: Duration = Duration::from_secs(30);
const LARGEST_REPLY: usize = 1 << 20;
const TOKENS: [(&str, &str); 2] = [("id-token", "id_token"), ("refresh-token", "refresh_token")];

pub struct Oidc {
    place: Place,
    config: BTreeMap<String, String>,
    /// The file's, as last seen. If they change, kubectl has logged in again.
    stored: [String; 2],
}

pub fn open(provider: &AuthProvider, place: &Place) -> Result<Oidc> {
    let remedy = match provider.name.as_str() {
        "oidc" => None,
        "gcp" => Some("kubectl has removed gcp; use the exec plugin gke-gcloud-auth-plugin"),
        "azure" => Some("kubectl has removed azure; use the exec plugin kubelogin"),
        _ => Some("it must be oidc"),
    };
    remedy.map_or(Ok(()), |why| Err(place.fault("auth-provider.name", why)))?;
    let oidc =
        Oidc { place: place.clone(), config: provider.config.clone(), stored: tokens(&provider.config) };
    match ["idp-issuer-url", "client-id"].into_iter().find(|name| oidc.get(name).is_empty()) {
        Some(missing) => Err(place.fault(&format!("auth-provider.config.{missing}"), "it must be given")),
        None => Ok(oidc),
    }
}

fn tokens(config: &BTreeMap<String, String>) -> [String; 2] {
    TOKENS.map(|(name, _)| config.get(name).map_or("", |token| token.trim()).into())
}

impl Oidc {
    fn get(&self, name: &str) -> &str {
        self.config.get(name).map_or("", |value| value.trim())
    }

    pub async fn token(&mut self, was_refused: bool) -> Result<Issued> {
        let is_new = self.reread();
        let is_good = expiry(self.get("id-token")).is_some_and(|at| SystemTime::now() < at);
        let can_refresh = !self.get("refresh-token").is_empty();
        if !is_good || (was_refused && !is_new && can_refresh) {
            self.refresh().await.map_err(|why| {
                self.place.fault("auth-provider", format!("cannot renew its id-token: {why:#}"))
            })?;
        }
        Ok(Issued {
            token: self.get("id-token").into(),
            identity: None,
            expires: expiry(self.get("id-token")),
        })
    }

    fn reread(&mut self) -> bool {
        let document = file::read(&self.place.file, LARGEST).and_then(Document::parse).ok();
        let user = document
            .and_then(|document| document.users.into_iter().find(|entry| entry.name == self.place.name));
        let newer =
            user.and_then(|entry| entry.user.auth_provider).filter(|own| tokens(&own.config) != self.stored);
        newer.map(|own| (self.stored, self.config) = (tokens(&own.config), own.config)).is_some()
    }

    async fn refresh(&mut self) -> Result<()> {
        ensure!(
            !self.get("refresh-token").is_empty(),
            "it has expired, and there is no refresh-token. Log in again"
        );
        let field = "idp-certificate-authority";
        let roots =
            match self.place.content(field, self.get(field), self.get("idp-certificate-authority-data"))? {
                Some(pem) => {
                    Roots::from_pem(&pem).with_context(|| format!("{field} holds no certificate in PEM"))?
                }
                None => Roots::default(),
            };
        let client =
            Tls::trusting(&roots).client().proxy(Proxies::from_environment().into_rule()).timeout(PATIENCE);
        let client = client.redirect(reqwest::redirect::Policy::none()).build()?;
        let issuer = self.get("idp-issuer-url").trim_end_matches('/');
        let provider = fetch(client.get(format!("{issuer}/.well-known/openid-configuration"))).await?;
        let endpoint = provider["token_endpoint"].as_str().context("the provider names no token_endpoint")?;
        let (id, secret) = (self.get("client-id"), self.get("client-secret"));
        let request = |login: &[(&str, &str)]| {
            let grant = [("grant_type", "refresh_token"), ("refresh_token", self.get("refresh-token"))];
            let form = form_urlencoded::Serializer::new(String::new())
                .extend_pairs(grant.iter().chain(login))
                .finish();
            client.post(endpoint).header("content-type", "application/x-www-form-urlencoded").body(form)
        };
        // Providers take the client's secret in one place or the other.
        let [user, password] =
            [id, secret].map(|part| form_urlencoded::byte_serialize(part.as_bytes()).collect::<String>());
        let reply = match fetch(request(&[]).basic_auth(user, Some(password))).await {
            Err(_) => {
                fetch(request(
                    &[("client_id", id), ("client_secret", secret)][..1 + usize::from(!secret.is_empty())],
                ))
                .await?
            }
            Ok(reply) => reply,
        };
        ensure!(reply["id_token"].as_str().and_then(expiry).is_some(), "the provider sent no id_token");
        let given = |member| reply[member].as_str().filter(|token| !token.is_empty());
        self.config.extend(
            TOKENS.iter().filter_map(|(name, member)| Some((name.to_string(), given(member)?.into()))),
        );
        if let Err(error) = self.save() {
            tracing::warn!(error = format!("{error:#}"), "cannot save the new OIDC tokens in the kubeconfig");
        }
        Ok(())
    }

    /// For every user that has the old ones, since those are spent. If it can, it leaves the rest of the text as it is.
    fn save(&mut self) -> Result<()> {
        let path = self.place.file.canonicalize()?;
        let (mut text, new) = (yaml::decode(file::read(&path, LARGEST)?)?, tokens(&self.config));
        let mut document = yaml::first_document(text.clone().into())?;
        let users = document.get_mut("users").and_then(Value::as_array_mut).into_iter().flatten();
        let configs =
            users.filter_map(|user| user.pointer_mut("/user/auth-provider/config")?.as_object_mut());
        let [_, (refresh, _)] = TOKENS;
        let mut configs: Vec<_> = configs
            .filter(|config| {
                config.get(refresh).and_then(Value::as_str).map(str::trim) == Some(&self.stored[1])
            })
            .collect();
        ensure!(!configs.is_empty(), "it has changed meanwhile");
        for (((name, _), old), new) in TOKENS.iter().zip(&self.stored).zip(&new) {
            configs.iter_mut().for_each(|config| _ = config.insert(name.to_string(), new.as_str().into()));
            if !old.is_empty() {
                text = text.replace(old, new);
            }
        }
        if yaml::first_document(text.clone().into()).ok().as_ref() != Some(&document) {
            text = yaml::to_string(&document)?;
        }
        file::write_atomically(&path, path.metadata()?.permissions().mode() & 0o777, &[text.as_bytes()])?;
        self.stored = new;
        Ok(())
    }
}

async fn fetch(request: reqwest::RequestBuilder) -> Result<Value> {
    let failed = |error: reqwest::Error| anyhow!("{}", describe(&error.without_url()));
    let (client, request) = request.build_split();
    let request = request.map_err(failed)?;
    Proxies::from_environment().choose(request.url())?;
    let (mut response, mut body) = (client.execute(request).await.map_err(failed)?, Vec::new());
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        body.extend(chunk);
        ensure!(body.len() <= LARGEST_REPLY, "the provider's reply is larger than 1Mi");
    }
    let (status, body) = (response.status(), serde_json::from_slice::<Value>(&body));
    let code = body.as_ref().ok().and_then(|body| body["error"].as_str()).unwrap_or_default();
    ensure!(status.is_success(), "the provider answered {status} {}", printable(&shorten(code, 100)));
    body.map_err(|_| anyhow!("the provider's reply is not JSON"))
}

/// A little early. The API server checks the signature.
fn expiry(token: &str) -> Option<SystemTime> {
    let claims: Value =
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok()?;
    SystemTime::UNIX_EPOCH
        .checked_add(Duration::try_from_secs_f64(claims["exp"].as_f64()?).ok()?.saturating_sub(EARLY))
}

//! Certificate authorities that the replicas share through a Secret. Whichever finds that a new one is due adds it, and
//! each replica makes its own certificate, whose key never leaves it.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_STANDARD};
use http::Method;
use jiff::{SignedDuration, Timestamp};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::{crypto::aws_lc_rs::default_provider, sign::CertifiedKey};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::certificates::{Offer, Source};
use crate::{
    cluster::{Client, Object, Request, Watch, once_available},
    model::{Code, Key, Kind, source::Reference},
    util::backoff::Backoff,
};

/// A JSON list of [`Authority`], the oldest first.
const ENTRY: &str = "authorities.json";
const AWAIT_OTHER: Backoff = Backoff::millis(20, 1000);
const ATTEMPTS: u32 = 10;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Authority {
    /// Both in PEM.
    certificate: String,
    key: String,
    expires_at: Timestamp,
}

pub struct Authorities {
    client: Client,
    secret: Key,
    watch: Arc<Watch>,
    server_name: String,
    lifetime: SignedDuration,
    last: Option<Offer>,
}

impl Authorities {
    pub async fn open(
        client: &Client,
        secret: Reference,
        server_name: String,
        lifetime: Duration,
    ) -> Result<Self> {
        let (kind, key) = (Kind::new("v1", "Secret"), Key::new(&secret.namespace, &secret.name));
        let watch = once_available("Secret", || client.watch_one(&kind, &secret)).await?;
        once_available("Secret", || watch.synced()).await.with_context(|| {
            format!("cannot watch the Secret {key}, which holds the webhooks' certificate authority")
        })?;
        Ok(Self {
            client: client.clone(),
            secret: key,
            watch,
            server_name,
            lifetime: lifetime.try_into()?,
            last: None,
        })
    }

    /// Adds one when the newest has less than a third of its life left.
    async fn current(&self) -> Result<Vec<Authority>> {
        for attempt in 1..=ATTEMPTS {
            let secret = self.watch.store().get(&self.secret);
            let mut all = secret.as_deref().map(stored).transpose()?.unwrap_or_default();
            let now = Timestamp::now();
            if all.iter().any(|authority| authority.expires_at > now + self.lifetime / 3) {
                return Ok(all);
            }
            all.retain(|authority| authority.expires_at > now);
            all.push(Authority::new(now + self.lifetime)?);
            match self.client.api.send(self.storing(&all, secret.as_deref())).await {
                Ok(_) => return Ok(all),
                Err(error)
                    if matches!(error.code, Code::Conflict | Code::AlreadyExists | Code::Unavailable) =>
                {
                    tokio::time::sleep(AWAIT_OTHER.after(attempt)).await
                }
                // Its message may quote the keys.
                Err(error) if error.code == Code::Invalid => {
                    anyhow::bail!("the server finds it invalid; is it immutable, or not of type Opaque?")
                }
                Err(error) => return Err(error.into()),
            }
        }
        anyhow::bail!("it could not be written in {ATTEMPTS} attempts")
    }

    fn storing(&self, all: &[Authority], secret: Option<&Object>) -> Request {
        let data = json!({ENTRY: BASE64_STANDARD.encode(json!(all).to_string())});
        let path = |name| self.watch.spec().resource.path(self.secret.namespace(), name, "");
        let Some(secret) = secret else {
            return Request::new(Method::POST, path(""))
                .json(json!({"metadata": {"name": self.secret.name()}, "data": data}));
        };
        let patch =
            json!({"metadata": {"resourceVersion": secret.metadata().resource_version.0}, "data": data});
        Request::new(Method::PATCH, path(self.secret.name()))
            .content_type("application/merge-patch+json")
            .json(patch)
    }

    fn offer_from(&self, all: Vec<Authority>) -> Result<Offer> {
        // The oldest that will do, since it has been registered for longest.
        let lasts = |authority: &&Authority| authority.expires_at > Timestamp::now() + self.lifetime / 6;
        let issuer = all.iter().find(lasts).context("every authority in it has expired")?.clone();
        let certificate = match self.last.as_ref().filter(|last| last.issuer == issuer.certificate) {
            Some(last) => last.certificate.clone(),
            None => Arc::new(issuer.certify(&self.server_name)?),
        };
        Ok(Offer {
            authorities: all.into_iter().map(|authority| authority.certificate).collect(),
            issuer: issuer.certificate,
            certificate,
        })
    }
}

#[async_trait]
impl Source for Authorities {
    async fn offer(&mut self) -> Result<Offer> {
        let offer = self.current().await.and_then(|all| self.offer_from(all));
        let offer = offer.with_context(|| {
            format!("cannot keep the webhooks' certificate authority in the Secret {}", self.secret)
        })?;
        Ok(self.last.insert(offer).clone())
    }

    fn delay(&self) -> Duration {
        Duration::from_secs(10).min((self.lifetime / 8).unsigned_abs())
    }
}

fn stored(secret: &Object) -> Result<Vec<Authority>> {
    let Some(encoded) = secret.member("data")?[ENTRY].as_str().map(String::from) else {
        return Ok(Vec::new());
    };
    let authorities =
        BASE64_STANDARD.decode(encoded).ok().and_then(|json| serde_json::from_slice(&json).ok());
    authorities.with_context(|| format!("its {ENTRY} is unreadable. Remove that key to start over"))
}

impl Authority {
    fn new(expires_at: Timestamp) -> Result<Self> {
        let key = KeyPair::generate()?;
        Ok(Self {
            certificate: Self::params(expires_at).self_signed(&key)?.pem(),
            key: key.serialize_pem(),
            expires_at,
        })
    }

    /// A stored authority signs under these again, so its name must never change.
    fn params(expires_at: Timestamp) -> CertificateParams {
        let mut params = CertificateParams::default();
        params
            .distinguished_name
            .push(DnType::CommonName, format!("Pintle webhook CA {}", expires_at.as_second()));
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        params.not_after =
            rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs(expires_at.as_second().unsigned_abs());
        params
    }

    fn certify(&self, server_name: &str) -> Result<CertifiedKey> {
        let (own, key) = (Self::params(self.expires_at), KeyPair::generate()?);
        let mut params = CertificateParams::new([server_name.to_owned()])?;
        params.distinguished_name.push(DnType::CommonName, "Pintle webhooks");
        (params.not_after, params.extended_key_usages) =
            (own.not_after, vec![ExtendedKeyUsagePurpose::ServerAuth]);
        let certificate = params.signed_by(&key, &Issuer::new(own, KeyPair::from_pem(&self.key)?))?;
        Ok(CertifiedKey::from_der(vec![certificate.into()], key.into(), &default_provider())?)
    }
}

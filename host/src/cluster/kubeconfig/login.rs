//! A user's credentials as they are now. Files are read again, and programs run again.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use base64::{Engine, prelude::BASE64_STANDARD};
use http::HeaderValue;

use super::{
    document::{Cluster, User},
    exec::{self, Issued},
    oidc::{self, Oidc},
};
use crate::util::{
    tls::{Identity, Roots},
    yaml,
};

const REREAD: Duration = Duration::from_secs(60);

pub struct Login {
    cluster: Cluster,
    user: User,
    oidc: Option<Oidc>,
    /// By the exec plugin or the OIDC provider.
    issued: Option<Issued>,
    /// It stays in use while a file cannot be read, as during its rotation.
    last_read: Option<Credential>,
}

#[derive(Clone, PartialEq)]
pub struct Credential {
    pub authorization: Option<HeaderValue>,
    pub identity: Option<Identity>,
    pub roots: Roots,
}

impl Login {
    pub(super) fn new(cluster: Cluster, user: User) -> Result<Self> {
        let has_authority =
            !cluster.certificate_authority.is_empty() || !cluster.certificate_authority_data.is_empty();
        // The host's own are refused as by kubectl. For a remote cluster, the grant decides.
        if has_authority && cluster.insecure_skip_tls_verify && !cluster.place.section.is_empty() {
            return Err(cluster
                .place
                .fault("insecure-skip-tls-verify", "give either this or a certificate authority"));
        }
        let has_password = !(user.username.is_empty() && user.password.is_empty());
        if has_password && !user.token.is_empty() && !user.place.section.is_empty() {
            return Err(user.place.fault("token", "give either this or a username and password"));
        }
        if user.exec.is_some() && user.auth_provider.is_some() {
            return Err(user.place.fault("exec", "give either this or auth-provider"));
        }
        user.exec.iter().try_for_each(|plugin| exec::check(plugin, &user.place))?;
        let oidc =
            user.auth_provider.as_ref().map(|provider| oidc::open(provider, &user.place)).transpose()?;
        let mut login = Self { cluster, user, oidc, issued: None, last_read: None };
        login.last_read = Some(login.read(false)?);
        Ok(login)
    }

    /// What is in the kubeconfig and its files, if that is all that it takes.
    pub fn at_hand(&self) -> Option<(Credential, Option<SystemTime>)> {
        let read = self.last_read.clone().filter(|read| !self.needs_issuer(read))?;
        Some((read, self.reread_at()))
    }

    /// With when to ask again. After a refusal, nothing that was issued before is used.
    pub async fn renew(&mut self, was_refused: bool) -> Result<(Credential, Option<SystemTime>)> {
        let mut credential = match (self.read(true), &self.last_read) {
            (Ok(read), _) => read,
            (Err(error), Some(last)) => {
                tracing::warn!(%error, "going on with the credentials that were read before");
                last.clone()
            }
            (Err(error), None) => return Err(error),
        };
        self.last_read = Some(credential.clone());
        if !self.needs_issuer(&credential) {
            return Ok((credential, self.reread_at()));
        }
        let is_good =
            |issued: &Issued| !was_refused && issued.expires.is_none_or(|at| SystemTime::now() < at);
        let issued = match (self.issued.take().filter(is_good), &mut self.oidc, &self.user.exec) {
            (Some(issued), ..) => issued,
            (None, Some(oidc), _) => oidc.token(was_refused).await?,
            (None, None, Some(plugin)) => exec::run(plugin, &self.user.place, &self.cluster).await?,
            (None, None, None) => unreachable!("it needs an issuer"),
        };
        credential.authorization = self.bearer("the token that was issued", &issued.token)?;
        credential.identity = issued.identity.clone().or(credential.identity);
        let due = issued.expires.into_iter().chain(self.reread_at()).min();
        self.issued = Some(issued);
        Ok((credential, due))
    }

    fn needs_issuer(&self, read: &Credential) -> bool {
        read.authorization.is_none()
            && (self.oidc.is_some() || (self.user.exec.is_some() && read.identity.is_none()))
    }

    fn reread_at(&self) -> Option<SystemTime> {
        let User { token_file, client_certificate, client_key, .. } = &self.user;
        let paths = [token_file, client_certificate, client_key, &self.cluster.certificate_authority];
        paths.iter().any(|path| !path.is_empty()).then(|| SystemTime::now() + REREAD)
    }

    fn read(&self, is_again: bool) -> Result<Credential> {
        let (Cluster { place, .. }, user) = (&self.cluster, &self.user);
        let roots = match self.cluster.authority()? {
            Some(pem) => Roots::from_pem(&pem)
                .ok_or_else(|| place.fault("certificate-authority", "it holds no certificate in PEM"))?,
            None => Roots::default(),
        };
        let identity = user.place.content(
            "client-certificate",
            &user.client_certificate,
            &user.client_certificate_data,
        )?;
        let identity = identity.map(|certificate| {
            let key = user.place.content("client-key", &user.client_key, &user.client_key_data)?;
            let key = key.ok_or_else(|| user.place.fault("client-key", "a client certificate needs one"))?;
            Identity::from_pem(&certificate, &key)
                .map_err(|why| user.place.fault("client-certificate and client-key", why))
        });
        let authorization = match (!user.token_file.is_empty()).then(|| self.token_from_file()) {
            Some(Ok(header)) => Some(header),
            Some(Err(error)) if user.token.is_empty() || is_again => return Err(error),
            _ if user.username.is_empty() => self.bearer("token", &user.token)?,
            _ => Some(self.header(
                "username",
                format!("Basic {}", BASE64_STANDARD.encode(format!("{}:{}", user.username, user.password))),
            )?),
        };
        Ok(Credential { authorization, identity: identity.transpose()?, roots })
    }

    fn token_from_file(&self) -> Result<HeaderValue> {
        let place = &self.user.place;
        let text = yaml::decode(place.read("tokenFile", &self.user.token_file)?)
            .map_err(|why| place.fault("tokenFile", why))?;
        self.bearer("tokenFile", &text)?.ok_or_else(|| place.fault("tokenFile", "the file is empty"))
    }

    fn bearer(&self, field: &str, token: &str) -> Result<Option<HeaderValue>> {
        let token = token.trim_start_matches('\u{feff}').trim();
        (!token.is_empty()).then(|| self.header(field, format!("Bearer {token}"))).transpose()
    }

    fn header(&self, field: &str, text: String) -> Result<HeaderValue> {
        let mut header = HeaderValue::try_from(text)
            .map_err(|_| self.user.place.fault(field, "it has a line break or a control code"))?;
        header.set_sensitive(true);
        Ok(header)
    }
}

//! The calls of the OCI distribution API. Whatever is asked for by digest is checked against it.

use std::sync::Arc;

use bytes::Bytes;
use http::{
    Method, StatusCode,
    header::{CONTENT_TYPE, LINK, LOCATION},
};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::{
    Credentials, Failure, Reference, Registries,
    artifact::{Descriptor, IMAGE_INDEX, IMAGE_MANIFEST, Manifest},
    digest, is_digest, mirror, printable,
    session::Session,
    transport::{Reply, Request},
};
use crate::util::units::Size;

const LARGEST_MANIFEST: Size = Size::mebibytes(4);
const MOST_PAGES: usize = 20;
/// Docker's types too, so that a container image is fetched and can be called one.
const MANIFEST_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json";

pub struct Repository {
    /// As it was written. The session may be with a mirror.
    reference: Reference,
    session: Session,
    shows_progress: bool,
}

impl Repository {
    pub fn to_pull(
        registries: &Arc<Registries>,
        reference: Reference,
        login: Arc<dyn Credentials>,
    ) -> Result<Self, Failure> {
        let session =
            Session::new(registries.clone(), login, mirror::locate(&registries.mirrors, &reference)?, "pull");
        Ok(Self { reference, session, shows_progress: false })
    }

    pub fn to_push(registries: &Arc<Registries>, reference: Reference, login: Arc<dyn Credentials>) -> Self {
        Self {
            session: Session::new(registries.clone(), login, reference.clone(), "pull,push"),
            reference,
            shows_progress: true,
        }
    }

    /// On stderr, if that is a terminal.
    pub fn showing_progress(self, shows_progress: bool) -> Self {
        Self { shows_progress, ..self }
    }

    pub fn reference(&self) -> &Reference {
        &self.reference
    }

    pub(super) fn mirror(&self) -> Option<String> {
        Some(self.session.reference.name()).filter(|name| *name != self.reference.name())
    }

    /// By tag or digest. `None` if the registry says that there is none.
    pub(super) async fn manifest(&self, id: &str) -> Result<Option<Bytes>, Failure> {
        if is_digest(id) {
            return self.download(id).await;
        }
        // A HEAD counts towards no quota.
        let request = Request::new(Method::HEAD, self.session.url(&format!("manifests/{id}"))?);
        let reply = self.session.send(&Request { accept: MANIFEST_TYPES, ..request }).await?;
        let digest = match reply.status.as_u16() {
            404 => return Ok(None),
            // Storage that it redirects to may allow only GET, and only a GET's refusal says why.
            _ if !reply.status.is_success() => None,
            _ => reply.headers.get("docker-content-digest").cloned(),
        };
        if let Some(digest) =
            digest.as_ref().and_then(|digest| digest.to_str().ok()).filter(|digest| is_digest(digest))
            && let Some(manifest) = self.download(digest).await?
        {
            return Ok(Some(manifest));
        }
        self.download(id).await
    }

    pub(super) fn log_out(&self) {
        self.session.log_out();
    }

    async fn download(&self, id: &str) -> Result<Option<Bytes>, Failure> {
        if let Some(known) = self.session.registries.recent.get(id) {
            return Ok(Some(known));
        }
        let request = Request::new(Method::GET, self.session.url(&format!("manifests/{id}"))?);
        let Some(manifest) =
            self.get(Request { accept: MANIFEST_TYPES, limit: LARGEST_MANIFEST, ..request }).await?
        else {
            return Ok(None);
        };
        if manifest.len() as u64 > LARGEST_MANIFEST.0 {
            return Err(Failure::Invalid(format!(
                "a manifest is larger than the limit of {LARGEST_MANIFEST}"
            )));
        }
        if is_digest(id) {
            check("manifest", &manifest, id)?;
        }
        self.session.registries.recent.add(&manifest);
        Ok(Some(manifest))
    }

    /// The caller has found its size acceptable.
    pub(super) async fn blob(&self, blob: &Descriptor) -> Result<Option<Bytes>, Failure> {
        if !is_digest(&blob.digest) {
            return Err(Failure::Invalid(format!("{:?} is not a SHA-256 digest", printable(&blob.digest))));
        }
        let request = Request::new(Method::GET, self.session.url(&format!("blobs/{}", blob.digest))?);
        let progress = self.progress("Pulling", blob.size);
        let content = self.get(Request { limit: Size(blob.size), progress, ..request }).await?;
        content.iter().try_for_each(|content| check("blob", content, &blob.digest))?;
        Ok(content)
    }

    /// Empty on a registry that lacks the referrers API.
    pub(super) async fn referrers(&self, digest: &str) -> Result<Vec<Descriptor>, Failure> {
        let (mut url, mut referrers) = (self.session.url(&format!("referrers/{digest}"))?, Vec::new());
        for _ in 0..MOST_PAGES {
            let request = Request::new(Method::GET, url.clone());
            let reply = self
                .session
                .send(&Request { accept: IMAGE_INDEX, limit: LARGEST_MANIFEST, ..request })
                .await?;
            if matches!(reply.status.as_u16(), 400 | 404..=406 | 501) {
                return Ok(referrers);
            }
            let reply = reply.success()?;
            // A server that answers every path with a web page.
            if reply.headers.get(CONTENT_TYPE).is_some_and(|own| own.as_bytes().starts_with(b"text/html")) {
                return Ok(referrers);
            }
            referrers.extend(Manifest::parse(&reply.body)?.manifests.unwrap_or_default());
            match next_page(&reply).and_then(|link| reply.url.join(link).ok()) {
                Some(next) if next.origin() == url.origin() => url = next,
                _ => return Ok(referrers),
            }
        }
        Err(Failure::Unavailable(format!("its list of referrers has more than {MOST_PAGES} pages")))
    }

    pub(super) async fn put_blob(&self, content: Bytes) -> Result<(), Failure> {
        let digest = digest(&content);
        let probe = Request::new(Method::HEAD, self.session.url(&format!("blobs/{digest}"))?);
        if self.session.send(&probe).await?.status.is_success() {
            return Ok(());
        }
        let (uploads, octets) = (self.session.url("blobs/uploads/")?, "application/octet-stream");
        let start = Request { body: Some((octets, Bytes::new())), ..Request::new(Method::POST, uploads) };
        let started = self.session.send(&start).await?.success()?;
        let location =
            started.headers.get(LOCATION).and_then(|value| started.url.join(value.to_str().ok()?).ok());
        let mut location = location
            .ok_or_else(|| Failure::Unavailable("the registry did not say where to upload to".into()))?;
        location.query_pairs_mut().append_pair("digest", &digest);
        let progress = self.progress("Pushing", content.len() as u64);
        let upload =
            Request { body: Some((octets, content)), progress, ..Request::new(Method::PUT, location) };
        self.session.send(&upload).await?.success().map(drop)
    }

    pub(super) async fn put_manifest(&self, manifest: Bytes) -> Result<(), Failure> {
        let request =
            Request::new(Method::PUT, self.session.url(&format!("manifests/{}", self.reference().tag()))?);
        self.session
            .send(&Request { body: Some((IMAGE_MANIFEST, manifest)), ..request })
            .await?
            .success()
            .map(drop)
    }

    async fn get(&self, request: Request) -> Result<Option<Bytes>, Failure> {
        match self.session.send(&request).await? {
            reply if reply.status == StatusCode::NOT_FOUND => Ok(None),
            reply => Ok(Some(reply.success()?.body)),
        }
    }

    fn progress(&self, verb: &'static str, size: u64) -> ProgressBar {
        // Signatures and configs are gone in a moment.
        if !self.shows_progress || size < 32 << 10 {
            return ProgressBar::hidden();
        }
        let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes} ({bytes_per_sec})");
        let bar = ProgressBar::new(size).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        bar.with_message(verb).with_finish(ProgressFinish::AndClear)
    }
}

fn check(what: &str, content: &[u8], expected: &str) -> Result<(), Failure> {
    if digest(content) == expected {
        return Ok(());
    }
    Err(Failure::Unavailable(format!(
        "the {what} that the registry sent does not match its digest, {expected}"
    )))
}

fn next_page(reply: &Reply) -> Option<&str> {
    let links = reply.headers.get_all(LINK).iter().filter_map(|value| value.to_str().ok());
    let mut links = links.flat_map(|links| links.split('<')).filter_map(|link| link.split_once('>'));
    links.find(|(_, parameters)| parameters.contains("next")).map(|(target, _)| target)
}

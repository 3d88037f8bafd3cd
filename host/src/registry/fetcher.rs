//! From a file or a reference to verified bytes. A tag is resolved once, and all else goes by that digest.

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use bytes::Bytes;

use super::{
    Credentials, DiskCache, Evidence, Failure, Policies, Reference, Registries, Section,
    artifact::Manifest,
    blocking, digest,
    referrers::{self, Search},
    repository::Repository,
    signature::Signature,
};
use crate::util::{file, units::Size};

const LARGEST_SIGNATURE_FILE: Size = Size::mebibytes(1);

#[derive(Clone)]
pub enum Origin {
    /// The name is the one that its user gave.
    File {
        path: PathBuf,
        name: String,
    },
    Registry(Arc<Repository>),
}

impl Origin {
    /// What a policy's patterns are matched against.
    pub fn name(&self) -> String {
        match self {
            Self::File { name, .. } => format!("file:{}", name.trim_start_matches("./")),
            Self::Registry(repository) => repository.reference().name(),
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File { name, .. } => name.fmt(f),
            Self::Registry(repository) => repository.reference().fmt(f),
        }
    }
}

pub struct Fetched {
    pub evidence: Evidence,
    /// Empty if no signature was asked for.
    pub signer: String,
    pub component: Bytes,
    pub component_digest: String,
}

#[derive(Clone)]
pub struct Fetcher {
    pub disk: DiskCache,
    pub registries: Arc<Registries>,
    pub largest: Size,
    pub shows_progress: bool,
}

impl Fetcher {
    pub fn registry(
        &self,
        reference: Reference,
        credentials: Arc<dyn Credentials>,
    ) -> Result<Origin, Failure> {
        let repository = Repository::to_pull(&self.registries, reference, credentials)?;
        Ok(Origin::Registry(Arc::new(repository.showing_progress(self.shows_progress))))
    }

    /// With a digest, given here or in the reference, the disk cache is tried first and may be enough. With
    /// policies, the component is neither downloaded nor returned unless one of them is satisfied.
    pub async fn fetch(
        &self,
        origin: &Origin,
        pinned: Option<&str>,
        policies: Option<&Policies>,
    ) -> Result<Fetched, Failure> {
        let mirror = if let Origin::Registry(repository) = origin { repository.mirror() } else { None };
        let mirror = mirror.map(|mirror| format!(" from its mirror {mirror}")).unwrap_or_default();
        let pulling = |failure: Failure| failure.during(format!("cannot pull {origin}{mirror}"));
        let (pinned, content, layer) = match origin {
            Origin::File { path, .. } => (pinned, self.file(path.clone(), pinned).await?, None),
            Origin::Registry(repository) => {
                let pinned = pinned.or(repository.reference().digest());
                let manifest = self.manifest(repository, pinned).await.map_err(pulling)?;
                let layer = Manifest::parse(&manifest).and_then(Manifest::component).map_err(pulling)?;
                if layer.size > self.largest.0 {
                    let why = format!("its component is larger than the limit of {}", self.largest);
                    return Err(pulling(Failure::Invalid(why)));
                }
                (pinned, manifest, Some((repository, layer)))
            }
        };
        let evidence = Evidence { digest: digest(&content), content, signatures: Vec::new() };
        let (evidence, signer) = match policies {
            None => (evidence, String::new()),
            Some(policies) if pinned.is_none() => self.verify(origin, evidence, policies).await?,
            Some(policies) => match self.verify_stored(origin, evidence.clone(), policies).await? {
                Some(verified) => verified,
                None => self.verify(origin, evidence, policies).await?,
            },
        };
        let Some((repository, layer)) = layer else {
            let (component, component_digest) = (evidence.content.clone(), evidence.digest.clone());
            return Ok(Fetched { evidence, signer, component, component_digest });
        };
        let gone = || Failure::Unavailable(format!("the registry lacks its component, {}", layer.digest));
        let component = match self.cached(Section::Components, &layer.digest).await? {
            Some(component) => component,
            None => repository.blob(&layer).await.and_then(|blob| blob.ok_or_else(gone)).map_err(pulling)?,
        };
        Ok(Fetched { evidence, signer, component, component_digest: layer.digest })
    }

    /// For code that was fetched a while ago.
    pub async fn verify_again(
        &self,
        origin: &Origin,
        evidence: Evidence,
        policies: &Policies,
    ) -> Result<(Evidence, String), Failure> {
        if let Origin::Registry(repository) = origin {
            repository.log_out();
        }
        self.verify(origin, evidence, policies).await
    }

    /// Judges by the signatures that the origin has now, and stores them if they suffice.
    async fn verify(
        &self,
        origin: &Origin,
        evidence: Evidence,
        policies: &Policies,
    ) -> Result<(Evidence, String), Failure> {
        let Search { signatures, failure } = match origin {
            Origin::File { path, .. } => beside(signature_path(path)).await?,
            Origin::Registry(repository) => referrers::search(repository, &evidence.digest).await,
        };
        let (evidence, origin) = (Evidence { signatures, ..evidence }, origin.clone());
        let (disk, policies) = (self.disk.clone(), policies.clone());
        blocking(move || match (policies.judge(&evidence), failure) {
            (Ok(signer), _) => {
                let stored = serde_json::to_vec(&evidence.signatures).unwrap_or_default();
                disk.put(Section::Signatures, &signatures_entry(&origin, &evidence.digest), &stored);
                Ok((evidence, signer))
            }
            (Err(_), Some(failure)) => Err(failure.during(format!("cannot read the signatures of {origin}"))),
            (Err(why), None) => Err(evidence.refusal(&origin, &why)),
        })
        .await?
    }

    /// Puts on disk what a restart needs. It blocks.
    pub fn store(&self, fetched: &Fetched) {
        self.disk.put(Section::Components, &fetched.component_digest, &fetched.component);
        if fetched.evidence.digest != fetched.component_digest {
            self.disk.put(Section::Manifests, &fetched.evidence.digest, &fetched.evidence.content);
        }
    }

    /// Marks that as still in use.
    pub fn keep(&self, origin: &Origin, digest: &str, component_digest: &str) {
        self.disk.touch(Section::Components, component_digest);
        self.disk.touch(Section::Manifests, digest);
        self.disk.touch(Section::Signatures, &signatures_entry(origin, digest));
    }

    async fn verify_stored(
        &self,
        origin: &Origin,
        evidence: Evidence,
        policies: &Policies,
    ) -> Result<Option<(Evidence, String)>, Failure> {
        let (disk, entry, policies) =
            (self.disk.clone(), signatures_entry(origin, &evidence.digest), policies.clone());
        blocking(move || {
            let signatures = serde_json::from_slice(&disk.get(Section::Signatures, &entry)?).ok()?;
            let evidence = Evidence { signatures, ..evidence };
            policies.judge(&evidence).ok().map(|signer| (evidence, signer))
        })
        .await
    }

    async fn cached(&self, section: Section, wanted: &str) -> Result<Option<Bytes>, Failure> {
        let (disk, wanted) = (self.disk.clone(), wanted.to_owned());
        blocking(move || {
            disk.get(section, &wanted).filter(|content| digest(content) == wanted).map(Bytes::from)
        })
        .await
    }

    async fn manifest(&self, repository: &Repository, pinned: Option<&str>) -> Result<Bytes, Failure> {
        if let Some(pinned) = pinned {
            if !super::is_digest(pinned) {
                return Err(Failure::Invalid(format!("{pinned:?} is not a SHA-256 digest")));
            }
            if let Some(manifest) = self.cached(Section::Manifests, pinned).await? {
                return Ok(manifest);
            }
        }
        let id = pinned.unwrap_or(repository.reference().tag());
        let manifest = repository.manifest(id).await?;
        manifest.ok_or_else(|| Failure::Unavailable(format!("{id} was not found in that repository")))
    }

    async fn file(&self, path: PathBuf, pinned: Option<&str>) -> Result<Bytes, Failure> {
        if let Some(pinned) = pinned
            && let Some(component) = self.cached(Section::Components, pinned).await?
        {
            return Ok(component);
        }
        let (pinned, largest) = (pinned.map(str::to_owned), self.largest);
        blocking(move || {
            let component =
                file::read(&path, largest).map_err(|error| match error.is::<file::TooLarge>() {
                    true => Failure::Invalid(format!("{error:#}")),
                    false => Failure::Unavailable(format!("{error:#}")),
                })?;
            match pinned.filter(|pinned| *pinned != digest(&component)) {
                Some(pinned) => Err(Failure::Unavailable(format!(
                    "{pinned} is neither in the cache nor at {}",
                    path.display()
                ))),
                None => Ok(component.into()),
            }
        })
        .await?
    }
}

/// Where a file's signatures are.
pub fn signature_path(path: &Path) -> PathBuf {
    path.with_added_extension("sigstore.json")
}

async fn beside(path: PathBuf) -> Result<Search, Failure> {
    blocking(move || {
        if !path.exists() {
            return Ok(Search::default());
        }
        let text = file::read(&path, LARGEST_SIGNATURE_FILE)
            .map_err(|error| Failure::Unavailable(format!("{error:#}")))?;
        let signatures = Signature::bundles(&text).map_err(|error| {
            Failure::Untrusted(format!("{} is not a Sigstore bundle: {error}", path.display()))
        })?;
        Ok(Search { signatures, failure: None })
    })
    .await?
}

/// The same digest may have other signatures elsewhere.
fn signatures_entry(origin: &Origin, digest: &str) -> String {
    format!("{digest}-{}", super::digest(origin.name().as_bytes()))
}

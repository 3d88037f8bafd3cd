//! Resolves kinds one group version at a time, so that a broken API affects only those who use it.
//!
//! A starting server leaves out kinds that it has, and a plugin acts on an optional kind's absence. So a kind that
//! was known is gone only once its own list says so, and one that never was is absent only on a server that is ready.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResourceList};
use parking_lot::Mutex;

use super::{Api, Request};
use crate::{
    cluster::{Resource, error::unreadable, resource::root},
    model::{CallError, Code, Kind, names},
    util::text::shorten,
};

const PATIENCE: Duration = Duration::from_secs(10);
const KEEP_FOUND: Duration = Duration::from_secs(60);
const KEEP_MISSING: Duration = Duration::from_secs(1);
const MOST_GROUPS: usize = 1024;
const MOST_VERSIONS: usize = 64;
/// In one group version.
const MOST_UNLISTED: usize = 1024;
/// A remote cluster may be hostile, and what it answers here is kept.
const LARGEST_REPLY: usize = 1 << 20;

pub struct Discovery {
    api: Api,
    groups: Mutex<HashMap<String, Arc<Group>>>,
    /// By group, with when they were asked for.
    versions: Mutex<HashMap<String, (Instant, Vec<String>)>>,
}

#[derive(Default)]
struct Group {
    known: Mutex<Known>,
    asking: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Known {
    resources: Vec<Arc<Resource>>,
    at: Option<Instant>,
    /// Whether a server that was ready has answered for this group version.
    is_confirmed: bool,
}

impl Known {
    fn find(&self, kind: &Kind) -> Option<Arc<Resource>> {
        self.resources.iter().find(|resource| resource.kind == *kind).cloned()
    }

    fn answer(&self, kind: &Kind) -> Option<Option<Arc<Resource>>> {
        let found = self.find(kind);
        (self.at?.elapsed() < if found.is_some() { KEEP_FOUND } else { KEEP_MISSING }).then_some(found)
    }
}

impl Discovery {
    pub fn new(api: Api) -> Self {
        Self { api, groups: Mutex::default(), versions: Mutex::default() }
    }

    /// `None` if the server does not serve the kind.
    pub async fn resolve(&self, kind: &Kind) -> Result<Option<Arc<Resource>>, CallError> {
        let known =
            self.groups.lock().get(&kind.api_version).and_then(|group| group.known.lock().answer(kind));
        match known {
            Some(answer) => Ok(answer),
            None => Box::pin(self.ask(kind)).await,
        }
    }

    /// The resources that are `wanted`. With the version `*`, each kind is at its preferred one.
    pub async fn search(
        &self,
        pattern: &Kind,
        wanted: impl Fn(&Resource) -> bool,
    ) -> Result<Vec<Arc<Resource>>, CallError> {
        let api_versions = match (pattern.group(), pattern.version()) {
            ("", "*") => vec!["v1".into()],
            (group, "*") => self.api_versions(group).await?,
            _ => vec![pattern.api_version.clone()],
        };
        let mut found: Vec<Arc<Resource>> = Vec::new();
        for api_version in api_versions {
            // Asking for a kind that is not there renews its whole group version.
            let absent = Kind::new(&api_version, "NoSuchKind");
            let group = self.group(&absent);
            let matching = || {
                group
                    .known
                    .lock()
                    .resources
                    .iter()
                    .filter(|resource| wanted(resource))
                    .cloned()
                    .collect::<Vec<_>>()
            };
            let is_known = !found.is_empty() || !matching().is_empty();
            if !is_known || group.known.lock().at.is_none_or(|at| at.elapsed() >= KEEP_FOUND) {
                self.ask(&absent).await?;
            }
            for resource in matching() {
                if !found.iter().any(|known| known.kind.same_objects(&resource.kind)) {
                    found.push(resource);
                }
            }
        }
        Ok(found)
    }

    /// In the server's order of preference.
    async fn api_versions(&self, group: &str) -> Result<Vec<String>, CallError> {
        if let Some((at, known)) = self.versions.lock().get(group)
            && at.elapsed() < if known.is_empty() { KEEP_MISSING } else { KEEP_FOUND }
        {
            return Ok(known.clone());
        }
        let listed = CallError::optional(
            self.api.fetch::<APIGroup>(Request::get(format!("/apis/{group}")).timeout(PATIENCE)).await,
        )?;
        if listed.is_none() {
            self.api.check_ready().await?;
        }
        let versions = listed.into_iter().flat_map(|listed| listed.versions).take(MOST_VERSIONS);
        let listed: Vec<_> =
            versions.map(|listed| format!("{group}/{}", shorten(&listed.version, 80))).collect();
        let mut known = self.versions.lock();
        if known.len() >= MOST_GROUPS {
            known.clear();
        }
        known.insert(group.into(), (Instant::now(), listed.clone()));
        Ok(listed)
    }

    async fn ask(&self, kind: &Kind) -> Result<Option<Arc<Resource>>, CallError> {
        names::check_kind(kind).map_err(|error| Code::Invalid.because(error))?;
        let group = self.group(kind);
        let old = group.known.lock().find(kind);
        let _turn = match group.asking.try_lock() {
            Ok(turn) => turn,
            // Someone is already asking; what was true a minute ago will do meanwhile.
            Err(_) if old.is_some() => return Ok(old),
            Err(_) => group.asking.lock().await,
        };
        if let Some(answer) = group.known.lock().answer(kind) {
            return Ok(answer);
        }
        let mut fetched = self.fetch(kind).await;
        let is_left_out =
            fetched.as_ref().is_ok_and(|served| served.iter().all(|resource| resource.kind != *kind));
        if is_left_out && old.is_none() && !group.known.lock().is_confirmed {
            fetched = self.fetch_once_ready(kind).await;
            group.known.lock().is_confirmed = fetched.is_ok();
        }
        let mut known = group.known.lock();
        match fetched {
            Ok(served) => {
                known.resources.retain(|old| served.iter().all(|new| new.kind != old.kind));
                known.resources.truncate(MOST_UNLISTED);
                known.resources.extend(served);
            }
            Err(_) if known.find(kind).is_some() => {}
            Err(error) => {
                return Err(CallError {
                    message: format!("cannot discover {}: {error}", kind.api_version),
                    ..error
                });
            }
        }
        known.at = Some(Instant::now());
        Ok(known.find(kind))
    }

    /// Makes the next `resolve` ask the server.
    pub fn doubt(&self, kind: &Kind) {
        self.group(kind).known.lock().at = None;
    }

    /// A list of this kind was answered with 404.
    pub fn forget(&self, kind: &Kind) {
        let group = self.group(kind);
        let mut known = group.known.lock();
        known.resources.retain(|resource| resource.kind != *kind);
        known.at = None;
    }

    async fn fetch_once_ready(&self, kind: &Kind) -> Result<Vec<Arc<Resource>>, CallError> {
        self.api.check_ready().await?;
        self.fetch(kind).await
    }

    fn group(&self, kind: &Kind) -> Arc<Group> {
        let mut groups = self.groups.lock();
        if groups.len() > MOST_GROUPS {
            groups.retain(|_, group| !group.known.lock().resources.is_empty());
        }
        groups.entry(kind.api_version.clone()).or_default().clone()
    }

    async fn fetch(&self, kind: &Kind) -> Result<Vec<Arc<Resource>>, CallError> {
        let request = Request::get(root(kind)).timeout(PATIENCE);
        let list: APIResourceList = match CallError::optional(self.api.send(request).await)? {
            Some(reply) if reply.len() > LARGEST_REPLY => return Err(unreadable("it is larger than 1Mi")),
            Some(reply) => serde_json::from_slice(&reply).map_err(unreadable)?,
            None => APIResourceList::default(),
        };
        let with_status: HashSet<_> =
            list.resources.iter().filter_map(|resource| resource.name.strip_suffix("/status")).collect();
        let whole = list.resources.iter().filter(|resource| !resource.name.contains('/'));
        let resources = whole.map(|resource| Resource {
            kind: Kind::new(&kind.api_version, &resource.kind),
            plural: resource.name.clone(),
            namespaced: resource.namespaced,
            has_status: with_status.contains(resource.name.as_str()),
        });
        Ok(resources.map(Arc::new).collect())
    }
}

//! Decides what the leader registers for one plugin, and when.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use serde_json::Value;
use tokio::{sync::Notify, time::Instant};

use super::{
    Endpoint, Holdings,
    configuration::{Conditions, Entries},
    holdings::{Held, converting},
    registration::{Configurations, set_conversion},
};
use crate::{
    cluster::Client,
    model::{
        grant::intersect,
        manifest::Manifest,
        status::{Reason, Verdict, WebhookStatus},
        webhook::{ReviewType, Webhook},
    },
    rollout::{
        Desired, Host,
        context::Task,
        progress::{Outcome, Progress, loading, ready},
    },
};

/// How soon a registration that someone else has changed is put right.
const REFRESH: Duration = Duration::from_secs(10);
/// For the API servers to hear that the webhooks are gone, before the code is.
const AWAIT_SERVERS: Duration = Duration::from_secs(1);
/// The roles may have been deleted before the Plugin.
const AWAIT_ROLES: Duration = Duration::from_secs(15);

/// By CRD: the versions that it serves or has stored.
type Versions = BTreeMap<String, BTreeSet<String>>;

pub struct Registrar {
    host: Arc<Host>,
    /// For one revision. It returns the names of the mutating and the validating webhooks.
    admission: Task<(String, Conditions), [Vec<String>; 2]>,
    /// For the CRDs to keep and to give up, the CA bundle, and the spec's generation.
    conversion: Task<([BTreeSet<String>; 2], String, i64), Versions>,
    /// `None` until they have been read since the spec last changed.
    versions: Option<Versions>,
    /// Nothing is registered, not even by an earlier run of the host.
    is_clean: bool,
    withdrawal: Task<(), ()>,
    refused_since: Option<Instant>,
}

impl Registrar {
    pub fn new(host: &Arc<Host>, notify: &Arc<Notify>) -> Self {
        Self {
            host: host.clone(),
            admission: Task::new(notify).refreshing(REFRESH),
            conversion: Task::new(notify).refreshing(REFRESH),
            is_clean: false,
            versions: None,
            withdrawal: Task::new(notify),
            refused_since: None,
        }
    }

    /// Ready when the API server has the webhooks of the `active` revision.
    pub fn poll(
        &mut self,
        endpoint: &Arc<Endpoint>,
        holdings: &Holdings,
        active: Option<&str>,
        desired: &Desired,
        status: &mut WebhookStatus,
    ) -> Outcome {
        self.withdrawal.reset();
        let conversion = self.conversion(endpoint, holdings, desired, status);
        let active = active.and_then(|id| holdings.find(id));
        let is_new = |held: &&Held| {
            held.id() != status.revision
                && held.manifest().is_some_and(|manifest| !manifest.webhooks.is_empty())
        };
        let wait = active
            .filter(is_new)
            .map_or(Ok(Progress::Ready(())), |held| hindrance(endpoint, desired, held, held.id()));
        let next = active.filter(|_| wait == Ok(Progress::Ready(())));
        let admission = self.admission(endpoint, next, holdings.find(&status.revision), desired, status);
        for step in [conversion?, admission?] {
            ready!(Ok::<_, Verdict>(step));
        }
        wait
    }

    /// The CRDs' versions that are in use, and that none of these revisions converts. `None` if that is not known yet.
    pub fn unconverted<'m>(
        &self,
        manifests: impl Iterator<Item = &'m Manifest> + Clone,
    ) -> Option<Vec<String>> {
        let converts = |crd: &String, version| {
            manifests
                .clone()
                .flat_map(|own| &own.conversions)
                .any(|own| own.crd == *crd && own.versions.contains(version))
        };
        let all = self
            .versions
            .as_ref()?
            .iter()
            .flat_map(|(crd, versions)| versions.iter().map(move |version| (crd, version)));
        Some(
            all.filter(|(crd, version)| !converts(crd, version))
                .map(|(crd, version)| format!("{version} of {crd}"))
                .collect(),
        )
    }

    /// Registers `next`. Until that can be done, what is there follows the grant and the certificates: a plugin that is
    /// stopped stays registered, and so fails as its policy says, as far as it is still granted.
    fn admission(
        &mut self,
        endpoint: &Arc<Endpoint>,
        next: Option<&Held>,
        registered: Option<&Held>,
        desired: &Desired,
        status: &mut WebhookStatus,
    ) -> Outcome {
        let manifest = next.or(registered).and_then(Held::manifest);
        let wants_none = next.is_none() || manifest.is_some_and(|manifest| manifest.webhooks.is_empty());
        let is_needless = wants_none && status.revision.is_empty();
        if is_needless && (self.is_clean || next.is_none()) {
            return Ok(Progress::Ready(()));
        }
        let granted = manifest.map_or_else(
            || desired.plugin.spec.permissions.clone(),
            |manifest| desired.permissions(manifest).into_owned(),
        );
        let conditions = Conditions {
            plugin: desired.plugin.name().into(),
            namespaces: intersect(&granted.namespaces, &self.host.namespaces),
            granted: granted.admission,
            namespace_selector: granted.namespace_selector,
            bundle: endpoint.certificates.bundle(),
        };
        let (id, configurations) =
            (next.map_or(&*status.revision, Held::id).to_owned(), self.configurations(desired, status));
        let register = || {
            let webhooks = |held: Option<&Held>| Some(held?.manifest()?.webhooks.clone());
            let entries = Entries { endpoint: endpoint.clone(), conditions: conditions.clone() };
            register(
                configurations,
                entries,
                webhooks(next.filter(|next| next.id() != status.revision)),
                webhooks(registered),
            )
        };
        let done = self.admission.poll((id.clone(), conditions.clone()), register);
        self.is_clean = false;
        if let Some(Ok([mutating, validating])) = done.clone() {
            self.is_clean = mutating.is_empty() && validating.is_empty();
            (status.revision, status.mutating, status.validating) =
                (if self.is_clean { String::new() } else { id }, mutating, validating);
        }
        if is_needless { Ok(Progress::Ready(())) } else { progress(done.map(|result| result.map(drop))) }
    }

    fn configurations(&self, desired: &Desired, status: &WebhookStatus) -> Configurations {
        let are_registered = [!status.mutating.is_empty(), !status.validating.is_empty()];
        Configurations {
            client: self.host.client.clone(),
            plugin: desired.plugin.name().into(),
            uid: desired.uid(),
            are_registered,
        }
    }

    fn conversion(
        &mut self,
        endpoint: &Arc<Endpoint>,
        holdings: &Holdings,
        desired: &Desired,
        status: &mut WebhookStatus,
    ) -> Outcome {
        let (mut kept, mut wait) = (BTreeSet::new(), Ok(Progress::Ready(())));
        let wanted = || holdings.held.iter().filter(|held| held.lingers_until.is_none());
        for (held, manifest) in wanted()
            .filter_map(|held| Some((held, held.manifest().filter(|own| !own.conversions.is_empty())?)))
        {
            let grant = desired.partial_grant(manifest, &self.host.namespaces);
            let granted =
                |crd: &&String| grant.as_ref().is_ok_and(|grant| grant.has_webhook(ReviewType::Convert, crd));
            for crd in manifest.conversions.iter().map(|conversion| &conversion.crd).filter(granted) {
                match hindrance(endpoint, desired, held, &converting(held.id())) {
                    hindered if hindered != Ok(Progress::Ready(())) && !status.conversion.contains(crd) => {
                        wait = hindered
                    }
                    _ => _ = kept.insert(crd.clone()),
                }
            }
        }
        // Until every revision is loaded, it is not known what they convert.
        if wanted().next().is_none() || wanted().any(|held| held.wanted.program.is_none()) {
            kept.extend(
                status
                    .conversion
                    .iter()
                    .filter(|crd| desired.plugin.spec.permissions.conversion.contains(crd))
                    .cloned(),
            );
        }
        let dropped: BTreeSet<_> =
            status.conversion.iter().filter(|crd| !kept.contains(*crd)).cloned().collect();
        if kept.is_empty() && dropped.is_empty() {
            self.conversion.reset();
            self.versions = Some(Versions::new());
            return wait;
        }
        let (bundle, plugin) = (endpoint.certificates.bundle(), desired.plugin.name());
        let register = || {
            let config =
                |crd: &String| (crd.clone(), endpoint.address.conversion(plugin, crd, Some(&bundle)));
            let (kept, dropped): (Vec<_>, _) = (kept.iter().map(config).collect(), dropped.clone());
            convert(self.host.client.clone(), plugin.into(), kept, dropped)
        };
        let done = self
            .conversion
            .poll(([kept.clone(), dropped.clone()], bundle.clone(), desired.generation()), register);
        self.versions = done.clone().and_then(Result::ok);
        ready!(progress(done.map(|result| result.map(drop))));
        status.conversion = kept.into_iter().collect();
        wait
    }

    /// For a Plugin that is being deleted. When it is ready it has a warning, if the webhooks had to be left.
    pub fn withdraw(&mut self, desired: &Desired, status: &WebhookStatus) -> Outcome<Option<String>> {
        self.admission.reset();
        self.conversion.reset();
        self.is_clean = false;
        if !self.may_have_registered(desired, status) {
            return Ok(Progress::Ready(None));
        }
        let removal = self.removal(desired, status);
        let withdraw = || async {
            removal.await?;
            tokio::time::sleep(AWAIT_SERVERS).await;
            Ok(())
        };
        match self.withdrawal.poll((), withdraw) {
            None => loading("removing its webhooks"),
            Some(Err(verdict))
                if verdict.reason == Reason::PermissionsMissing
                    && self.refused_since.get_or_insert_with(Instant::now).elapsed() >= AWAIT_ROLES =>
            {
                Ok(Progress::Ready(Some(verdict.message)))
            }
            Some(result) => result.map(|()| Progress::Ready(None)),
        }
    }

    pub fn may_have_registered(&self, desired: &Desired, status: &WebhookStatus) -> bool {
        let granted = &desired.plugin.spec.permissions;
        let is_granted = !granted.admission.is_empty() || !granted.conversion.is_empty();
        *status != WebhookStatus::default() || (self.host.webhooks.is_some() && is_granted)
    }

    /// Empties the configurations, and gives up the CRDs. A crash may have kept some of either out of `status`.
    pub fn removal(
        &self,
        desired: &Desired,
        status: &WebhookStatus,
    ) -> impl Future<Output = Result<(), Verdict>> + use<> {
        let configurations = self.configurations(desired, status);
        let crds =
            status.conversion.iter().chain(&desired.plugin.spec.permissions.conversion).cloned().collect();
        async move {
            let emptied = configurations.set(|_, _| Vec::new(), false).await;
            convert(configurations.client, configurations.plugin, Vec::new(), crds)
                .await
                .and(emptied)
                .map(drop)
        }
    }
}

/// `registered` is `None` if that revision cannot be loaded.
async fn register(
    configurations: Configurations,
    entries: Entries,
    next: Option<Vec<Webhook>>,
    registered: Option<Vec<Webhook>>,
) -> Result<[Vec<String>; 2], Verdict> {
    let set = async |webhooks: &Option<Vec<Webhook>>, dry_run| {
        let wanted = |stored, mutating| match webhooks {
            Some(webhooks) => entries.declared(webhooks, mutating),
            None => entries.narrowed(stored, mutating),
        };
        configurations.set(wanted, dry_run).await
    };
    // Only the server can tell whether an expression or a selector is valid.
    if next.is_some()
        && let Err(refusal) = set(&next, true).await
        && refusal.reason == Reason::InvalidPlugin
    {
        return set(&registered, false).await.and(Err(refusal));
    }
    let stored = set(if next.is_some() { &next } else { &registered }, false).await?;
    Ok(stored.map(|stored| {
        stored.iter().filter_map(|entry| entries.webhook_name(entry).map(Into::into)).collect()
    }))
}

/// A failure with one CRD does not keep it from the others.
async fn convert(
    client: Client,
    plugin: String,
    kept: Vec<(String, Value)>,
    dropped: BTreeSet<String>,
) -> Result<Versions, Verdict> {
    let (mut versions, mut failure) = (Versions::new(), None);
    for (crd, conversion) in kept
        .into_iter()
        .map(|(crd, conversion)| (crd, Some(conversion)))
        .chain(dropped.into_iter().map(|crd| (crd, None)))
    {
        let is_kept = conversion.is_some();
        match set_conversion(&client, &plugin, &crd, conversion).await {
            Ok(in_use) => versions.extend(is_kept.then_some((crd, in_use))),
            // The right goes with the conversion. All that stays is an annotation, which a successor's status explains.
            Err(error) if !is_kept && error.reason == Reason::PermissionsMissing => {
                tracing::warn!(plugin, %error, "CRD not given up")
            }
            Err(error) => failure = failure.or(Some(error)),
        }
    }
    failure.map_or(Ok(versions), Err)
}

/// Ready when every replica that gets requests has announced `id`.
fn hindrance(endpoint: &Endpoint, desired: &Desired, held: &Held, id: &str) -> Outcome {
    held.trouble.clone().map_or(Ok(()), Err)?;
    match endpoint
        .lacking(desired.plugin.name(), id)
        .or_else(|| held.open.is_none().then(|| "that leads".into()))
    {
        Some(replica) => loading(format!(
            "the webhooks of revision {} wait for the replica {replica} to load it",
            held.id()
        )),
        None => Ok(Progress::Ready(())),
    }
}

fn progress(done: Option<Result<(), Verdict>>) -> Outcome {
    done.map_or_else(|| loading("registering its webhooks"), |result| result.map(Progress::Ready))
}

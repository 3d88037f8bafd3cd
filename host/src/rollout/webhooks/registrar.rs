//! Decides what the leader registers for one plugin, and when.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use tokio::{sync::Notify, time::Instant};

use super::{
    Endpoint, Holdings, configuration,
    holdings::{Held, converting},
    registration::{set_admission, set_conversion},
};
use crate::{
    model::{
        admission,
        grant::{Namespaces, intersect},
        status::{Reason, Verdict, WebhookStatus},
        webhook::Webhook,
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

pub struct Registrar {
    host: Arc<Host>,
    /// Each input ends with the CA bundle.
    admission: Task<(Vec<Webhook>, Namespaces, String), ()>,
    conversion: Task<([BTreeSet<String>; 2], String), ()>,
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
        let conversion = self.conversion(endpoint, holdings, desired, status);
        let find = |id: &str| holdings.held.iter().find(|held| held.id() == id);
        let Some(active) = active.and_then(find) else { return conversion };
        let is_new = active.id() != status.revision
            && active.wanted.program.iter().any(|program| !program.manifest.webhooks.is_empty());
        let wait =
            if is_new { hindrance(endpoint, desired, active, active.id()) } else { Ok(Progress::Ready(())) };
        // Meanwhile the old registration has to follow the grant and the certificates.
        let admission =
            match if wait == Ok(Progress::Ready(())) { Some(active) } else { find(&status.revision) } {
                Some(held) => self.admission(endpoint, held, desired, status),
                None => Ok(Progress::Ready(())),
            };
        for step in [conversion?, admission?] {
            ready!(Ok::<_, Verdict>(step));
        }
        wait
    }

    fn admission(
        &mut self,
        endpoint: &Arc<Endpoint>,
        held: &Held,
        desired: &Desired,
        status: &mut WebhookStatus,
    ) -> Outcome {
        let Some(manifest) = held.wanted.program.as_ref().map(|program| &program.manifest) else {
            return Ok(Progress::Ready(()));
        };
        if manifest.webhooks.is_empty() && self.is_clean {
            return Ok(Progress::Ready(()));
        }
        let granted = desired.permissions(manifest);
        let namespaces = intersect(&granted.namespaces, &self.host.namespaces);
        // A plugin that is stopped stays registered, and so fails as its policy says, as far as it is still granted.
        let is_granted = |webhook: &&Webhook| {
            admission::ungranted(webhook, &granted.admission).is_empty()
                && namespaces.as_ref().is_none_or(|names| !names.is_empty())
        };
        let webhooks: Vec<_> = manifest.webhooks.iter().filter(is_granted).cloned().collect();
        let (bundle, plugin, were_registered) =
            (endpoint.certificates.bundle(), desired.plugin.name(), registered(status));
        let register = || {
            let entries = [true, false].map(|mutating| {
                let of_type = webhooks.iter().filter(|webhook| webhook.mutating == mutating);
                of_type
                    .map(|webhook| configuration::entry(endpoint, &bundle, plugin, &namespaces, webhook))
                    .collect()
            });
            let (client, plugin, uid) = (self.host.client.clone(), plugin.to_owned(), desired.uid());
            async move { set_admission(&client, &plugin, uid.as_deref(), entries, were_registered).await }
        };
        let done = self.admission.poll((webhooks.clone(), namespaces.clone(), bundle.clone()), register);
        self.is_clean = webhooks.is_empty() && done == Some(Ok(()));
        if done == Some(Ok(())) {
            let names = |mutating| {
                webhooks
                    .iter()
                    .filter(|webhook| webhook.mutating == mutating)
                    .map(|webhook| webhook.name.clone())
                    .collect()
            };
            (status.mutating, status.validating) = (names(true), names(false));
            status.revision = if webhooks.is_empty() { String::new() } else { held.id().into() };
        }
        if webhooks.is_empty() && status.revision.is_empty() {
            Ok(Progress::Ready(()))
        } else {
            progress(done)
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
        for (held, manifest) in
            wanted().filter_map(|held| Some((held, &held.wanted.program.as_ref()?.manifest)))
        {
            let granted = |crd: &&String| desired.permissions(manifest).conversion.contains(crd);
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
            return wait;
        }
        let (bundle, plugin) = (endpoint.certificates.bundle(), desired.plugin.name());
        let register = || {
            let config =
                |crd: &String| (crd.clone(), Some(endpoint.address.conversion(plugin, crd, Some(&bundle))));
            let changes: Vec<_> =
                kept.iter().map(config).chain(dropped.iter().map(|crd| (crd.clone(), None))).collect();
            let (client, plugin) = (self.host.client.clone(), plugin.to_owned());
            async move {
                for (crd, config) in changes {
                    set_conversion(&client, &plugin, &crd, config).await?;
                }
                Ok(())
            }
        };
        ready!(progress(self.conversion.poll(([kept.clone(), dropped.clone()], bundle.clone()), register)));
        status.conversion = kept.into_iter().collect();
        wait
    }

    /// For a Plugin that is being deleted. When it is ready it has a warning, if the webhooks had to be left.
    pub fn withdraw(&mut self, desired: &Desired, status: &WebhookStatus) -> Outcome<Option<String>> {
        self.admission.reset();
        self.conversion.reset();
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
        let (client, plugin, were_registered) =
            (self.host.client.clone(), desired.plugin.name().to_owned(), registered(status));
        let (recorded, granted) =
            (status.conversion.clone(), desired.plugin.spec.permissions.conversion.clone());
        async move {
            set_admission(&client, &plugin, None, Default::default(), were_registered).await?;
            for crd in recorded.iter().chain(&granted).collect::<BTreeSet<_>>() {
                match set_conversion(&client, &plugin, crd, None).await {
                    Err(verdict)
                        if verdict.reason == Reason::PermissionsMissing && !recorded.contains(crd) => {}
                    result => result?,
                }
            }
            Ok(())
        }
    }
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

fn registered(status: &WebhookStatus) -> [bool; 2] {
    [!status.mutating.is_empty(), !status.validating.is_empty()]
}

fn progress(done: Option<Result<(), Verdict>>) -> Outcome {
    done.map_or_else(|| loading("registering its webhooks"), |result| result.map(Progress::Ready))
}

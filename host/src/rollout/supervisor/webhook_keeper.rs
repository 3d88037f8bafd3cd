//! Tells the holdings and the registrar which revisions the life cycle has, and adds their trouble to its verdict.

use std::sync::Arc;

use tokio::sync::Notify;

use super::{lifecycle::Lifecycle, plugin_host::PluginHost, report::Reporter, state::State};
use crate::{
    capability::PluginShared,
    cluster::{Freshness, Objects},
    controller::PassHooks,
    loader::{Home, Program},
    model::{
        Code,
        manifest::Manifest,
        plugin,
        revision::RevisionStatus,
        status::{Reason, Verdict, WebhookStatus},
        webhook::ReviewType,
    },
    rollout::{
        Desired, Host,
        binding::Binding,
        progress::{Outcome, Progress, ready},
        webhooks::{Holdings, Registrar, Wanted, configuration_name},
    },
};

pub struct WebhookKeeper {
    host: Arc<Host>,
    pub holdings: Holdings,
    registrar: Registrar,
    has_withdrawn: bool,
}

impl WebhookKeeper {
    pub fn new(
        host: &Arc<Host>,
        shared: &PluginShared,
        hooks: &Arc<PassHooks>,
        notify: &Arc<Notify>,
    ) -> Self {
        Self {
            host: host.clone(),
            holdings: Holdings::new(host, shared, hooks, notify),
            registrar: Registrar::new(host, notify),
            has_withdrawn: false,
        }
    }

    /// `may_register` holds on the leader, once a deletion of the Plugin would wait for the host.
    pub fn round(
        &mut self,
        lifecycle: &mut Lifecycle<PluginHost>,
        desired: &Desired,
        verdict: &mut Verdict,
        may_register: bool,
        reporter: &Reporter,
    ) {
        if desired.plugin.spec.shadow {
            return self.stand_down(&mut lifecycle.status.webhooks, desired, verdict, may_register, reporter);
        }
        let has_webhooks =
            lifecycle.incumbent.binding.iter().any(|active| active.program.manifest.has_webhooks());
        let Some(endpoint) = self.host.webhooks.clone() else {
            if has_webhooks
                && verdict.reason == Reason::Running
                && !matches!(desired.home, Home::CommandLine(_))
            {
                *verdict = Reason::Degraded
                    .because(format!("{verdict}, but not its webhooks: the host needs --webhook-listen"));
            }
            return;
        };
        if !lifecycle.state.is_following() {
            self.take_converter(lifecycle, desired);
        }
        self.hold(lifecycle, desired, verdict.reason == Reason::Loading);
        let active = lifecycle.incumbent.binding.as_ref().map(Binding::id);
        let (status, generation) = (&lifecycle.status, desired.generation());
        // A new leader or certificate writes the registration again, while the one that is there goes on working.
        let is_in_place = status
            .ready()
            .is_some_and(|ready| ready.status == "True" && ready.observed_generation == generation)
            && lifecycle.incumbent.binding.iter().all(|active| {
                active.program.manifest.webhooks.is_empty() || active.id() == status.webhooks.revision
            });
        let converted = status.webhooks.conversion.clone();
        let registration = match may_register && desired.invalid.is_none() {
            true => self.registrar.poll(
                &endpoint,
                &self.holdings,
                active,
                desired,
                &mut lifecycle.status.webhooks,
            ),
            false if has_webhooks && self.host.is_leading() => {
                Ok(Progress::Pending(Reason::Loading.because("registering its webhooks")))
            }
            false => return,
        };
        match (registration, verdict.reason) {
            // Its watches may be waiting for the conversion.
            (Err(trouble), Reason::Running | Reason::Loading | Reason::Degraded) => *verdict = trouble,
            (Ok(Progress::Pending(trouble)), Reason::Running) if !is_in_place => *verdict = trouble,
            _ => {}
        }
        warn_of_conversions(
            converted.iter().filter(|crd| !lifecycle.status.webhooks.conversion.contains(crd)),
            desired,
            reporter,
        );
        self.check_versions(lifecycle, verdict);
    }

    /// A shadow has no webhooks, but it may have had some before it became one.
    fn stand_down(
        &mut self,
        status: &mut WebhookStatus,
        desired: &Desired,
        verdict: &mut Verdict,
        may_register: bool,
        reporter: &Reporter,
    ) {
        self.holdings.poll(Vec::new(), desired, false);
        if !may_register {
            return;
        }
        let had_some = *status != WebhookStatus::default();
        match self.registrar.withdraw(desired, status) {
            Ok(Progress::Ready(None)) => {
                warn_of_conversions(&std::mem::take(status).conversion, desired, reporter)
            }
            Ok(Progress::Ready(Some(why))) if had_some => *verdict = Reason::PermissionsMissing.because(why),
            Ok(Progress::Pending(trouble)) | Err(trouble) if had_some => *verdict = trouble,
            _ => {}
        }
    }

    /// A candidate converts the versions that the active revision lacks.
    fn take_converter(&self, lifecycle: &mut Lifecycle<PluginHost>, desired: &Desired) {
        let active = lifecycle.incumbent.binding.as_ref().map(|active| &*active.program.manifest);
        if let Some(Program { manifest, record, .. }) =
            lifecycle.state.binding().map(|candidate| &*candidate.program)
            && converts_more(manifest, active)
            && desired
                .grant(manifest, &self.host.namespaces)
                .is_ok_and(|grant| grant.webhooks.iter().any(|(r#type, _)| *r#type == ReviewType::Convert))
        {
            lifecycle.status.webhooks.converter = Some(record.clone());
        }
    }

    /// A converter outlasts a rollback and a return to the old spec, for as long as a CRD has a version that needs it.
    fn check_versions(&self, lifecycle: &mut Lifecycle<PluginHost>, verdict: &mut Verdict) {
        let Some(active) =
            lifecycle.incumbent.binding.as_ref().filter(|_| matches!(lifecycle.state, State::Current))
        else {
            return;
        };
        let converter = &mut lifecycle.status.webhooks.converter;
        let needs_none = self
            .registrar
            .unconverted([&*active.program.manifest].into_iter())
            .is_some_and(|versions| versions.is_empty());
        converter.take_if(|converter| needs_none || converter.revision == active.id());
        let served = self.holdings.served.borrow();
        let manifests = served.revisions.iter().map(|serving| &*serving.webhooks.capabilities.terms.manifest);
        if let Some(versions) = self.registrar.unconverted(manifests).filter(|versions| !versions.is_empty())
            && verdict.reason == Reason::Running
            && !served.is_loading
        {
            *verdict =
                Reason::Degraded.because(format!("{verdict}, but nothing converts {}", versions.join(", ")));
        }
    }

    pub fn hold(&mut self, lifecycle: &Lifecycle<PluginHost>, desired: &Desired, is_loading: bool) {
        if self.host.webhooks.is_none() || desired.plugin.spec.shadow {
            return;
        }
        let status = &lifecycle.status;
        let of_binding = |binding: &Binding<PluginHost>, admits| Wanted {
            record: binding.program.record.clone(),
            program: Some(binding.program.clone()),
            bound: binding.revision().map(|revision| revision.capabilities.clone()),
            admits,
        };
        let of_record = |record: &RevisionStatus, admits| Wanted {
            record: record.clone(),
            program: None,
            bound: None,
            admits,
        };
        // A standby may still be binding what the leader has made active.
        let led = status.active.as_ref().filter(|_| status.webhooks != WebhookStatus::default());
        let registered =
            status.previous.as_ref().filter(|previous| previous.revision == status.webhooks.revision);
        let registered = self.holdings.record(&status.webhooks.revision).or(registered);
        let wanted = [
            lifecycle.incumbent.binding.as_ref().map(|active| of_binding(active, true)),
            led.map(|record| of_record(record, true)),
            registered.map(|record| of_record(record, true)),
            lifecycle
                .state
                .binding()
                .filter(|candidate| {
                    status
                        .webhooks
                        .converter
                        .as_ref()
                        .is_some_and(|converter| converter.revision == candidate.id())
                })
                .map(|candidate| of_binding(candidate, false)),
            status.webhooks.converter.as_ref().map(|record| of_record(record, false)),
        ];
        self.holdings.poll(wanted.into_iter().flatten().collect(), desired, is_loading);
    }

    /// For a Plugin that is being deleted. Ready once its admission webhooks are gone.
    pub fn withdraw(&mut self, desired: &Desired, status: &WebhookStatus, reporter: &Reporter) -> Outcome {
        if self.has_withdrawn {
            return Ok(Progress::Ready(()));
        }
        if let Some(why) = ready!(self.registrar.withdraw(desired, status)) {
            let name = configuration_name(desired.plugin.name());
            reporter.event(
                desired,
                true,
                "WebhooksNotRemoved",
                &format!("Delete the webhook configurations named {name}, if they are still there: {why}"),
            );
        }
        warn_of_conversions(&status.conversion, desired, reporter);
        self.has_withdrawn = true;
        Ok(Progress::Ready(()))
    }

    /// For a plugin that this host no longer has. One that has gone to another host keeps its registration.
    pub async fn leave(self, desired: &Desired, status: &WebhookStatus) {
        let plugin = desired.plugin.name();
        if let Some(roster) = self.host.webhooks.as_ref().and_then(|endpoint| endpoint.roster.as_ref()) {
            roster.hold(plugin, Default::default());
        }
        if self.has_withdrawn
            || !self.host.is_leading()
            || !self.registrar.may_have_registered(desired, status)
        {
            return;
        }
        if let Home::Cluster(known) = &desired.home {
            let client = &self.host.client;
            let read = async {
                client.get(&client.require(&plugin::kind()).await?, &known.key, Freshness::LIVE).await
            }
            .await;
            if !read.map_or_else(|error| error.code == Code::NotFound, |stored| stored.uid != known.uid) {
                return;
            }
        }
        if let Err(error) = self.registrar.removal(desired, status).await {
            tracing::warn!(plugin, %error, "webhooks not removed");
        }
    }
}

fn warn_of_conversions<'a>(
    crds: impl IntoIterator<Item = &'a String>,
    desired: &Desired,
    reporter: &Reporter,
) {
    for crd in crds {
        let message = format!(
            "The CRD {crd} keeps its conversion webhook, which nothing serves now. Its objects can be read only in the version in which they are stored, until it has another converter"
        );
        reporter.event(desired, true, "ConversionLeftBehind", &message);
    }
}

fn converts_more(candidate: &Manifest, active: Option<&Manifest>) -> bool {
    candidate.conversions.iter().any(|wanted| {
        let mut held = active.iter().flat_map(|active| &active.conversions);
        !held.any(|held| {
            held.crd == wanted.crd && wanted.versions.iter().all(|version| held.versions.contains(version))
        })
    })
}

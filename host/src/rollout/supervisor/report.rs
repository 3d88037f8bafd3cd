//! Reports the state of a plugin: in the log and, for a Plugin resource, in its status and Events.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use serde_json::json;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    cluster::{Action, Freshness, Object, Objects, Write, events::Recorder},
    loader::{Home, Program},
    model::{
        CallError, Code, PatchType,
        plugin::{self, FIELD_MANAGER, FINALIZER},
        rules::Permissions,
        status::{GuardStatus, HostStatus, PluginStatus, Reason, Verdict},
    },
    rollout::{Desired, Host},
    util::backoff::Backoff,
};

const RETRY: Backoff = Backoff::millis(100, 10_000);
/// A host that is stopping does not wait out an outage. `pintle status` then notices by itself.
const SIGN_OFF: Duration = Duration::from_secs(3);

pub struct Reporter {
    pub recorder: Arc<Recorder>,
    host: Arc<Host>,
    last: Option<Verdict>,
    outbox: watch::Sender<Option<(Arc<Object>, PluginStatus)>>,
    writer: AbortOnDropHandle<()>,
}

impl Reporter {
    pub fn new(host: &Arc<Host>, desired: &Desired) -> Self {
        let (outbox, statuses) = watch::channel(None);
        let writer = tokio::spawn(write_statuses(host.clone(), desired.plugin.name().into(), statuses));
        Self {
            recorder: Arc::new(Recorder::new(&host.client.api, "pintle")),
            host: host.clone(),
            last: None,
            outbox,
            writer: AbortOnDropHandle::new(writer),
        }
    }

    /// Whether these guards would be released after a deletion or a restart.
    pub fn has_recorded<'a>(
        &self,
        desired: &Desired,
        guards: impl IntoIterator<Item = &'a GuardStatus>,
    ) -> bool {
        let Home::Cluster(object) = &desired.home else { return true };
        let recorded = desired.plugin.status.as_ref().map_or(&[][..], |status| &status.guards);
        object.metadata().has_finalizer(FINALIZER) && guards.into_iter().all(|guard| recorded.contains(guard))
    }

    pub fn started(&self, desired: &Desired, program: &Program) {
        let (plugin, record) = (desired.plugin.name(), &program.record);
        if let Home::CommandLine(_) = desired.home {
            let rules: Vec<_> = Permissions::of(&program.manifest.permissions.rules)
                .iter()
                .map(ToString::to_string)
                .collect();
            tracing::info!(plugin, rules = rules.join(", "), "granting what the plugin asks for");
        }
        if desired.plugin.spec.reuse_instances && !program.manifest.reusable {
            let message =
                "spec.reuseInstances has no effect, since the plugin's manifest does not say `reusable`";
            tracing::warn!(plugin, message);
            self.event(desired, true, "InstancesNotReused", message);
        }
        tracing::info!(
            plugin,
            revision = record.revision,
            version = record.version,
            kind = record.kind,
            "plugin started"
        );
        self.event(
            desired,
            false,
            "Started",
            &format!("Started version {} as revision {}", record.version, record.revision),
        );
    }

    /// A standby, which never `writes`, only logs.
    pub fn report(&mut self, desired: &Desired, status: &mut PluginStatus, verdict: &Verdict, writes: bool) {
        if self.last.as_ref() != Some(verdict) {
            self.announce(desired, verdict, status);
            self.last = Some(verdict.clone());
        }
        let now = Timestamp::from_second(Timestamp::now().as_second()).expect("now is a time");
        status.conclude(verdict, desired.generation(), &now.to_string());
        let recent = status
            .host
            .as_ref()
            .and_then(|host| host.seen_at)
            .filter(|seen| now.duration_since(*seen).abs() < HostStatus::HEARTBEAT);
        let seen_at = self.host.lease.is_none().then(|| recent.unwrap_or(now));
        status.host =
            Some(HostStatus { lease: self.host.lease.clone(), seen_at, address: self.host.address });
        if writes && let Home::Cluster(object) = &desired.home {
            self.outbox.send_if_modified(|queued| {
                let is_news = queued
                    .as_ref()
                    .is_none_or(|(known, queued)| known.version != object.version || queued != status);
                *queued = Some((object.clone(), status.clone()));
                is_news
            });
        }
    }

    /// Says in status that nothing runs the Plugin any more, unless another host has written there since.
    pub async fn sign_off(self, desired: &Desired, why: &str) {
        let Self { host, outbox, writer, .. } = self;
        let Some((known, last)) =
            outbox.borrow().clone().filter(|_| desired.plugin.metadata.deletion_timestamp.is_none())
        else {
            return;
        };
        drop(outbox);
        let sign_off = async {
            writer.await.ok();
            loop {
                match write_no_host(&host, &known, &last, why).await {
                    Err(error) if error.code == Code::Conflict => {}
                    result => return CallError::optional(result),
                }
            }
        };
        let late = |_| Err(Code::Unavailable.because("no answer in time"));
        if let Err(error) = tokio::time::timeout(SIGN_OFF, sign_off).await.unwrap_or_else(late) {
            tracing::warn!(plugin = desired.plugin.name(), %error, "cannot write the Plugin's status");
        }
    }

    fn announce(&self, desired: &Desired, verdict: &Verdict, status: &PluginStatus) {
        let (plugin, reason, error) =
            (desired.plugin.name(), format!("{:?}", verdict.reason), verdict.message.as_str());
        let is_partly_served = verdict.reason == Reason::PermissionsMissing
            && status.candidate.is_none()
            && status.active.as_ref().is_some_and(|active| desired.specifies(active));
        let was = self.last.as_ref().map(|last| last.reason);
        match verdict.reason {
            Reason::Running | Reason::Shadowing
                if matches!(was, Some(Reason::Degraded | Reason::Suspended)) =>
            {
                tracing::info!(plugin, "plugin running again");
                self.event(desired, false, &reason, error);
            }
            Reason::Running | Reason::Shadowing | Reason::Loading => {}
            Reason::Suspended => {
                tracing::info!(plugin, "plugin suspended");
                self.event(desired, false, &reason, error);
            }
            Reason::AwaitingApproval | Reason::AwaitingPromotion | Reason::RollingOut => {
                tracing::info!(plugin, reason, detail = error, "plugin rolling out");
                self.event(desired, false, &reason, error);
            }
            Reason::RolledBack => {
                tracing::warn!(plugin, error, "plugin rolled back");
                self.event(desired, true, &reason, error);
            }
            _ if verdict.reason == Reason::Degraded || is_partly_served => {
                tracing::warn!(plugin, reason, error, "plugin degraded");
                self.event(desired, true, &reason, error);
            }
            _ => {
                tracing::warn!(plugin, reason, error, "plugin not started");
                self.event(desired, true, &reason, error);
            }
        }
    }

    pub fn event(&self, desired: &Desired, warning: bool, reason: &str, message: &str) {
        if self.host.is_leading()
            && let Home::Cluster(object) = &desired.home
        {
            self.recorder.record(&plugin::kind(), object, warning, reason, message);
        }
    }
}

async fn write_statuses(
    host: Arc<Host>,
    plugin: String,
    mut statuses: watch::Receiver<Option<(Arc<Object>, PluginStatus)>>,
) {
    let mut failures = 0;
    while failures > 0 || statuses.changed().await.is_ok() {
        let Some((object, status)) = statuses.borrow_and_update().clone() else { continue };
        match write_status(&host, &object, &status).await {
            Err(error) if error.code != Code::NotFound => {
                failures += 1;
                tracing::warn!(plugin, %error, "cannot write the Plugin's status");
                tokio::time::sleep(RETRY.after(failures)).await;
            }
            _ => failures = 0,
        }
    }
}

async fn write_status(host: &Host, object: &Object, status: &PluginStatus) -> Result<(), CallError> {
    let plugins = host.client.require(&plugin::kind()).await?;
    let metadata = object.metadata();
    if !metadata.has_finalizer(FINALIZER) && metadata.deletion_timestamp.is_none() {
        host.client.add_finalizer(&plugins, object, FINALIZER, FIELD_MANAGER).await?;
    }
    if object.member("status") != Ok(json!(status)) {
        let patch = json!([{"op": "test", "path": "/metadata/uid", "value": metadata.uid.0}, {"op": "add", "path": "/status", "value": status}]);
        let replace = Action::Patch { r#type: PatchType::Json, subresource: "status".into(), force: false };
        host.client.write(Write::new(&plugins, &object.key, replace, patch, FIELD_MANAGER)).await?;
    }
    Ok(())
}

async fn write_no_host(host: &Host, known: &Object, last: &PluginStatus, why: &str) -> Result<(), CallError> {
    let plugins = host.client.require(&plugin::kind()).await?;
    let stored = host.client.get(&plugins, &known.key, Freshness::LIVE).await?;
    let status = stored.plugin_without_spec().ok().and_then(|plugin| plugin.status);
    let Some(mut status) = status.filter(|status| stored.uid == known.uid && status.host == last.host) else {
        return Ok(());
    };
    status.conclude(
        &Reason::NoHost.because(why),
        status.observed_generation,
        &format!("{:.0}", Timestamp::now()),
    );
    let patch = json!({"metadata": {"resourceVersion": stored.metadata().resource_version.0}, "status": {"conditions": status.conditions}});
    let merge = Action::Patch { r#type: PatchType::Merge, subresource: "status".into(), force: false };
    host.client.write(Write::new(&plugins, &known.key, merge, patch, FIELD_MANAGER)).await.map(drop)
}

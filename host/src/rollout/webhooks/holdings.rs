//! The revisions whose webhooks this replica can call. They are held apart from the life cycle, since they are needed
//! before a revision is bound, while it is suspended, and for a while after it has been replaced.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{Notify, watch},
    time::Instant,
};

use crate::{
    capability::{Capabilities, PluginShared, Reach, Terms, View, WriteRate, settings::Settings},
    controller::{PassHooks, Webhooks},
    json::selector::Selector,
    loader::{Program, Stamp},
    model::{
        grant::{Grant, Namespaces},
        manifest::Manifest,
        plugin::Limits,
        revision::RevisionStatus,
        selection::Selection,
        status::{Reason, Verdict},
    },
    rollout::{
        Desired, Host,
        binding::bind::{client_for, open_reach, open_settings},
        context::Task,
    },
    sandbox::Guest,
};

/// For API servers that have yet to hear of a new registration.
const LINGER: Duration = Duration::from_secs(10);

/// What the listener may call for one plugin.
#[derive(Default)]
pub struct Served {
    /// The first whose webhook covers a request answers it.
    pub revisions: Vec<Serving>,

    /// More may be about to come.
    pub is_loading: bool,
}

#[derive(Clone)]
pub struct Serving {
    pub webhooks: Arc<Webhooks>,
    /// The revision's caches, once it is bound.
    pub bound: Option<Arc<Capabilities>>,
    /// A candidate only converts.
    pub admits: bool,
}

pub struct Wanted {
    pub record: RevisionStatus,
    /// `None` to have it loaded.
    pub program: Option<Arc<Program>>,
    pub bound: Option<Arc<Capabilities>>,
    pub admits: bool,
}

pub struct Holdings {
    host: Arc<Host>,
    shared: PluginShared,
    hooks: Arc<PassHooks>,
    notify: Arc<Notify>,
    /// Those that are wanted, in that order, then those that linger.
    pub(super) held: Vec<Held>,
    pub served: watch::Sender<Served>,
}

pub(super) struct Held {
    pub wanted: Wanted,
    /// `None` while it is wanted.
    pub lingers_until: Option<Instant>,
    loading: Task<(Stamp, Limits), Arc<Program>>,
    settings: Task<(), Arc<Settings>>,
    reach: Task<(Namespaces, Option<Selector>), Arc<Reach>>,
    /// With the limits, and whether to reuse instances.
    pub open: Option<((Grant, Limits, bool), Arc<Webhooks>)>,
    /// Why it cannot be opened.
    pub trouble: Option<Verdict>,
}

impl Held {
    pub fn id(&self) -> &str {
        &self.wanted.record.revision
    }

    pub fn manifest(&self) -> Option<&Manifest> {
        self.wanted.program.as_ref().map(|program| &*program.manifest)
    }

    fn is_opening(&self) -> bool {
        self.open.is_none() && self.trouble.is_none() && self.manifest().is_none_or(Manifest::has_webhooks)
    }
}

impl Holdings {
    pub fn new(
        host: &Arc<Host>,
        shared: &PluginShared,
        hooks: &Arc<PassHooks>,
        notify: &Arc<Notify>,
    ) -> Self {
        let served = watch::Sender::new(Served { is_loading: true, ..Served::default() });
        Self {
            host: host.clone(),
            shared: shared.clone(),
            hooks: hooks.clone(),
            notify: notify.clone(),
            held: Vec::new(),
            served,
        }
    }

    /// The record of a revision that it has.
    pub fn record(&self, revision: &str) -> Option<&RevisionStatus> {
        self.find(revision).map(|held| &held.wanted.record)
    }

    pub(super) fn find(&self, revision: &str) -> Option<&Held> {
        self.held.iter().find(|held| held.id() == revision)
    }

    /// Whether no revision that it has, wanted or lingering, may have webhooks.
    pub fn is_empty(&self) -> bool {
        self.held.iter().all(|held| held.manifest().is_some_and(|manifest| !manifest.has_webhooks()))
    }

    pub fn is_opening(&self) -> bool {
        self.held.iter().any(|held| held.lingers_until.is_none() && held.is_opening())
    }

    /// `is_loading` says whether the life cycle may be about to want another.
    pub fn poll(&mut self, wanted: Vec<Wanted>, desired: &Desired, is_loading: bool) {
        let mut earlier = std::mem::take(&mut self.held);
        for wanted in wanted {
            if let Some(same) = self.held.iter_mut().find(|held| held.id() == wanted.record.revision) {
                same.wanted.admits |= wanted.admits;
                continue;
            }
            let known = earlier.extract_if(.., |held| held.id() == wanted.record.revision).next();
            self.held.push(match known {
                Some(held) => Held {
                    wanted: Wanted { program: wanted.program.or(held.wanted.program), ..wanted },
                    lingers_until: None,
                    ..held
                },
                None => Held {
                    wanted,
                    lingers_until: None,
                    loading: Task::new(&self.notify),
                    settings: Task::new(&self.notify),
                    reach: Task::new(&self.notify),
                    open: None,
                    trouble: None,
                },
            });
        }
        earlier.retain_mut(|held| {
            held.wanted.bound = None;
            held.open.is_some() && Instant::now() < *held.lingers_until.get_or_insert(Instant::now() + LINGER)
        });
        let mut all = std::mem::take(&mut self.held);
        all.extend(earlier);
        for held in &mut all {
            held.trouble = self.open(held, desired).err();
            if held.trouble.is_some() {
                held.open = None;
            }
        }
        self.held = all;
        self.publish(desired, is_loading);
    }

    fn open(&self, held: &mut Held, desired: &Desired) -> Result<(), Verdict> {
        let host = &self.host;
        desired.invalid.as_ref().map_or(Ok(()), |why| Err(Reason::InvalidPlugin.because(why)))?;
        if held.wanted.program.is_none() {
            let (host, request) = (host.clone(), desired.request_for(&held.wanted.record));
            let input = (host.loader.stamp(&request.source, &request.home), request.limits.clone());
            held.wanted.program =
                held.loading.poll(input, || async move { host.loader.load(request).await }).transpose()?;
        }
        let Some(program) = held.wanted.program.clone().filter(|program| program.manifest.has_webhooks())
        else {
            return Ok(());
        };
        let manifest = &program.manifest;
        host.loader.check_trust(&program)?;
        let terms = (
            desired.partial_grant(manifest, &host.namespaces)?,
            desired.limits(manifest),
            desired.reuses_instances(manifest),
        );
        let settings = held.settings.poll((), || {
            let (host, record) = (host.clone(), program.record.clone());
            async move { open_settings(&host, &record).await }
        });
        let reach =
            held.reach.poll((terms.0.local.namespaces.clone(), terms.0.namespace_labels.clone()), || {
                let (host, grant) = (host.clone(), terms.0.clone());
                async move { open_reach(&host, &grant).await }
            });
        let Some((settings, reach)) = settings
            .transpose()?
            .zip(reach.transpose()?)
            .filter(|_| held.open.as_ref().is_none_or(|(open, _)| *open != terms))
        else {
            return Ok(());
        };
        held.open = None;
        let (grant, limits, reuses_instances) = terms.clone();
        let guest = Guest::new(&host.loader.sandbox, &program.code.compiled, &limits, Webhooks::INSTANCES)
            .map_err(|fault| Reason::Degraded.because(fault))?;
        let (client, selection) =
            (client_for(host, &grant, &self.shared)?, Arc::new(Selection::of(manifest, None)));
        let views = selection.watches.iter().cloned().map(View::closed).collect();
        let own = Terms {
            revision: program.record.revision.clone(),
            manifest: manifest.clone(),
            write_rate: WriteRate::new(&limits),
            stats: self.shared.stats.clone(),
            allows_pause: false,
            selection,
            grant,
            reach,
            limits,
            reuses_instances,
        };
        let capabilities = Capabilities::new(own, settings, client, views, host.roots.clone(), &self.shared);
        held.open =
            Some((terms, Arc::new(Webhooks::new(program.record.clone(), capabilities, guest, &self.hooks))));
        Ok(())
    }

    fn publish(&self, desired: &Desired, is_loading: bool) {
        let serving = |held: &Held| {
            Some(Serving {
                webhooks: held.open.as_ref()?.1.clone(),
                bound: held.wanted.bound.clone(),
                admits: held.wanted.admits,
            })
        };
        let revisions: Vec<_> = self.held.iter().filter_map(serving).collect();
        if let Some(roster) = self.host.webhooks.as_ref().and_then(|endpoint| endpoint.roster.as_ref()) {
            // A replica that takes a revision for a candidate would not answer its admission webhooks.
            let ids = revisions.iter().flat_map(|serving| {
                let id = &serving.webhooks.record.revision;
                [Some(converting(id)), serving.admits.then(|| id.clone())]
            });
            roster.hold(desired.plugin.name(), ids.flatten().collect());
        }
        self.served.send_replace(Served { revisions, is_loading: is_loading || self.is_opening() });
    }
}

/// How the roster names a revision whose conversions a replica serves.
pub fn converting(revision: &str) -> String {
    format!("{revision}/convert")
}

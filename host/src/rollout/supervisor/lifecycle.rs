//! The revision that the spec names, on its way to becoming the active one.

use std::sync::Arc;

use super::{
    Desired, Order, Program,
    effort::Effort,
    incumbent::Incumbent,
    loader::Stamp,
    slot::{Bench, Slot},
    trial::Trial,
};
use crate::{
    controller::Revision,
    model::{
        plugin::{Limits, Settings, Source},
        rollout::Candidate,
        status::{PluginStatus, Reason, RevisionStatus, Verdict},
    },
};

pub struct Successor {
    loading: Effort<(Source, Settings, Stamp, Limits), Arc<Program>>,
    pub slot: Option<Slot>,
    trial: Trial,
    /// The revision that a standby has loaded, since `loading` does not tell two digests of one tag apart.
    followed: Option<String>,
    is_loading: bool,
    /// For status, where it outlasts a suspension, a rollback and a restart.
    pub candidate: Option<Candidate>,
}

impl Successor {
    pub fn new(candidate: Option<Candidate>, bench: &Bench) -> Self {
        Self {
            loading: Effort::new(&bench.bell),
            slot: None,
            trial: Trial::new(bench),
            followed: None,
            is_loading: false,
            candidate,
        }
    }

    /// The revision that is on trial, and its share of the keys.
    pub fn canary(&self) -> Option<(Arc<Revision>, u32)> {
        Some((self.slot.as_ref()?.revision()?.clone(), self.trial.share()?))
    }

    /// Whether a canary is about to get its keys back. Meanwhile the active revision must not undo its work.
    pub fn is_resuming(&self) -> bool {
        let is_under_way = |candidate: &Candidate| candidate.step > 0 && candidate.rolled_back.is_none();
        self.is_loading && self.canary().is_none() && self.candidate.as_ref().is_some_and(is_under_way)
    }

    /// Lets go of the new revision, and keeps the record of how far it got.
    pub fn stand_down(&mut self, bench: &Bench) {
        (self.slot, self.trial, self.is_loading) = (None, Trial::new(bench), false);
        self.pause();
    }

    /// Time in which the candidate has no keys shows nothing, so the step's hold will begin again.
    fn pause(&mut self) {
        self.trial.pause();
        if let Some(candidate) = self.candidate.as_mut().filter(|candidate| candidate.rolled_back.is_none()) {
            candidate.step_started_at = None;
        }
    }

    /// On a standby: keeps what the leader made of the spec loaded, so that a take-over finds nothing to wait for.
    pub fn follow(&mut self, status: &PluginStatus, desired: &Desired, bench: &Bench) {
        let mut records = status.candidate.iter().map(|candidate| &candidate.record).chain(&status.active);
        let specified = records.find(|record| is_specified(record, desired));
        let revision = specified.map(|record| record.revision.clone());
        if std::mem::replace(&mut self.followed, revision) != self.followed {
            self.loading.reset();
        }
        if let Some(record) = specified {
            let digest = record.source.oci.is_some().then(|| record.digest.clone());
            drop(self.load(Order { digest, ..Order::specified(desired) }, bench));
        }
        self.candidate = status.candidate.clone();
    }

    /// Takes the next step. Succeeds when the spec's revision is the incumbent, whose `standing` is given.
    pub fn advance(
        &mut self,
        incumbent: &mut Incumbent,
        standing: &Result<(), Verdict>,
        desired: &Desired,
        bench: &Bench,
    ) -> Result<(), Verdict> {
        let advanced = self.try_to_advance(incumbent, standing, desired, bench);
        self.is_loading = advanced.as_ref().is_err_and(|verdict| verdict.reason == Reason::Loading);
        match advanced.as_ref().map_err(|verdict| verdict.reason) {
            Ok(()) => {
                self.stand_down(bench);
                self.candidate = None;
            }
            Err(Reason::RolledBack) => self.stand_down(bench),
            Err(Reason::RollingOut | Reason::Loading) => {}
            Err(_) => self.pause(),
        }
        advanced
    }

    fn try_to_advance(
        &mut self,
        incumbent: &mut Incumbent,
        standing: &Result<(), Verdict>,
        desired: &Desired,
        bench: &Bench,
    ) -> Result<(), Verdict> {
        let (spec, old) = (&desired.plugin.spec, incumbent.record());
        if self.candidate.take_if(|candidate| !is_specified(&candidate.record, desired)).is_some() {
            self.stand_down(bench);
        }
        self.slot.take_if(|slot| !is_specified(&slot.program.record, desired));
        // A tag is resolved once per change of source, and not again after a restart or a change of settings.
        let mut known = self
            .candidate
            .iter()
            .map(|candidate| &candidate.record)
            .chain(self.slot.iter().map(|slot| &slot.program.record))
            .chain(&old);
        let digest = known
            .find(|known| spec.source.oci.is_some() && known.source == spec.source)
            .map(|known| known.digest.clone());
        let loaded = self.load(Order { digest, ..Order::specified(desired) }, bench);
        let program = match (loaded, &mut self.slot) {
            (Ok(program), _) => program,
            // While a file is read again, the grant and trust still bind what was read before.
            (Err(verdict), Some(slot)) if verdict.reason == Reason::Loading => {
                return slot.poll(desired, bench).and(Err(verdict));
            }
            (Err(verdict), slot) => {
                *slot = None;
                return Err(verdict);
            }
        };

        let wanted = &program.record;
        if let Some(active) = incumbent.slot.as_mut().filter(|active| active.id() == wanted.revision) {
            // The same bytes may have come from a new source.
            active.program = program;
            return Ok(());
        }
        old.iter().try_for_each(|old| check_succession(old, wanted))?;
        self.candidate.take_if(|candidate| {
            candidate.record.revision != wanted.revision
                || candidate.rolled_back.as_ref().is_some_and(|back| back.generation != desired.generation())
        });
        if let Some(back) = self.candidate.as_ref().and_then(|candidate| candidate.rolled_back.as_ref()) {
            return Err(Reason::RolledBack.because(&back.message));
        }
        if self.slot.as_ref().is_some_and(|slot| slot.id() != wanted.revision) {
            self.stand_down(bench);
        }
        let slot = self.slot.get_or_insert_with(|| Slot::new(program.clone(), bench));
        slot.program = program.clone();
        slot.poll(desired, bench)?;

        let has_run = old.iter().chain(&incumbent.previous).any(|known| known.revision == wanted.revision);
        if let Some(revision) =
            slot.revision().filter(|_| !has_run && (spec.rollout.preview || !spec.rollout.steps.is_empty()))
        {
            let candidate = self.candidate.get_or_insert_with(|| Candidate::new(slot.record()));
            slot.health()?;
            let trouble = standing.as_ref().err();
            if trouble.is_some_and(|verdict| verdict.reason == Reason::Loading) || !bench.host.is_leading() {
                return Err(Reason::Loading
                    .because(format!("revision {} is waiting for its rollout", wanted.revision)));
            }
            self.trial.advance(candidate, revision, incumbent.revision(), desired, bench)?;
            // With the last good revision ruled out there is no canary, but a passing outage must not skip one.
            if let Some(outage) =
                trouble.filter(|verdict| matches!(verdict.reason, Reason::FetchFailed | Reason::Degraded))
                && incumbent.revision().is_none()
                && !spec.rollout.steps.is_empty()
            {
                return Err(outage.reason.because(format!(
                    "revision {} cannot be tried without the last good one: {outage}. To go ahead at once, remove spec.rollout.steps",
                    wanted.revision
                )));
            }
        }
        self.slot.take().into_iter().for_each(|slot| incumbent.replace(slot));
        Ok(())
    }

    fn load(&mut self, order: Order, bench: &Bench) -> Result<Arc<Program>, Verdict> {
        let host = bench.host.clone();
        let input = (
            order.source.clone(),
            order.settings.clone(),
            host.loader.stamp(&order.source, &order.home),
            order.limits.clone(),
        );
        let loaded = self.loading.poll(input, || async move { host.loader.load(order).await });
        loaded.unwrap_or_else(|| Err(Reason::Loading.because("loading the plugin")))
    }
}

fn is_specified(record: &RevisionStatus, desired: &Desired) -> bool {
    let spec = &desired.plugin.spec;
    record.source == spec.source
        && crate::model::diff::same(&record.settings.clone().into(), &spec.settings.clone().into())
}

fn check_succession(old: &RevisionStatus, new: &RevisionStatus) -> Result<(), Verdict> {
    if old.primary().same_objects(&new.primary()) && old.role == new.role {
        return Ok(());
    }
    let [old, new] = [old, new].map(|record| format!("{:?} of {}", record.role, record.primary()));
    Err(Reason::InvalidPlugin.because(format!("an update cannot change a plugin's kind or role, here from {old} to {new}: install it under another name")))
}

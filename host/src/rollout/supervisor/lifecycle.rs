//! Decides which revision gets which keys. A round compares the desired and the actual state, and takes what step
//! it can without waiting.

use std::sync::Arc;

use jiff::Timestamp;

use super::{incumbent::Incumbent, state::State, verdict};
use crate::{
    loader::{LoadRequest, Stamp},
    model::{
        FieldError,
        plugin::Limits,
        revision::RevisionStatus,
        rollout::{ABORTED, Candidate, RolledBack},
        settings::SecretSetting,
        source::{Settings, Source},
        status::{PluginStatus, Reason, Verdict},
    },
    rollout::{
        Desired,
        binding::{Binding, pause},
        context::{SupervisorContext, Task},
        environment::{Environment, Loaded, Running},
        progress::{Outcome, Progress, is_loading, loading, ready},
        trial::{Canary, Follower, Others, Preview, steps},
    },
};

type LoadInput = (Source, Settings, Vec<SecretSetting>, Stamp, Limits);

pub struct Lifecycle<E: Environment> {
    pub context: SupervisorContext<E>,
    pub state: State<E>,
    pub incumbent: Incumbent<E>,
    pub follower: Follower<E>,
    /// For the leader of a sharded plugin. It is set before each round.
    pub others: Others,
    /// All that outlasts a restart.
    pub status: PluginStatus,
    /// The spec's revision. It is polled in most states, since a file can change under an unchanged spec.
    loading: Task<LoadInput, Loaded<E>>,
    /// What the spec's reference was last resolved to.
    pinned: Option<(Source, String)>,
    /// Since when the candidate lacks a namespace that the active revision serves.
    short_since: Option<Timestamp>,
}

/// What one round has decided.
pub struct Decision<R> {
    pub active: Option<Arc<R>>,
    /// With its share of the keys, in percent.
    pub canary: Option<(Arc<R>, u32)>,
    /// No pass may start: the Plugin is suspended, or a canary is about to get its keys back, and the active
    /// revision must not undo its work meanwhile.
    pub is_paused: bool,
    pub verdict: Verdict,
}

impl<E: Environment> Lifecycle<E> {
    pub fn new(context: SupervisorContext<E>, desired: &Desired) -> Self {
        let status = desired.recorded_status();
        let (incumbent, loading) = (Incumbent::new(&status, desired, &context), Task::new(&context.notify));
        let (state, follower, others, pinned, short_since) = Default::default();
        Self { context, state, incumbent, follower, others, status, loading, pinned, short_since }
    }

    pub fn bindings(&self) -> impl Iterator<Item = &Binding<E>> {
        self.incumbent.binding.iter().chain(self.state.binding()).chain(&self.follower.binding)
    }

    pub fn canary(&mut self) -> Option<&mut Canary<E::Revision>> {
        if let State::Canary(_, canary) = &mut self.state {
            Some(canary)
        } else {
            self.follower.canary.as_mut()
        }
    }

    /// Comes before each round. Takes the leader's status on a standby, and once more when that takes over.
    pub fn follow(&mut self, desired: &Desired, is_standby: bool) {
        let followed = match &mut self.state {
            State::Following { revision, .. } => revision.take(),
            _ if is_standby => None,
            _ => return,
        };
        (self.status, self.pinned) = (desired.recorded_status(), None);
        self.follower
            .take_promoted(&self.status)
            .into_iter()
            .for_each(|binding| self.incumbent.replace(binding));
        self.incumbent.inherit(&self.status, &self.context);
        let candidate = self.status.candidate.iter().map(|candidate| &candidate.record);
        let specified =
            candidate.chain(&self.status.active).find(|record| desired.specifies(record)).cloned();
        let revision = specified.as_ref().map(|record| record.revision.clone());
        if followed != revision {
            self.loading.reset();
        }
        let loaded = specified
            .map(|record| self.load(desired.request(record.source.oci.is_some().then_some(record.digest))));
        let is_loaded = matches!(loaded, Some(Ok(Progress::Ready(_))));
        let loaded = loaded.and_then(|outcome| outcome.map(Progress::ready).transpose());
        self.follower.follow(loaded, desired, &self.context);
        self.state = match is_standby {
            true => State::Following { revision, is_loaded },
            false => std::mem::take(&mut self.follower).binding.map_or(State::Loading, State::Starting),
        };
    }

    /// Whether this replica holds all that the leader runs, if it is a standby.
    pub fn can_take_over(&self, desired: &Desired) -> bool {
        let (State::Following { is_loaded, .. }, Some(led)) = (&self.state, &desired.plugin.status) else {
            return true;
        };
        let holds = |record: &RevisionStatus| {
            self.incumbent.revision().is_some_and(|own| own.id() == record.revision)
        };
        let runs_canary =
            led.has_canary() && led.candidate.iter().any(|candidate| desired.specifies(&candidate.record));
        led.active.iter().all(holds) && (*is_loaded || !runs_canary)
    }

    pub fn round(&mut self, desired: &Desired) -> Decision<E::Revision> {
        let suspended = desired.plugin.spec.suspend;
        self.status.remember_rollback();
        if let Some(active) = &mut self.incumbent.binding {
            let candidate = self.state.binding().and_then(Binding::revision);
            let withheld = candidate.map(|revision| revision.withheld()).unwrap_or_default();
            active.doubt(withheld.unreadable().cloned().collect());
        }
        let mut last_good = match &desired.invalid {
            // With no spec to go by, there is no grant either.
            Some(why) => {
                self.incumbent.stop();
                Err(Reason::InvalidPlugin.because(why))
            }
            None => self.incumbent.poll(desired, &self.context),
        };
        let was_starting = is_loading(&last_good);
        let update = if desired.invalid.is_some() || suspended {
            self.halt();
            let suspended = || Reason::Suspended.because("spec.suspend is set");
            Err(desired.invalid.as_ref().map_or_else(suspended, |why| Reason::InvalidPlugin.because(why)))
        } else if self.state.is_following() {
            Ok(Progress::Ready(()))
        } else {
            let before = self.incumbent.record().map(|record| record.revision);
            let update = self.advance(&last_good, desired).inspect_err(|_| self.pause());
            self.status.remember_rollback();
            let is_replaced = before != self.incumbent.record().map(|record| record.revision);
            if is_replaced || (matches!(self.state, State::Current) && was_starting) {
                last_good = self.incumbent.poll(desired, &self.context);
            }
            update
        };

        let active = self.incumbent.revision().cloned();
        let canary =
            self.state.canary().or_else(|| self.follower.poll(active.as_ref(), desired, &self.context));
        let runs = active.is_some() || (was_starting && self.status.active.is_some());
        let record = self.incumbent.record();
        (self.status.active, self.status.previous) =
            if runs { (record, self.incumbent.previous.clone()) } else { (None, record) };
        let is_resuming = (is_loading(&update) && canary.is_none() && self.status.has_canary())
            || self.follower.is_resuming(active.as_ref(), desired);
        Decision {
            active,
            canary,
            is_paused: suspended || is_resuming,
            verdict: verdict::conclude(
                update,
                last_good,
                self.incumbent.revision().map(|active| &**active),
                &self.status,
            ),
        }
    }

    /// Lets go of the spec's revision.
    pub fn halt(&mut self) {
        if !self.state.is_following() {
            self.state = State::Halted;
            self.pause();
        }
    }

    /// Takes a canary's keys away. Time without them shows nothing, so the step's hold will begin again.
    fn pause(&mut self) {
        if matches!(self.state, State::Canary(..)) {
            self.state.enter(State::Starting);
        }
        if let Some(candidate) =
            self.status.candidate.as_mut().filter(|candidate| candidate.rolled_back.is_none())
        {
            candidate.step_started_at = None;
        }
    }

    /// Ready when the spec's revision is the last good one.
    fn advance(&mut self, last_good: &Outcome, desired: &Desired) -> Outcome {
        let program = ready!(self.load_specified(desired));
        self.check_controllers(&program.record, desired)?;
        for binding in self.incumbent.binding.iter_mut().chain(self.state.binding_mut()) {
            binding.checked_controllers.clone_from(&desired.plugin.spec.controllers);
        }
        match self.incumbent.binding.as_mut().filter(|active| active.id() == program.record.revision) {
            // The same bytes may have come from a new source.
            Some(active) => active.program = program,
            None => {
                let (record, revision) = ready!(self.start(program, desired));
                ready!(self.try_out(record, &revision, last_good, desired));
                self.status.rolled_back.retain(|id| id != revision.id());
                self.state.take_binding().into_iter().for_each(|binding| self.incumbent.replace(binding));
            }
        }
        (self.state, self.status.candidate) = (State::Current, None);
        Ok(Progress::Ready(()))
    }

    /// A name may be that of an older revision's controller, so that one spec can carry a plugin over a renaming.
    fn check_controllers(&mut self, specified: &RevisionStatus, desired: &Desired) -> Result<(), Verdict> {
        let Some(wanted) = &desired.plugin.spec.controllers else { return Ok(()) };
        let names = |record: &RevisionStatus| {
            record.controllers.iter().flatten().map(|own| own.name.clone()).collect::<Vec<_>>()
        };
        let older: Vec<_> =
            self.incumbent.record().iter().chain(&self.incumbent.previous).flat_map(names).collect();
        let own = names(specified);
        let checked = match wanted.iter().find(|name| !own.contains(name) && !older.contains(name)) {
            Some(unknown) => Err(FieldError::new(
                "spec.controllers",
                format!("the plugin has no controller named {unknown:?}; it has {own:?}"),
            )),
            None => specified.check_selection(Some(wanted)),
        };
        checked.inspect_err(|_| self.state = State::Loading).map_err(|why| Reason::InvalidPlugin.because(why))
    }

    fn load_specified(&mut self, desired: &Desired) -> Outcome<Loaded<E>> {
        let digest = self.known_digest(&desired.plugin.spec.source);
        let is_outdated =
            self.status.candidate.take_if(|candidate| !desired.specifies(&candidate.record)).is_some();
        if is_outdated
            || self.state.binding().is_none_or(|binding| !desired.specifies(&binding.program.record))
        {
            self.state = State::Loading;
        }
        let loaded = self.load(desired.request(digest)).inspect_err(|_| self.state = State::Loading)?;
        if let Progress::Ready(program) = &loaded {
            self.pinned = Some((program.record.source.clone(), program.record.digest.clone()));
        }
        // While a file is read again, the grant and trust still bind what was read before.
        if let (Progress::Pending(_), Some(binding)) = (&loaded, self.state.binding_mut()) {
            ready!(binding.poll(desired, &self.context));
        }
        Ok(loaded)
    }

    /// A tag is resolved once for each change of the reference, and not again after a restart or any other edit.
    fn known_digest(&mut self, source: &Source) -> Option<String> {
        let is_named = |known: &Source| source.oci.is_some() && known.is_same_place(source);
        self.pinned.take_if(|(pinned, _)| !is_named(pinned));
        if self.pinned.is_none() {
            let candidate = self.status.candidate.as_ref().map(|candidate| candidate.record.clone());
            let known =
                candidate.into_iter().chain(self.incumbent.record()).find(|known| is_named(&known.source));
            self.pinned = known.map(|known| (known.source, known.digest));
        }
        self.pinned.as_ref().map(|(_, digest)| digest.clone())
    }

    fn load(&mut self, request: LoadRequest) -> Outcome<Loaded<E>> {
        let environment = self.context.environment.clone();
        let input = (
            request.source.clone(),
            request.settings.clone(),
            request.settings_from.clone(),
            environment.stamp(&request),
            request.limits.clone(),
        );
        let percent = environment.percent_compiled(&request.plugin);
        match (self.loading.poll(input, || async move { environment.load(request).await }), percent) {
            (Some(loaded), _) => loaded.map(Progress::Ready),
            (None, Some(percent)) => loading(format!("compiling the plugin: {percent}%")),
            (None, None) => loading("loading the plugin"),
        }
    }

    /// Binds a program that is not the last good one, unless it is refused or was rolled back.
    fn start(
        &mut self,
        program: Loaded<E>,
        desired: &Desired,
    ) -> Outcome<(RevisionStatus, Arc<E::Revision>)> {
        let wanted = &program.record;
        self.incumbent.record().iter().try_for_each(|old| check_succession(old, wanted))?;
        self.status.candidate.take_if(|candidate| {
            candidate.record.revision != wanted.revision
                || candidate.rolled_back.as_ref().is_some_and(|back| back.generation != desired.generation())
        });
        if desired.annotation(ABORTED) == Some(&wanted.revision) {
            let message = format!(
                "revision {} was aborted. To try it again, remove the annotation {ABORTED} and change the spec",
                wanted.revision
            );
            let candidate = self.status.candidate.get_or_insert_with(|| Candidate::new(wanted.clone()));
            candidate.rolled_back.get_or_insert(RolledBack { generation: desired.generation(), message });
        }
        if let Some(back) =
            self.status.candidate.as_ref().and_then(|candidate| candidate.rolled_back.as_ref())
        {
            self.state = State::RolledBack;
            return Err(Reason::RolledBack.because(&back.message));
        }
        if self.state.binding().is_none_or(|binding| binding.id() != wanted.revision) {
            self.state = State::Starting(Binding::new(program.clone(), &self.context));
        }
        let binding = self.state.binding_mut().expect("the state has just been given one");
        binding.program = program;
        let revision = ready!(binding.poll(desired, &self.context));
        Ok(Progress::Ready((binding.record(), revision)))
    }

    /// Ready when the revision may take over.
    fn try_out(
        &mut self,
        record: RevisionStatus,
        revision: &Arc<E::Revision>,
        last_good: &Outcome,
        desired: &Desired,
    ) -> Outcome {
        ready!(self.await_reach(revision, last_good, desired));
        let (rollout, environment, id) =
            (&desired.plugin.spec.rollout, &self.context.environment, revision.id());
        let has_run =
            self.incumbent.record().iter().chain(&self.incumbent.previous).any(|known| known.revision == id);
        if has_run || (!rollout.preview && rollout.steps.is_empty()) {
            return Ok(Progress::Ready(()));
        }
        let candidate = self.status.candidate.get_or_insert_with(|| Candidate::new(record.clone()));
        candidate.record = record;
        revision.health()?;
        if is_loading(last_good) || !environment.is_leading() {
            return loading(format!("revision {id} is waiting for its rollout"));
        }

        if Preview::<E::Revision>::is_required(candidate, desired) {
            if !matches!(self.state, State::Previewing(..)) {
                self.state.enter(|binding| State::Previewing(binding, Preview::new(&self.context)));
            }
            let State::Previewing(_, preview) = &mut self.state else {
                unreachable!("it has just been entered")
            };
            return Ok(Progress::Pending(preview.poll(candidate, revision, desired, environment)));
        }
        if rollout.steps.is_empty() {
            return Ok(Progress::Ready(()));
        }
        let Some(active) = self.incumbent.revision() else { return self.skip_steps(id, last_good, desired) };
        if !matches!(&self.state, State::Canary(_, canary) if canary.compares(revision, active)) {
            self.state.enter(|binding| State::Canary(binding, Canary::resume(revision, active, candidate)));
        }
        let State::Canary(_, canary) = &mut self.state else { unreachable!("it has just been entered") };
        canary.hear(&self.others, candidate);
        steps::advance(canary, candidate, desired, environment.now())
            .inspect_err(|_| self.state = State::RolledBack)
    }

    /// Under a selector each revision finds a tenant's new roles by itself, so a canary gets the time for another look.
    fn await_reach(&mut self, revision: &E::Revision, last_good: &Outcome, desired: &Desired) -> Outcome {
        let (checked, now) = (self.check_reach(revision, last_good), self.context.environment.now());
        self.short_since = checked.is_err().then(|| self.short_since.unwrap_or(now));
        let is_recent =
            |since| now.duration_since(since).unsigned_abs() < 2 * pause(revision.withheld().0.len());
        match checked {
            Err(short)
                if matches!(self.state, State::Canary(..))
                    && desired.plugin.spec.permissions.namespace_selector.is_some()
                    && self.short_since.is_some_and(is_recent) =>
            {
                loading(short.message)
            }
            checked => checked,
        }
    }

    /// An update must not take a namespace out of service.
    fn check_reach(&self, revision: &E::Revision, last_good: &Outcome) -> Outcome {
        let withheld = revision.withheld();
        let mut unreadable = withheld.unreadable();
        let serves = |active: &E::Revision, name| active.served().is_none_or(|served| served.contains(name));
        match self.incumbent.revision() {
            Some(active) if unreadable.any(|name| serves(active, name)) => Err(Reason::PermissionsMissing
                .because(format!("revision {} has to wait, since it is {withheld}", revision.id()))),
            None if is_loading(last_good) && unreadable.next().is_some() => {
                loading("waiting for the last good revision")
            }
            _ => Ok(Progress::Ready(())),
        }
    }

    /// With nothing running there can be no canary. But trouble that may pass must not let a revision past its steps.
    fn skip_steps(&mut self, id: &str, last_good: &Outcome, desired: &Desired) -> Outcome {
        let was_rolled_back = self.status.rolled_back.iter().any(|failed| failed == id);
        if !was_rolled_back && self.incumbent.is_out(desired, &self.context) {
            return Ok(Progress::Ready(()));
        }
        let (reason, why) = match last_good {
            Err(stopped) => (stopped.reason, stopped.message.as_str()),
            Ok(_) => (Reason::RolledBack, "there is none"),
        };
        Err(reason.because(format!(
            "revision {id} cannot be tried without the last good one (to go ahead at once, remove spec.rollout.steps): {why}"
        )))
    }
}

fn check_succession(old: &RevisionStatus, new: &RevisionStatus) -> Result<(), Verdict> {
    // Named controllers may come and go.
    let has_names = old.controllers.is_some() || new.controllers.is_some();
    if (has_names || old.primary().same_objects(&new.primary())) && old.role == new.role {
        return Ok(());
    }
    let [old, new] = [old, new].map(|record| format!("{:?} of {}", record.role, record.primary()));
    Err(Reason::InvalidPlugin.because(format!("an update cannot change a plugin's kind or role, here from {old} to {new}: install it under another name")))
}

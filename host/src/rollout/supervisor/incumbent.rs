//! A plugin's last good revision: the one that runs, unless the current grant or trust rules it out.

use std::sync::Arc;

use crate::{
    loader::Stamp,
    model::{
        manifest::Role,
        plugin::Limits,
        revision::RevisionStatus,
        source::Source,
        status::{PluginStatus, Reason},
    },
    rollout::{
        Desired,
        binding::{Binding, claims::Claim},
        context::{SupervisorContext, Task},
        environment::{Environment, Loaded},
        progress::{Outcome, Progress, is_loading, loading, ready},
    },
};

pub struct Incumbent<E: Environment> {
    pub binding: Option<Binding<E>>,
    pub previous: Option<RevisionStatus>,
    inherited: Option<Inherited<E>>,
    reservations: Vec<Arc<Claim>>,
}

/// What status says is the last good revision, until that is the `binding`. It was made so by an earlier run of
/// the host, or by the leader.
struct Inherited<E: Environment> {
    record: RevisionStatus,
    loading: Task<(Source, Stamp, Limits), Loaded<E>>,
    binding: Option<Binding<E>>,
}

impl<E: Environment> Incumbent<E> {
    pub fn new(status: &PluginStatus, desired: &Desired, context: &SupervisorContext<E>) -> Self {
        let spec = &desired.plugin.spec;
        let held = status.active.as_ref().filter(|active| active.role == Role::Controller && !spec.shadow);
        let kinds = held.into_iter().flat_map(|active| active.kinds(spec.controllers.as_deref()));
        let reservations =
            kinds.map(|kind| context.claims.reserve(desired.plugin.name(), kind, spec.share_kind)).collect();
        let mut incumbent = Self { binding: None, previous: None, inherited: None, reservations };
        incumbent.inherit(status, context);
        incumbent
    }

    /// Makes whatever `status` records the last good revision.
    pub fn inherit(&mut self, status: &PluginStatus, context: &SupervisorContext<E>) {
        let recorded = status.active.as_ref().or(status.previous.as_ref());
        let missing =
            recorded.filter(|record| self.binding.as_ref().is_none_or(|own| own.id() != record.revision));
        let under_way = self.inherited.take();
        self.inherited = missing.cloned().map(|record| match under_way {
            Some(same) if same.record.revision == record.revision => Inherited { record, ..same },
            _ => Inherited { record, loading: Task::new(&context.notify), binding: None },
        });
        self.previous = status.previous.clone().filter(|_| status.active.is_some());
    }

    pub fn record(&self) -> Option<RevisionStatus> {
        let inherited = self.inherited.as_ref().map(|inherited| inherited.record.clone());
        inherited.or_else(|| self.binding.as_ref().map(Binding::record))
    }

    pub fn revision(&self) -> Option<&Arc<E::Revision>> {
        self.binding.as_ref()?.revision()
    }

    /// Whether there is no revision that a candidate could be rolled back to, now or once some trouble has passed.
    pub fn is_out(&mut self, desired: &Desired, context: &SupervisorContext<E>) -> bool {
        // Asked anew, since a policy may have changed between its turn in this round and the candidate's.
        let outcome = self.poll(desired, context);
        match &self.binding {
            _ if self.inherited.is_some() => {
                outcome.is_err_and(|verdict| verdict.reason == Reason::Untrusted)
            }
            Some(binding) => binding.is_ruled_out(desired, &context.environment),
            None => true,
        }
    }

    /// Ready if the last good revision runs, or there is none.
    pub fn poll(&mut self, desired: &Desired, context: &SupervisorContext<E>) -> Outcome {
        let own = self.binding.as_mut().map(|binding| binding.poll(desired, context));
        let outcome = self.restore(desired, context).or(own);
        if !outcome.as_ref().is_some_and(is_loading) {
            self.reservations.clear();
        }
        if let Some(outcome) = outcome {
            ready!(outcome);
        }
        Ok(Progress::Ready(()))
    }

    fn restore(
        &mut self,
        desired: &Desired,
        context: &SupervisorContext<E>,
    ) -> Option<Outcome<Arc<E::Revision>>> {
        let runs = self.revision().is_some();
        let Inherited { record, loading: task, binding } = self.inherited.as_mut()?;
        let (environment, request) = (context.environment.clone(), desired.request_for(record));
        let input = (request.source.clone(), environment.stamp(&request), request.limits.clone());
        let program = match task.poll(input, || async move { environment.load(request).await }) {
            None => return Some(loading(format!("loading revision {}", record.revision))),
            Some(Err(verdict)) => return Some(Err(verdict)),
            Some(Ok(program)) => program,
        };
        let outcome = binding.get_or_insert_with(|| Binding::new(program, context)).poll(desired, context);
        // What runs now goes on until its successor is ready.
        if matches!(outcome, Ok(Progress::Ready(_))) || !runs {
            self.binding = self.inherited.take()?.binding;
        }
        Some(outcome)
    }

    pub fn replace(&mut self, successor: Binding<E>) {
        self.previous = self.record().filter(|old| old.revision != successor.id()).or(self.previous.take());
        (self.binding, self.inherited, self.reservations) = (Some(successor), None, Vec::new());
    }

    pub fn stop(&mut self) {
        self.reservations.clear();
        self.inherited.iter_mut().for_each(|inherited| inherited.binding = None);
        self.binding.iter_mut().for_each(Binding::stop);
    }
}

//! One pass over one key.

use std::{
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use tracing::{Instrument, field::Empty};

use super::{
    Pass, PassHooks,
    cause::Cause,
    history::Report,
    mapper::Mapper,
    queue::{End, Job},
    shadow::{self, Drift},
};
use crate::{
    capability::{CallState, Purpose},
    cluster::{Permit, events::Subject},
    model::Key,
    sandbox::{Outcome, Seam},
    seam::{Live, Preview, PreviewRun},
};

/// A log target of its own, for a command that tells of passes in its own way.
const OUTCOMES: &str = "pintle::controller::pass::outcomes";

/// The key stays taken until every write of the pass is over, even if the pass was cut short.
pub async fn run(mapper: &Mapper, hooks: &PassHooks, job: Job<Cause>, permit: &Permit) {
    match &mapper.revision.shadow {
        _ if mapper.reconciler().is_paused(&job.key) => skip(mapper, &job.key),
        Some(run) => Box::pin(dry_run(mapper, run, job, permit)).await,
        None => live(mapper, hooks, job, permit).await,
    }
}

fn skip(mapper: &Mapper, key: &Key) {
    let (own, revision) = (mapper.reconciler(), &mapper.revision);
    revision.tally.lock().pause(own.selected.target(key));
    revision.capabilities.lookup.finish_pass(key, own.primary().peek(key).as_deref(), None);
    tracing::debug!(plugin = revision.terms.grant.plugin, controller = own.selected.label(), %key, "object is paused");
    mapper.work.finish(key, End::Paused, |_| false);
}

async fn live(mapper: &Mapper, hooks: &PassHooks, job: Job<Cause>, permit: &Permit) {
    let (reconciler, revision) = (mapper.reconciler(), &mapper.revision);
    let (key, started) = (&job.key, Instant::now());
    let (plugin, controller) = (revision.terms.grant.plugin.as_str(), reconciler.selected.label());
    let mut live = Live::new(&revision.capabilities, key, Purpose::Pass(reconciler.position));
    live.state.context.fence = permit.fence.clone();
    let live = Arc::new(live);
    let span = tracing::trace_span!("pass", plugin, controller, %key, revision = revision.id, woken_by = %job.wake, otel.status_description = Empty);
    let tape = hooks.archive.as_ref().map(|archive| archive.tape(live.clone(), &revision.record));
    let seam: Arc<dyn Seam> = match &tape {
        Some(tape) => tape.clone(),
        None => live.clone(),
    };
    let outcome = permit.run(pin!(reconciler.reconcile(seam, key)).instrument(span.clone())).await.flatten();
    let error = outcome.as_ref().and_then(Outcome::error).map(|error| live.state.settings.mask.text(error));
    let writes = live.state.finish(error.is_none()).await;
    span.record("otel.status_description", error.as_deref());
    drop(span);
    let end = outcome.as_ref().map_or(End::Done, end_of);
    match outcome {
        Some(outcome) => {
            let (wake, writes, took) = (&job.wake, &writes, started.elapsed());
            let backtrace = live.backtrace.get().map_or(&[][..], Vec::as_slice);
            // Not masked yet: a setting that is hidden inside a Secret's value would uncover the rest of that.
            let pass = Pass { reconciler, key, wake, outcome: &outcome, backtrace, writes, took };
            remember(mapper, &pass, &live.state, end, error.is_some().then_some(None));
            let outcome = &outcome.clone().map_error(|_| error.unwrap_or_default());
            let pass = Pass { outcome, ..pass };
            report(&pass, job.waited);
            hooks.listener.iter().for_each(|listener| listener(&pass));
            hooks.archive.iter().zip(&tape).for_each(|(archive, tape)| archive.keep(tape, &pass));
        }
        None => disown(mapper, key),
    }
    if !writes.is_empty() {
        Box::pin(mapper.settle()).await;
    }
    let journal = &live.state.cluster.journal;
    if reconciler.selected.ignores_own_writes {
        mapper.work.ignore(key, |cause| journal.alone_caused(cause.id, cause.old_version));
    }
    if let Some(cause) = mapper.work.finish(key, end, |cause| journal.caused(cause.id)) {
        let fields = cause.fields.as_deref().unwrap_or_default();
        tracing::warn!(plugin, controller, %key, %cause, fields, "each pass wakes itself with its own write; slowing it down");
    }
}

async fn dry_run(mapper: &Mapper, run: &Arc<PreviewRun>, job: Job<Cause>, permit: &Permit) {
    let (reconciler, key, started) = (mapper.reconciler(), &job.key, Instant::now());
    let seam = Arc::new(Preview::new(run, reconciler.position, key).behind(&permit.fence));
    let Some(outcome) = permit.run(reconciler.reconcile(seam.clone(), key)).await.flatten() else {
        seam.state().finish(true).await;
        disown(mapper, key);
        mapper.work.finish(key, End::Done, |_| false);
        return;
    };
    let result = seam.finish(reconciler.selected, &outcome).await;
    let outcome = match &result.error {
        Some(masked) => outcome.map_error(|_| masked.clone()),
        None if result.incomplete => Outcome::Done,
        None => outcome,
    };
    let (now, version) = (Instant::now(), reconciler.primary().peek(key).map(|object| object.version));
    let drift = (!result.effects.is_empty()).then(|| {
        let fingerprint = shadow::fingerprint(&mapper.revision.id, version, &result.effects);
        Drift::after(mapper.history.drift(key), fingerprint, job.wake.cause().is_some(), now)
    });
    let end = drift.map_or(end_of(&outcome), |drift| End::RequeueAfter(drift.next_look(now)));
    let writes: Vec<_> = result.effects.iter().map(shadow::describe).collect();
    let pass = Pass {
        reconciler,
        key,
        wake: &job.wake,
        outcome: &outcome,
        backtrace: &[],
        writes: &writes,
        took: now - started,
    };
    let is_troubled = drift.is_some() || result.incomplete || result.error.is_some();
    remember(mapper, &pass, seam.state(), end, is_troubled.then_some(drift));
    report(&pass, job.waited);
    mapper.work.finish(key, end, |_| false);
}

fn end_of(outcome: &Outcome) -> End {
    match outcome {
        Outcome::Done => End::Done,
        Outcome::RequeueAfter(delay) => End::RequeueAfter(*delay),
        Outcome::Requeue | Outcome::Failed(_) | Outcome::Crashed(_) => End::Failed,
        Outcome::Terminal(_) => End::Terminal,
    }
}

/// For a key that is not this controller's.
fn disown(mapper: &Mapper, key: &Key) {
    mapper.revision.tally.lock().count(mapper.reconciler().selected.target(key), false, false, 0);
    mapper.history.forget(key);
}

/// Counts the pass, keeps its record, and puts an Event on an object that fails. `trouble` has a shadow's drift, if any.
fn remember(mapper: &Mapper, pass: &Pass, state: &CallState, end: End, trouble: Option<Option<Drift>>) {
    let Pass { reconciler: own, key, outcome, writes, .. } = *pass;
    own.revision.tally.lock().count(own.selected.target(key), true, outcome.error().is_some(), writes.len());
    let report = trouble.map(|drift| {
        let calls = state.trail.calls();
        let mask = state.public_mask(
            &[outcome.error().unwrap_or_default(), &calls.join("\n"), &writes.join("\n")].join("\n"),
        );
        let masked = |lines: &[String]| lines.iter().map(|line| mask.text(line)).collect();
        let error = outcome.error().map(|error| mask.text(error));
        Report { error, drift, calls: masked(&calls), wrote: masked(writes) }
    });
    let error = report.as_ref().and_then(|report| report.error.clone());
    let is_news = mapper.history.add(pass, state.trail.reads(), report);
    // After the record is there, so that a deletion cannot come in between and leave it behind.
    match (own.primary().peek(key), error) {
        (None, _) if matches!(end, End::Done | End::Terminal) => mapper.history.forget(key),
        // A pass that a change of the grant cut short says nothing of its object.
        (Some(object), Some(error)) if is_news && !own.revision.revoked.is_cancelled() => {
            let subject = Subject::of(&own.selected.kind, &object);
            let (events, context) = (&own.revision.capabilities.events, &state.context);
            events.warn(&context.terms, &context.fence, &subject, "ReconcileFailed", &error);
        }
        _ => {}
    }
}

fn report(pass: &Pass, waited: Duration) {
    let Pass { reconciler, key, wake: woken_by, outcome, backtrace, writes: wrote, took } = *pass;
    let (revision, controller) = (reconciler.revision, reconciler.selected.label());
    let (stats, plugin) = (&revision.terms.stats, revision.terms.grant.plugin.as_str());
    stats.passes.inc();
    stats.errors.inc_by(outcome.error().is_some().into());
    stats.traps.inc_by(matches!(outcome, Outcome::Crashed(_)).into());
    stats.pass_seconds.observe(took.as_secs_f64());
    stats.queue_wait_seconds.observe(waited.as_secs_f64());
    let (revision, micros, writes) = (revision.id.as_str(), took.as_micros() as u64, wrote.len());
    if let Some(error) = outcome.error() {
        let terminal = matches!(outcome, Outcome::Terminal(_));
        let backtrace = (!backtrace.is_empty()).then(|| backtrace.join("\n"));
        tracing::warn!(target: OUTCOMES, plugin, controller, %key, revision, %woken_by, writes, micros, terminal, error, backtrace, "pass failed");
        return;
    }
    let requeue_after_ms =
        if let Outcome::RequeueAfter(delay) = outcome { Some(delay.as_millis() as u64) } else { None };
    tracing::debug!(target: OUTCOMES, plugin, controller, %key, revision, %woken_by, writes, wrote = wrote.join(", "), micros, requeue_after_ms, "pass done");
}

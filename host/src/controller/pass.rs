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
    mapper::Mapper,
    queue::{End, Job},
};
use crate::{
    capability::Purpose,
    sandbox::{Outcome, Seam},
    seam::Live,
};

/// A log target of its own, for a command that tells of passes in its own way.
const OUTCOMES: &str = "pintle::controller::pass::outcomes";

/// The key stays taken until every write of the pass is over, even if the pass was cut short.
pub async fn run(mapper: &Mapper, hooks: &PassHooks, job: Job<Cause>) {
    let (reconciler, revision) = (mapper.reconciler(), &mapper.revision);
    let (key, started) = (&job.key, Instant::now());
    let (plugin, controller) = (revision.terms.grant.plugin.as_str(), reconciler.selected.label());
    let live = Arc::new(Live::new(&revision.capabilities, key, Purpose::Pass(reconciler.position)));
    let span = tracing::trace_span!("pass", plugin, controller, %key, revision = revision.id, woken_by = %job.wake, otel.status_description = Empty);
    let tape = hooks.archive.as_ref().map(|archive| archive.tape(live.clone(), &revision.record));
    let seam = tape.clone().map_or_else(|| live.clone() as Arc<dyn Seam>, |tape| tape);
    let outcome = pin!(reconciler.reconcile(seam, key)).instrument(span.clone()).await;
    let outcome = outcome.map(|outcome| outcome.map_error(|error| live.state.settings.mask.text(error)));
    let error = outcome.as_ref().and_then(Outcome::error);
    let writes = live.state.finish(error.is_none()).await;
    span.record("otel.status_description", error);
    drop(span);
    revision.tally.lock().count(
        reconciler.selected.target(key),
        outcome.is_some(),
        error.is_some(),
        writes.len(),
    );
    if let Some(outcome) = &outcome {
        let pass =
            Pass { reconciler, key, wake: &job.wake, outcome, writes: &writes, took: started.elapsed() };
        report(&pass, job.waited);
        hooks.listener.iter().for_each(|listener| listener(&pass));
        hooks.archive.iter().zip(&tape).for_each(|(archive, tape)| archive.keep(tape, &pass));
    }
    if !writes.is_empty() {
        Box::pin(mapper.settle()).await;
    }
    let end = match outcome {
        None | Some(Outcome::Done) => End::Done,
        Some(Outcome::RequeueAfter(delay)) => End::RequeueAfter(delay),
        Some(Outcome::Failed(_) | Outcome::Crashed(_)) => End::Failed,
        Some(Outcome::Terminal(_)) => End::Terminal,
    };
    if let Some(cause) = mapper.work.finish(key, end, |cause| live.state.cluster.journal.caused(cause.id)) {
        let fields = cause.fields.as_deref().unwrap_or_default();
        tracing::warn!(plugin, controller, %key, %cause, fields, "each pass wakes itself with its own write; slowing it down");
    }
}

fn report(pass: &Pass, waited: Duration) {
    let Pass { reconciler, key, wake: woken_by, outcome, writes: wrote, took } = *pass;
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
        tracing::warn!(target: OUTCOMES, plugin, controller, %key, revision, %woken_by, writes, micros, terminal, error, "pass failed");
        return;
    }
    let requeue_after_ms =
        if let Outcome::RequeueAfter(delay) = outcome { Some(delay.as_millis() as u64) } else { None };
    tracing::debug!(target: OUTCOMES, plugin, controller, %key, revision, %woken_by, writes, wrote = wrote.join(", "), micros, requeue_after_ms, "pass done");
}

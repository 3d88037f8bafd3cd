//! Runs a pass for each of some keys without changing anything, and sums up what they would do.

use std::{collections::BTreeMap, sync::Arc};

use futures::{Stream, StreamExt, stream};
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;

use super::{
    Reconciler, Revision,
    backlog::{self, Code, Task},
};
use crate::{
    model::{
        Key,
        rollout::{EffectCount, HttpPattern, PreviewSummary},
    },
    seam::{Preview, PreviewResult, PreviewRun, effects::Verb},
    util::text::shorten,
};

const EFFECTS_KEPT: usize = 20;
const MOST_DISTINCT_EFFECTS: usize = 10_000;

/// The keys that a start would give a pass, in order, each with its controller's position.
pub async fn keys(revision: &Revision) -> Vec<(usize, Key)> {
    let mut all = Vec::new();
    for own in revision.reconcilers() {
        let mut keys = if own.selected.has_computed_filter { accepted(own).await } else { own.own_keys() };
        keys.extend(own.named_keys());
        keys.retain(|key| !own.is_paused(key));
        keys.sort_unstable();
        keys.dedup();
        all.extend(keys.into_iter().map(|key| (own.position, key)));
    }
    all
}

/// As for real, an object on which the filter fails has its pass, unless the filter is strict.
async fn accepted(own: Reconciler<'_>) -> Vec<Key> {
    let (mut waiting, mut keys) =
        (own.replay(0).map(|change| Task::new(change, Code::Filter, true)).collect(), Vec::new());
    while let tasks = backlog::batch(&mut waiting, true)
        && !tasks.is_empty()
    {
        let changes: Vec<_> = tasks.iter().map(|task| (&task.change, true)).collect();
        let mut together = own.filter(&changes).await.unwrap_or_default().into_iter();
        for change in &changes {
            // After a trap, only a call for each tells which object caused it.
            let verdict = match together.next() {
                None if changes.len() > 1 => own.filter(&[*change]).await.unwrap_or_default().pop(),
                verdict => verdict,
            };
            let is_accepted = verdict.and_then(Result::ok).unwrap_or(!own.selected.has_strict_filter);
            keys.extend(is_accepted.then(|| change.0.latest().key.clone()));
        }
    }
    keys
}

/// In the order of `keys`. The passes run on `runtime`, and end if the stream is dropped.
pub fn run(
    revision: Arc<Revision>,
    keys: Vec<(usize, Key)>,
    allowed_http: &[HttpPattern],
    runtime: Handle,
) -> impl Stream<Item = PreviewResult> + use<> {
    let run = PreviewRun::new(&revision.capabilities, allowed_http);
    let concurrency = revision.terms.limits.concurrency() as usize;
    let start = move |(position, key): (usize, Key)| {
        let blank = PreviewResult::new(revision.reconciler(position).selected, &key);
        let (revision, seam) = (revision.clone(), Arc::new(Preview::new(&run, position, &key)));
        let pass = AbortOnDropHandle::new(runtime.spawn(async move {
            let own = revision.reconciler(position);
            let outcome = own.reconcile(seam.clone(), &key).await?;
            Some(seam.finish(own.selected, &outcome).await)
        }));
        async move {
            pass.await.unwrap_or_else(|error| Some(PreviewResult { error: Some(error.to_string()), ..blank }))
        }
    };
    stream::iter(keys).map(start).buffered(concurrency).filter_map(std::future::ready)
}

#[derive(Default)]
pub struct Totals {
    summary: PreviewSummary,
    effects: BTreeMap<(Verb, String, String), u32>,
}

impl Totals {
    pub fn add(&mut self, pass: &PreviewResult) {
        let summary = &mut self.summary;
        summary.passes += 1;
        summary.errors += u32::from(pass.error.is_some());
        summary.incomplete += u32::from(pass.incomplete);
        for effect in &pass.effects {
            let (count, paths) = match effect.action {
                Verb::Create => (&mut summary.creates, vec![String::new()]),
                Verb::Change => (
                    &mut summary.changes,
                    effect.fields.iter().map(|field| shorten(&field.path, 200)).collect(),
                ),
                Verb::Delete => (&mut summary.deletes, vec![String::new()]),
            };
            *count += 1;
            for what in paths.into_iter().map(|path| (effect.action, effect.kind.kind.clone(), path)) {
                if self.effects.len() < MOST_DISTINCT_EFFECTS || self.effects.contains_key(&what) {
                    *self.effects.entry(what).or_default() += 1;
                }
            }
        }
    }

    pub fn summary(self) -> PreviewSummary {
        let mut effects: Vec<_> = self.effects.into_iter().collect();
        // Deletions are never crowded out.
        effects.sort_by_key(|((action, ..), count)| std::cmp::Reverse((*action == Verb::Delete, *count)));
        let counted = |((action, kind, path), count): ((Verb, _, _), _)| EffectCount {
            action: action.as_str().into(),
            kind,
            path,
            count,
        };
        PreviewSummary {
            effects: effects.into_iter().take(EFFECTS_KEPT).map(counted).collect(),
            ..self.summary
        }
    }
}

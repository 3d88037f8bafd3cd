//! Sums up a plugin's histories for its status and metrics. An object that two controllers share counts once.

use std::collections::{BTreeMap, HashSet};

use super::{dispatch::Dispatcher, queue::Position};
use crate::{
    cluster::hash,
    model::{
        Key, Kind,
        explanation::Comparison,
        findings::{DISAGREEING_NAMED, FAILING_NAMED, Failing, Findings, ObjectName, ShadowStatus},
    },
};

/// Also forgets the troubles that no pass will ever clear.
pub fn of(dispatcher: &Dispatcher) -> Findings {
    let (routes, lanes) = (dispatcher.routes.read().clone(), dispatcher.lanes());
    let is_shadow = routes.active.as_ref().is_some_and(|active| active.revision.shadow.is_some());
    // With whether it fails, and its worst comparison.
    let (mut troubled, mut visited) =
        (BTreeMap::<(&str, &str, Key), (bool, Comparison)>::new(), HashSet::new());
    for lane in lanes.iter() {
        let Kind { kind, .. } = &lane.kind;
        let id = |key: u64| (hash((kind, lane.kind.group())), key);
        if is_shadow {
            visited.extend(lane.history.visited().into_iter().map(id));
        }
        for (key, fails, comparison) in lane.history.troubles() {
            let own = routes
                .of(&key)
                .and_then(|wiring| wiring.mapper_for(&lane.work))
                .map(|mapper| mapper.reconciler());
            let is_awaited = || !matches!(lane.work.position(&key), None | Some(Position::Held));
            match own {
                Some(own) if own.is_paused(&key) => _ = visited.remove(&id(hash(&key))),
                Some(own) if own.owns(&key) || is_awaited() => {
                    let worst = troubled.entry((kind, lane.kind.group(), key)).or_insert((fails, comparison));
                    *worst = (worst.0 || fails, worst.1.max(comparison));
                }
                _ => lane.history.forget(&key),
            }
        }
    }
    let select = |wanted: &dyn Fn(bool, Comparison) -> bool, most| {
        let found = troubled.iter().filter(|(_, (fails, comparison))| wanted(*fails, *comparison));
        let name = |(kind, _, key): &(&str, &str, Key)| ObjectName {
            kind: (*kind).into(),
            namespace: key.namespace().into(),
            name: key.name().into(),
        };
        (found.clone().count() as u32, found.take(most).map(|(object, _)| name(object)).collect::<Vec<_>>())
    };
    let (count, objects) = select(&|fails, _| fails, FAILING_NAMED);
    let shadow = is_shadow.then(|| {
        let count = |wanted| select(&|_, comparison| comparison == wanted, DISAGREEING_NAMED);
        let (disagreeing, objects) = count(Comparison::Disagrees);
        ShadowStatus {
            agreeing: visited.len().saturating_sub(troubled.len()) as u32,
            disagreeing,
            unsettled: count(Comparison::Unsettled).0,
            incomplete: count(Comparison::Incomplete).0,
            objects,
        }
    });
    Findings { failing: (count > 0).then_some(Failing { count, objects }), shadow }
}

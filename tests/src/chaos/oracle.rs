//! What must hold after every change that etcd stores, and what must hold once faults and edits have stopped.

use std::collections::{BTreeMap, HashMap};

use crate::Value;
use crate::installation::percentile;

use super::{
    etcd::Change,
    stored::{FINALIZER, Stored},
    workload::OTHER_FINALIZER,
};

/// No run is as long, so a canary may not get past a step with this hold.
pub const ENDLESS_HOLD: &str = "24h";

/// The starts of the keys in etcd that concern the run.
const FOLLOWED: [&str; 4] = [
    "/registry/chaos.test.pintle.dev/",
    "/registry/configmaps/chaos-",
    "/registry/secrets/chaos-",
    "/registry/pintle.dev/plugins/",
];

#[derive(Default)]
pub struct Oracle {
    /// Of the last change.
    pub revision: u64,
    pub violations: Vec<String>,
    /// How many objects were created, changed and removed.
    pub totals: [usize; 3],
    /// By their keys in etcd.
    objects: BTreeMap<String, Stored>,
    /// The percentage of keys that the revision with each stamp may take. It follows the spec, not what status claims.
    shares: HashMap<String, u32>,
}

macro_rules! require {
    ($holds:expr, $($otherwise:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($otherwise)+));
        }
    };
}

impl Oracle {
    pub fn observe(&mut self, Change { revision, key, value }: Change) {
        self.revision = revision;
        if !FOLLOWED.iter().any(|start| key.starts_with(start)) {
            return;
        }
        let old = self.objects.remove(&key);
        let new: Option<Stored> =
            value.map(|json| serde_json::from_slice(&json).expect("parse a stored object"));
        self.totals[usize::from(old.is_some()) + usize::from(new.is_none())] += 1;
        if let Err(violation) = self.check(old.as_ref(), new.as_ref()) {
            self.violations
                .push(format!("{key}, at revision {revision}: {violation}\n  was {old:?}\n  is {new:?}"));
        }
        self.objects.extend(new.map(|new| (key, new)));
    }

    /// `self.objects` holds all but the object that is changing.
    fn check(&mut self, old: Option<&Stored>, new: Option<&Stored>) -> Result<(), String> {
        let object = new.or(old).ok_or("an unknown object was removed")?;
        match (object.kind.as_str(), old, new) {
            ("Order", Some(old), _) => {
                self.check_finalizers(old, new)?;
                new.map_or(Ok(()), |new| self.check_edit(old, new))
            }
            ("ConfigMap" | "Secret", None, Some(child)) => self.check_new_child(child),
            ("Supplier", _, None) => {
                let is_in_use =
                    self.all("Order").any(|order| order.metadata.namespace == object.metadata.namespace);
                require!(!is_in_use, "the guard let go of a Supplier that is in use");
                Ok(())
            }
            ("Plugin", _, Some(new)) if old.is_none_or(|old| old.spec != new.spec) => {
                self.shares.insert(stamp(&new.spec).into(), allowed_share(&new.spec));
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn check_finalizers(&self, old: &Stored, new: Option<&Stored>) -> Result<(), String> {
        if old.has_finalizer(FINALIZER) && !new.is_some_and(|new| new.has_finalizer(FINALIZER)) {
            require!(old.is_terminating(), "the finalizer was dropped from an Order that was not deleted");
            require!(self.children(&old.metadata.uid).next().is_none(), "a child was left behind");
        }
        let is_kept = new.is_some_and(|new| new.has_finalizer(OTHER_FINALIZER));
        require!(is_kept || !old.is_held_by_other(), "another writer's finalizer was dropped");
        Ok(())
    }

    fn check_edit(&self, old: &Stored, new: &Stored) -> Result<(), String> {
        let now = new.counters();
        for (place, before) in old.counters() {
            require!(now.get(&place) >= Some(&before), "{place} was lost or went back");
        }
        if let Some(stamp) = new.status["stamp"].as_str().filter(|stamp| old.status["stamp"] != *stamp) {
            let share = self.shares.get(stamp).copied().unwrap_or(0);
            require!(percentile(&new.key()) < share, "revision {stamp} took a key outside its {share}%");
        }
        Ok(())
    }

    fn check_new_child(&self, child: &Stored) -> Result<(), String> {
        let uid = child.owner().ok_or("a child has no owner")?;
        let is_covered =
            self.all("Order").any(|order| order.metadata.uid == uid && order.has_finalizer(FINALIZER));
        require!(is_covered, "a child was made with no finalizer to clean it up");
        require!(self.children(uid).all(|other| other.kind != child.kind), "a child was made twice");
        Ok(())
    }

    /// `Ok` if nothing is left for the host to do. From then on, a revision that no longer runs may take no key.
    pub fn converge(&mut self) -> Result<(), String> {
        let reason = self.reason().ok_or("the Plugin's status is not for its spec")?;
        let Stored { spec, status, .. } = self.plugin().ok_or("there is no Plugin")?;
        let (wanted, active) = (stamp(spec).to_owned(), stamp(&status["active"]).to_owned());
        let share = match reason {
            "Running" if active == wanted => 100,
            "RollingOut" => allowed_share(spec),
            "RolledBack" => 0,
            _ => return Err(format!("the Plugin is {reason}: {status}")),
        };
        for order in self.all("Order") {
            let stamp = if percentile(&order.key()) < share { &wanted } else { &active };
            self.check_fulfilled(order, stamp)
                .map_err(|lack| format!("{} {lack}: {order:?}", order.key()))?;
        }
        self.shares.retain(|stamp, _| *stamp == active || (*stamp == wanted && share > 0));
        Ok(())
    }

    fn check_fulfilled(&self, order: &Stored, stamp: &str) -> Result<(), String> {
        if order.is_terminating() {
            require!(!order.has_finalizer(FINALIZER), "has not been cleaned up");
            return Ok(());
        }
        let (edit, counters) = (order.spec["edit"].as_u64(), order.counters());
        for place in ["status.edit", r#"condition "Ready""#, r#"handler "plugin""#] {
            require!(counters.get(place).copied() == edit, "lacks its last edit in {place}");
        }
        require!(order.status["stamp"] == stamp, "has had no pass by revision {stamp}");
        for kind in ["Secret", "ConfigMap"] {
            let child = self.children(&order.metadata.uid).find(|child| child.kind == kind);
            let child = child.ok_or_else(|| format!("has no {kind}"))?;
            require!(child.copied_edit() == edit, "lacks its last edit in its {kind}");
            require!(
                kind == "Secret" || order.status["child"] == child.metadata.name,
                "names another {kind}"
            );
        }
        Ok(())
    }

    /// That of the Plugin's `Ready` condition, if its status is for its spec and any canary has had its first step.
    pub fn reason(&self) -> Option<&str> {
        let Stored { metadata, status, .. } = self.plugin()?;
        let ready = status["conditions"].as_array()?.iter().find(|condition| condition["type"] == "Ready")?;
        let has_begun = ready["reason"] != "RollingOut" || status["candidate"]["step"].is_u64();
        ready["reason"].as_str().filter(|_| has_begun && status["observedGeneration"] == metadata.generation)
    }

    pub fn plugin(&self) -> Option<&Stored> {
        self.all("Plugin").next()
    }

    /// Any object but the Plugin.
    pub fn leftover(&self) -> Option<&Stored> {
        self.objects.values().find(|object| object.kind != "Plugin")
    }

    fn all(&self, kind: &'static str) -> impl Iterator<Item = &Stored> {
        self.objects.values().filter(move |object| object.kind == kind)
    }

    fn children(&self, uid: &str) -> impl Iterator<Item = &Stored> {
        self.objects.values().filter(move |object| object.owner() == Some(uid))
    }
}

/// Of a Plugin's spec, or of a revision in its status.
fn stamp(revision: &Value) -> &str {
    revision["settings"]["stamp"].as_str().unwrap_or("(none)")
}

fn allowed_share(spec: &Value) -> u32 {
    let mut steps = spec["rollout"]["steps"].as_array().into_iter().flatten();
    let held = steps.find(|step| step["hold"] == ENDLESS_HOLD);
    held.map_or(100, |step| serde_json::from_value(step["percent"].clone()).expect("a step has a percent"))
}

//! The difference between two views of an object, as the requests that a save makes of it.

use std::collections::BTreeSet;

use super::{
    compare::same,
    document::{Json, Nulls, side_by_side},
    write::{canonical, list, object},
};

/// In this order, so that a finalizer is stored before what it protects, and outlasts the last status.
#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    AddFinalizers,
    Body,
    Status,
    RemoveFinalizers,
}

/// No two steps change the same field, so each is made on the object as it was read.
pub struct Step {
    pub phase: Phase,
    pub subresource: &'static str,
    /// Of the object. No others can change, so no others are read.
    pub members: BTreeSet<String>,
    pub before: String,
    pub after: String,
}

pub struct Edit {
    pub uid: String,
    pub version: String,
    pub nulls: Nulls,
    pub steps: Vec<Step>,
    pub changes_owners: bool,
}

type Member<'d> = (&'d str, [Json<'d>; 2]);

impl Edit {
    /// Both views have the `uid` and `resourceVersion` that were read. `has_status` is whether status is a subresource.
    pub fn between(has_status: bool, before: Json, after: Json, nulls: Nulls) -> Self {
        let metadata = [before, after].map(|view| view.get("metadata"));
        let text = |field| metadata[0].get(field).as_str().unwrap_or_default().into();
        let changes_owners = owners_differ(before, after);
        let (uid, version) = (text("uid"), text("resourceVersion"));
        let mut edit = Self { uid, version, nulls, steps: Vec::new(), changes_owners };

        let [held, wanted] = metadata.map(|metadata| {
            metadata.get("finalizers").items().map(|entry| canonical(entry, nulls)).collect::<Vec<_>>()
        });
        let added: Vec<_> = wanted.iter().filter(|entry| !held.contains(entry)).collect();
        if !added.is_empty() {
            edit.add_finalizer_step(Phase::AddFinalizers, list(&held), list(held.iter().chain(added)));
        }

        let own: Vec<_> = side_by_side([before, after]).collect();
        let of_metadata: Vec<_> = side_by_side(metadata).collect();
        let changed = |(name, [before, after]): &(_, [Json; 2])| {
            let is_the_servers =
                matches!(AsRef::<str>::as_ref(name), "apiVersion" | "kind" | "resourceVersion");
            !(is_the_servers || same(*before, *after, nulls) || (before.is_unset() && after.is_unset()))
        };
        let [mut own, mut of_metadata]: [Vec<Member>; 2] = [&own, &of_metadata].map(|all| {
            all.iter().filter(|member| changed(member)).map(|(name, sides)| (&**name, *sides)).collect()
        });
        own.retain(|(name, _)| *name != "metadata");
        // A new order of owners is no change, so it must not be a way to write them.
        of_metadata
            .retain(|(name, _)| *name != "finalizers" && (*name != "ownerReferences" || changes_owners));
        let status: Vec<_> = own.extract_if(.., |(name, _)| *name == "status" && has_status).collect();
        edit.add_step(Phase::Body, "", &own, &of_metadata);
        edit.add_step(Phase::Status, "status", &status, &[]);

        let removed: Vec<_> = held.iter().filter(|entry| !wanted.contains(entry)).collect();
        if !removed.is_empty() {
            edit.add_finalizer_step(Phase::RemoveFinalizers, list(removed), "[]".into());
        }
        edit
    }

    /// Those that it patches. An empty one is the object itself.
    pub fn subresources(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().map(|step| step.subresource)
    }

    fn add_step(&mut self, phase: Phase, subresource: &'static str, own: &[Member], of_metadata: &[Member]) {
        if own.is_empty() && of_metadata.is_empty() {
            return;
        }
        let [before, after] = [0, 1].map(|side| {
            let metadata = object(of_metadata.iter().map(|(name, sides)| (name, sides[side].text())));
            object(
                own.iter().map(|(name, sides)| (*name, sides[side].text())).chain([("metadata", &*metadata)]),
            )
        });
        let members = own.iter().map(|(name, _)| *name).chain(["metadata"]).map(Into::into).collect();
        self.steps.push(Step { phase, subresource, members, before, after });
    }

    fn add_finalizer_step(&mut self, phase: Phase, before: String, after: String) {
        let [before, after] =
            [before, after].map(|list| object([("metadata", object([("finalizers", list)]))]));
        self.steps.push(Step { phase, subresource: "", members: ["metadata".into()].into(), before, after });
    }
}

/// Whatever their order.
pub fn owners_differ(one: Json, other: Json) -> bool {
    let owners = |object: Json| {
        let owners = object.get("metadata").get("ownerReferences");
        let mut texts: Vec<_> = owners.items().map(|owner| canonical(owner, Nulls::Absent)).collect();
        texts.sort_unstable();
        // A save replaces the stored list with anything else that is there.
        (texts, (!owners.is_list() && !owners.is_unset()).then(|| canonical(owners, Nulls::Absent)))
    };
    owners(one) != owners(other)
}

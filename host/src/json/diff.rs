//! Replays the difference between two views of an object on the stored object, which may have fields
//! that the views lack and changes that they have not seen.

use serde_json::{Map, Value};

static NULL: Value = Value::Null;

/// The stored object with the plugin's changes made.
#[derive(Debug)]
pub struct Replayed {
    pub object: Value,
    /// Condition types that someone else changed meanwhile. They were left as they are.
    pub contested: Vec<String>,
}

/// A null counts as absent throughout.
pub fn replay(before: &Value, after: &Value, stored: &Value, owned_conditions: &[String]) -> Replayed {
    let version = |object: &Value| object["metadata"]["resourceVersion"].clone();
    let mut replay =
        Replay { same_version: version(before) == version(stored), owned_conditions, contested: Vec::new() };
    let object = replay.value(&mut Vec::new(), before, after, stored);
    Replayed { object, contested: replay.contested }
}

struct Replay<'a> {
    /// `before` is a view of exactly `stored`.
    same_version: bool,
    owned_conditions: &'a [String],
    contested: Vec<String>,
}

impl Replay<'_> {
    fn value<'v>(
        &mut self,
        path: &mut Vec<&'v str>,
        before: &'v Value,
        after: &'v Value,
        stored: &Value,
    ) -> Value {
        if same(before, after) {
            return stored.clone();
        }
        if let Some(identity) = entry_identity(path, before, after) {
            return self.entries(path, identity, items(before), items(after), items(stored), after.is_null());
        }
        // Leaving out one of these drops the members that were seen, not those of others.
        let shared = matches!(path[..], [_] | ["metadata", "labels" | "annotations"]);
        match after {
            Value::Object(_) => self.members(path, before, after, stored),
            Value::Null if shared && before.is_object() => Some(self.members(path, before, after, stored))
                .filter(|left| *left != Value::Object(Map::new()))
                .into(),
            Value::Array(after) => self.list(path, items(before), after, items(stored)),
            _ => after.clone(),
        }
    }

    fn members<'v>(
        &mut self,
        path: &mut Vec<&'v str>,
        before: &'v Value,
        after: &'v Value,
        stored: &Value,
    ) -> Value {
        let mut result = stored.as_object().cloned().unwrap_or_default();
        for name in names(before, after) {
            if !same(&before[name], &after[name]) {
                path.push(name);
                match self.value(path, &before[name], &after[name], &stored[name]) {
                    Value::Null => result.remove(name),
                    value => result.insert(name.into(), value),
                };
                path.pop();
            }
        }
        result.into()
    }

    /// An ordinary list becomes `after`'s. Entries that can be traced to stored ones keep their other fields.
    fn list<'v>(
        &mut self,
        path: &mut Vec<&'v str>,
        before: &'v [Value],
        after: &'v [Value],
        stored: &[Value],
    ) -> Value {
        let origins = origins(before, stored, self.same_version && before.len() == stored.len());
        let mut unused_before = vec![true; before.len()];
        let unchanged: Vec<_> =
            after.iter().map(|new| claim(before, &mut unused_before, |old| same(old, new))).collect();
        path.push("[]");
        let entries = after.iter().zip(unchanged).map(|(new, unchanged)| {
            let index = unchanged.or_else(|| claim(before, &mut unused_before, |old| same_name(old, new)));
            let traced = index.and_then(|index| Some((&before[index], &stored[origins[index]?])));
            traced.map_or_else(|| without_nulls(new), |(old, entry)| self.value(path, old, new, entry))
        });
        let result = entries.collect();
        path.pop();
        result
    }

    /// A list that several writers share: only the entries that the plugin added, changed or removed move.
    fn entries<'v>(
        &mut self,
        path: &mut Vec<&'v str>,
        identity: Identity,
        before: &'v [Value],
        after: &'v [Value],
        stored: &[Value],
        omit_if_empty: bool,
    ) -> Value {
        let mut result: Vec<Value> = Vec::new();
        path.push("[]");
        for entry in after.iter().chain(stored) {
            let id = identity.of(entry);
            let (old, new, current) =
                (identity.find(before, id), identity.find(after, id), identity.find(stored, id));
            if !identity.find(&result, id).is_null() {
                continue;
            }
            let ours =
                identity != Identity::Type || same(old, new) || self.may_set_condition(id, old, new, current);
            let mut merged = if ours { self.value(path, old, new, current) } else { current.clone() };
            // A condition is one statement, so it must not come out as half of each writer's.
            if ours && identity == Identity::Type && !same(old, new) && !same_state(new, &merged) {
                merged = self.value(path, &NULL, new, &merged);
            }
            // An entry that another writer removed is put back whole, or not at all.
            let merged = if current.is_null() && !merged.is_null() { without_nulls(new) } else { merged };
            result.extend(Some(merged).filter(|merged| !merged.is_null()));
        }
        path.pop();
        if result.is_empty() && omit_if_empty { Value::Null } else { result.into() }
    }

    fn may_set_condition(&mut self, r#type: &Value, old: &Value, new: &Value, current: &Value) -> bool {
        let r#type = r#type.as_str().unwrap_or_default();
        let unchanged = self.same_version
            || (same_state(old, current) && old["lastTransitionTime"] == current["lastTransitionTime"]);
        if unchanged || self.owned_conditions.iter().any(|owned| owned == r#type) {
            return true;
        }
        let (undisturbed, already_so) = (same_state(old, current), same_state(new, current));
        if !undisturbed && !already_so && !self.contested.iter().any(|contested| contested == r#type) {
            self.contested.push(r#type.into());
        }
        undisturbed && !already_so
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Identity {
    Value,
    Uid,
    Type,
}

impl Identity {
    fn of(self, entry: &Value) -> &Value {
        match self {
            Self::Value => entry,
            Self::Uid => &entry["uid"],
            Self::Type => &entry["type"],
        }
    }

    fn find<'v>(self, entries: &'v [Value], id: &Value) -> &'v Value {
        entries.iter().find(|entry| self.of(entry) == id).unwrap_or(&NULL)
    }
}

fn entry_identity(path: &[&str], before: &Value, after: &Value) -> Option<Identity> {
    let identity = match path {
        ["metadata", "finalizers"] => Identity::Value,
        ["metadata", "ownerReferences"] => Identity::Uid,
        ["status", .., "conditions"] => Identity::Type,
        _ => return None,
    };
    let fits = |list: &Value| {
        list.is_null()
            || list.as_array().is_some_and(|list| list.iter().all(|entry| identity.of(entry).is_string()))
    };
    (fits(before) && fits(after)).then_some(identity)
}

/// Whether the plugin's view of a condition says the same as the stored one.
fn same_state(view: &Value, stored: &Value) -> bool {
    let agrees = |field| view[field] == stored[field] || (is_zero(&view[field]) && is_zero(&stored[field]));
    let if_known = |field| view[field].is_null() || agrees(field);
    view.is_null() == stored.is_null()
        && ["status", "reason", "message"].into_iter().all(agrees)
        && ["severity", "observedGeneration"].into_iter().all(if_known)
}

/// Whether a type that drops unknown fields, and gives absent ones their zero, could make `view` of `stored`.
fn is_view_of(view: &Value, stored: &Value) -> bool {
    match (view, stored) {
        (Value::Null, _) => true,
        (Value::Object(members), Value::Object(_) | Value::Null) => {
            members.iter().all(|(name, member)| is_view_of(member, &stored[name]))
        }
        (Value::Array(view), Value::Array(stored)) => {
            view.len() == stored.len()
                && view.iter().zip(stored).all(|(view, stored)| is_view_of(view, stored))
        }
        (_, Value::Null) => is_zero(view),
        _ => view == stored,
    }
}

fn is_zero(value: &Value) -> bool {
    value.is_null()
        || *value == ""
        || *value == 0
        || *value == false
        || value.as_array().is_some_and(Vec::is_empty)
}

/// For each entry of `before`, the stored entry that it is a view of. `lined_up` says that `before` was made from
/// exactly this list, though the plugin's type may have reordered or normalised it.
fn origins(before: &[Value], stored: &[Value], lined_up: bool) -> Vec<Option<usize>> {
    let (mut origins, mut unused) = (vec![None; before.len()], vec![true; stored.len()]);
    // From the surest sign to the weakest.
    let signs: [&dyn Fn(usize, usize) -> bool; 4] = [
        &|old, entry| lined_up && old == entry && is_view_of(&before[old], &stored[entry]),
        &|old, entry| is_view_of(&before[old], &stored[entry]),
        &|old, entry| same_name(&before[old], &stored[entry]),
        &|old, entry| lined_up && old == entry,
    ];
    for fits in signs {
        for (old, origin) in origins.iter_mut().enumerate().filter(|(_, origin)| origin.is_none()) {
            *origin = (0..stored.len()).find(|entry| unused[*entry] && fits(old, *entry));
            origin.iter().for_each(|entry| unused[*entry] = false);
        }
    }
    origins
}

fn same_name(one: &Value, other: &Value) -> bool {
    one["name"].is_string() && one["name"] == other["name"]
}

/// The position of the first unused entry that fits, which is then used.
fn claim(entries: &[Value], unused: &mut [bool], fits: impl Fn(&Value) -> bool) -> Option<usize> {
    let index = (0..entries.len()).find(|index| unused[*index] && fits(&entries[*index]))?;
    unused[index] = false;
    Some(index)
}

pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The names of both objects' members, each once.
pub(super) fn names<'v>(one: &'v Value, other: &'v Value) -> impl Iterator<Item = &'v str> {
    let of = |value: &'v Value| value.as_object().into_iter().flat_map(Map::keys).map(String::as_str);
    of(one).chain(of(other).filter(|name| one.get(name).is_none()))
}

/// Equality, with a null member the same as an absent one.
pub fn same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Object(_), Value::Object(_)) => names(one, other).all(|name| same(&one[name], &other[name])),
        (Value::Array(one), Value::Array(other)) => {
            one.len() == other.len() && one.iter().zip(other).all(|(one, other)| same(one, other))
        }
        _ => one == other,
    }
}

pub fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(members) => {
            let present = members.iter().filter(|(_, member)| !member.is_null());
            present.map(|(name, member)| (name.clone(), without_nulls(member))).collect()
        }
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        _ => value.clone(),
    }
}

/// The RFC 7386 patch that turns `from` into `to`, if they differ.
pub fn merge_patch(from: &Value, to: &Value) -> Option<Value> {
    if !(from.is_object() && to.is_object()) {
        return (!same(from, to)).then(|| to.clone());
    }
    let members =
        names(from, to).filter_map(|name| Some((name.to_owned(), merge_patch(&from[name], &to[name])?)));
    Some(members.collect::<Map<_, _>>()).filter(|patch| !patch.is_empty()).map(Value::Object)
}

/// Roughly the most comparisons that a replay can take. List entries are compared in pairs.
pub fn replay_cost(before: &Value, after: &Value, stored: &Value) -> usize {
    /// List entries, and all values.
    fn count(value: &Value) -> (usize, usize) {
        let inner = items(value).iter().chain(value.as_object().into_iter().flat_map(Map::values));
        inner.map(count).fold((items(value).len(), 1), |sum, one| (sum.0 + one.0, sum.1 + one.1))
    }
    if same(before, after) {
        return 0;
    }
    if before.is_array() || after.is_array() {
        let counts = [before, after, stored].map(count);
        let most = |part: fn(&(usize, usize)) -> usize| counts.iter().map(part).max().unwrap_or(0);
        return most(|count| count.0).saturating_mul(most(|count| count.1));
    }
    names(before, after)
        .map(|name| replay_cost(&before[name], &after[name], &stored[name]))
        .fold(0, usize::saturating_add)
}

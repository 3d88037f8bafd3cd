//! Makes a plugin's changes on the stored object, which may have fields that the plugin's type lacks and changes
//! that it has not seen.

use std::{borrow::Cow, collections::BTreeSet, fmt};

use super::{
    compare::{is_zero, same},
    difference::{Segment, field},
    document::{Document, Json, Nulls, side_by_side},
    entries::{Budget, Failure, Lists, Source, is_untouched},
    pairing::Keys,
    schema::{Shape, without_refused_nulls},
    write::{ObjectText, canonical, list, object},
};

#[derive(Clone, Copy)]
pub struct Rules<'r> {
    /// What a null means in the plugin's two views.
    pub nulls: Nulls,
    pub owned_conditions: &'r BTreeSet<String>,
    pub shape: Shape<'r>,
}

pub struct Merged {
    /// The stored object with the plugin's changes made.
    pub object: Result<String, Refusal>,
    /// Condition types that someone else changed meanwhile. They were left as they are.
    pub contested: BTreeSet<String>,
    /// Whether a schema's list keys or nullable fields could change the result.
    pub depends_on_schema: bool,
}

/// Why the changes cannot be made without losing something.
#[derive(Debug, PartialEq)]
pub struct Refusal {
    pub failure: Failure,
    field: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let field = &self.field;
        match self.failure {
            Failure::Conflict => write!(f, "another writer has changed {field} too"),
            Failure::Ambiguous => write!(
                f,
                "the edit of {field} is ambiguous: its entries have fields that the plugin's type lacks, and cannot be \
                 told apart. Add a field that identifies them to the type, or use a patch"
            ),
            Failure::TooLarge => write!(f, "the lists in {field} are too large to merge: use a patch"),
        }
    }
}

/// `before` is the plugin's view of `original`, and `after` is that view with its changes. If `original` is no longer
/// known, whatever `stored` has beyond `before` may be another writer's change.
pub fn merge(before: Json, after: Json, original: Option<Json>, stored: Json, rules: Rules) -> Merged {
    let mut merge = Merge {
        rules,
        knows_original: original.is_some(),
        budget: Budget::default(),
        contested: BTreeSet::new(),
        depends_on_schema: false,
    };
    let (mut path, original) = (Vec::new(), original.unwrap_or(before));
    let object = merge.members(&mut path, Sides { before, after, original, stored }, rules.shape);
    Merged {
        object: object.map(Cow::into_owned).map_err(|failure| Refusal { failure, field: field(&path) }),
        contested: merge.contested,
        depends_on_schema: merge.depends_on_schema,
    }
}

/// One value in each version of the object.
#[derive(Clone, Copy)]
struct Sides<'d> {
    before: Json<'d>,
    after: Json<'d>,
    original: Json<'d>,
    stored: Json<'d>,
}

/// A value's text, which is empty if it is absent. After a failure the path is left where that happened.
type Outcome<'d> = Result<Cow<'d, str>, Failure>;
type Path<'d> = Vec<Segment<'d>>;

struct Merge<'r> {
    rules: Rules<'r>,
    knows_original: bool,
    budget: Budget,
    contested: BTreeSet<String>,
    depends_on_schema: bool,
}

impl Merge<'_> {
    fn value<'d>(&mut self, path: &mut Path<'d>, sides: Sides<'d>, shape: Shape) -> Outcome<'d> {
        let Sides { before, after, original, stored } = sides;
        if before.text() == after.text() {
            return Ok(stored.text().into());
        }
        let is_gone = after.is_absent();
        // Leaving out one of these drops the members that were seen, not those of others.
        let is_shared = path.len() == 1
            || is_at(path, ["metadata", "labels"])
            || is_at(path, ["metadata", "annotations"]);
        let is_vacant = stored.is_absent() || (stored.is_scalar() && self.is_untouched(original, stored));
        let fits = |holds: fn(Json<'d>) -> bool| holds(stored) || is_vacant;
        if (after.is_object() || (is_gone && is_shared && before.is_object())) && fits(Json::is_object) {
            return self.members(path, sides, shape);
        }
        if same(before, after, self.rules.nulls) {
            return Ok(stored.text().into());
        }
        if (after.is_list() || (is_gone && before.is_list())) && fits(Json::is_list) {
            return self.list(path, sides, shape);
        }
        // Outside lists, a plain field that both have set is the plugin's.
        let is_plain = stored.is_scalar() && !path.iter().any(|segment| matches!(segment, Segment::Item(_)));
        match is_plain || self.is_untouched(original, stored) || same(after, stored, self.rules.nulls) {
            true => Ok(self.fresh(after, shape).into()),
            false => Err(Failure::Conflict),
        }
    }

    fn members<'d>(&mut self, path: &mut Path<'d>, sides: Sides<'d>, shape: Shape) -> Outcome<'d> {
        let Sides { before, after, original, stored } = sides;
        let (mut result, mut required) = (ObjectText::default(), Vec::new());
        let mut is_changed = !before.is_object() && !stored.is_object();
        for (name, [before, after, original, stored]) in side_by_side([before, after, original, stored]) {
            let inner = shape.member(&name);
            path.push(Segment::Member(name.clone()));
            let merged = match before.text() == after.text() {
                true => stored.text().into(),
                false => {
                    let [before, after] = [before, after].map(|view| self.as_meant(path, view, inner));
                    self.value(path, Sides { before, after, original, stored }, inner)?
                }
            };
            path.pop();
            is_changed |= merged != stored.text();
            if merged.is_empty() && !after.is_unset() && shape.requires(&name) {
                required.push((name, required_part(after, inner)));
            } else {
                result.add(&name, &merged);
            }
        }
        if after.is_absent() && result.is_empty() {
            return Ok("".into());
        }
        if !is_changed {
            return Ok(stored.text().into());
        }
        required.iter().for_each(|(name, value)| result.add(name, value));
        Ok(result.finish().into())
    }

    /// A member of a view, or absent if it is a null that is not to be stored.
    fn as_meant<'d>(&mut self, path: &Path, member: Json<'d>, shape: Shape) -> Json<'d> {
        if member.is_absent() || !member.is_unset() {
            return member;
        }
        let may_be_kept =
            self.rules.nulls == Nulls::Kept && path.len() > 1 && !is_at(&path[..1], ["metadata"]);
        self.depends_on_schema |= may_be_kept;
        if may_be_kept && shape.may_be_null() { member } else { Json::absent() }
    }

    /// A value that is written whole.
    fn fresh(&mut self, value: Json, shape: Shape) -> String {
        if self.rules.nulls == Nulls::Absent || !value.has_null() {
            return canonical(value, self.rules.nulls);
        }
        self.depends_on_schema = true;
        without_refused_nulls(value, shape)
    }

    /// Whether no one else has changed this since the plugin read it.
    fn is_untouched(&self, original: Json, stored: Json) -> bool {
        is_untouched(original, stored, self.knows_original)
    }

    fn list<'d>(&mut self, path: &mut Path<'d>, sides: Sides<'d>, shape: Shape) -> Outcome<'d> {
        let Sides { before, after, original, stored } = sides;
        self.budget.spend(
            [before, after, stored].iter().map(|side| 8 * side.size() + side.text().len() / 8).sum(),
        )?;
        let all_have =
            |key| before.items().chain(after.items()).all(|entry| entry.get(key).as_str().is_some());
        let is_conditions = is_at(&path[..1], ["status"])
            && is_at(&path[path.len() - 1..], ["conditions"])
            && all_have("type");
        let known_key = match is_at(path, ["metadata", "ownerReferences"]) && all_have("uid") {
            true => Some("uid"),
            false => is_conditions.then_some("type"),
        };
        let entries = if is_at(path, ["metadata", "finalizers"]) {
            finalizers(before, after, stored)
        } else if !before.is_list() && known_key.is_none() && self.is_untouched(original, stored) {
            return Ok(self.fresh(after, shape).into());
        } else {
            let keys = Keys::new(
                known_key.into_iter().chain(shape.keys().filter(|_| known_key.is_none())),
                shape.item(),
            );
            let mut lists =
                Lists::new([before, after, original, stored], keys, shape.item(), self.rules.nulls);
            (lists.knows_original, lists.is_conditions) = (self.knows_original, is_conditions);
            let plan = lists.plan(&mut self.budget);
            self.depends_on_schema |= lists.depends_on_keys && known_key.is_none();
            let mut entries = Vec::new();
            for (position, source) in plan?.into_iter().enumerate() {
                path.push(Segment::Item(position));
                entries.push(match source {
                    Source::Stored(entry) => entry.text().into(),
                    Source::New(entry) if !is_conditions => self.fresh(entry, shape.item()).into(),
                    Source::New(after) => {
                        let [before, original, stored] = [Json::absent(); 3];
                        self.condition(path, Sides { before, after, original, stored }, shape.item())?
                    }
                    Source::Edited([before, after, original, stored]) => match is_conditions {
                        true => {
                            self.condition(path, Sides { before, after, original, stored }, shape.item())?
                        }
                        false => self.value(path, Sides { before, after, original, stored }, shape.item())?,
                    },
                });
                path.pop();
            }
            entries
        };
        let is_gone = after.is_absent() && entries.iter().all(|entry| entry.is_empty());
        Ok(if is_gone { "".into() } else { list(entries).into() })
    }

    /// A condition is one statement, so it must not come out as half of each writer's.
    fn condition<'d>(&mut self, path: &mut Path<'d>, sides: Sides<'d>, shape: Shape) -> Outcome<'d> {
        let Sides { before, after, stored, .. } = sides;
        if !self.may_set_condition(sides) {
            return Ok(stored.text().into());
        }
        if after.is_absent() || stored.is_absent() {
            return Ok(self.fresh(after, shape).into());
        }
        let knew_original = std::mem::replace(&mut self.knows_original, true);
        let mut merged = self.value(path, Sides { original: stored, ..sides }, shape)?;
        if !same_state(before, stored) {
            let half = Document::parse(&merged).expect("a merge gives JSON");
            let sides = Sides { before: Json::absent(), after, original: half.root(), stored: half.root() };
            let whole = self.value(&mut path.clone(), sides, shape)?.into_owned();
            merged = whole.into();
        }
        self.knows_original = knew_original;
        Ok(merged)
    }

    fn may_set_condition(&mut self, Sides { before, after, original, stored }: Sides) -> bool {
        let r#type = [after, before].iter().find_map(|view| view.get("type").as_str()).unwrap_or_default();
        let [seen, current] = [before, stored].map(|condition| condition.get("lastTransitionTime"));
        let unchanged = (self.knows_original && self.is_untouched(original, stored))
            || (same_state(before, stored) && same(seen, current, Nulls::Absent));
        if unchanged || self.rules.owned_conditions.contains(&*r#type) {
            return true;
        }
        let (undisturbed, already_so) = (same_state(before, stored), same_state(after, stored));
        if !undisturbed && !already_so {
            self.contested.insert(r#type.into());
        }
        undisturbed && !already_so
    }
}

fn is_at<const N: usize>(path: &[Segment], names: [&str; N]) -> bool {
    path.len() == N
        && path
            .iter()
            .zip(names)
            .all(|(segment, name)| matches!(segment, Segment::Member(own) if own == name))
}

/// A set, in which only what the plugin added or removed moves.
fn finalizers<'d>(before: Json<'d>, after: Json<'d>, stored: Json<'d>) -> Vec<Cow<'d, str>> {
    let texts = |list: Json| list.items().map(|entry| canonical(entry, Nulls::Kept)).collect::<Vec<_>>();
    let [before, after, stored] = [before, after, stored].map(texts);
    let [seen, wanted, present] = [&before, &after, &stored].map(BTreeSet::from_iter);
    let ours = after.iter().filter(|entry| !seen.contains(entry) || present.contains(entry));
    let theirs = stored.iter().filter(|entry| !seen.contains(entry) && !wanted.contains(entry));
    ours.chain(theirs).cloned().map(Cow::Owned).collect()
}

/// Whether the plugin's view of a condition says the same as the stored one.
fn same_state(view: Json, stored: Json) -> bool {
    let agrees = |field| {
        let (seen, current) = (view.get(field), stored.get(field));
        same(seen, current, Nulls::Absent) || (is_zero(seen) && is_zero(current))
    };
    let if_known = |field| view.get(field).is_unset() || agrees(field);
    view.is_absent() == stored.is_absent()
        && ["status", "reason", "message"].into_iter().all(agrees)
        && ["severity", "observedGeneration"].into_iter().all(if_known)
}

/// The least of an unchanged value that the schema lets its parent be stored with.
fn required_part(value: Json, shape: Shape) -> String {
    if !value.is_object() {
        return canonical(value, Nulls::Absent);
    }
    let required =
        value.members().into_iter().filter(|(name, member)| shape.requires(name) && !member.is_unset());
    object(required.map(|(name, member)| (name.clone(), required_part(member, shape.member(&name)))))
}

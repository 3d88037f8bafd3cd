//! Decides which entries a merged list has, in what order, and what each is made from.

use super::{
    compare::{is_view_of, same, unseen},
    document::{Json, Nulls},
    pairing::{Doubt, Keys, Pairing},
    schema::Shape,
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Failure {
    /// Another writer has changed the same thing.
    Conflict,
    /// Fields that the plugin's type lacks might be lost, or end up in the wrong entry.
    Ambiguous,
    TooLarge,
}

/// A merge holds a thread that other plugins share. This much work is a fraction of a second.
const MOST_WORK: usize = 20_000_000;

#[derive(Default)]
pub(super) struct Budget(usize);

impl Budget {
    pub fn spend(&mut self, work: usize) -> Result<(), Failure> {
        self.0 += work;
        if self.0 > MOST_WORK { Err(Failure::TooLarge) } else { Ok(()) }
    }
}

/// Whether `stored` is still what was read. If that is not known, `original` is the plugin's view of it.
pub(super) fn is_untouched(original: Json, stored: Json, knows_original: bool) -> bool {
    match knows_original {
        true => same(original, stored, Nulls::Kept),
        false => {
            is_view_of(original, stored) && unseen(original, stored, Shape::unknown(), Nulls::Kept).is_empty()
        }
    }
}

pub(super) enum Source<'d> {
    Stored(Json<'d>),
    New(Json<'d>),
    /// The entry before, after, as it was read and as it is stored. It may be absent from any of them.
    Edited([Json<'d>; 4]),
}

/// One list in each version of the object.
pub(super) struct Lists<'d, 's> {
    before: Vec<Json<'d>>,
    after: Vec<Json<'d>>,
    original: Vec<Json<'d>>,
    stored: Vec<Json<'d>>,
    keys: Keys<'s>,
    entry: Shape<'s>,
    nulls: Nulls,
    pub knows_original: bool,
    /// Conditions have rules of their own for what two writers have changed.
    pub is_conditions: bool,
    /// Set by `plan`, if other keys could have given another result.
    pub depends_on_keys: bool,
}

/// What became of an entry that the plugin saw.
#[derive(Clone, Copy)]
struct Trace {
    after: Option<usize>,
    original: Option<usize>,
    stored: Option<usize>,
}

/// An entry of the result, with its places in the plugin's list and in the stored one.
struct Placed<'d> {
    source: Source<'d>,
    after: Option<usize>,
    stored: Option<usize>,
}

impl<'d, 's> Lists<'d, 's> {
    pub fn new(lists: [Json<'d>; 4], keys: Keys<'s>, entry: Shape<'s>, nulls: Nulls) -> Self {
        let [before, after, original, stored] = lists.map(|list| list.items().collect());
        let (knows_original, is_conditions, depends_on_keys) = (true, false, false);
        Self {
            before,
            after,
            original,
            stored,
            keys,
            entry,
            nulls,
            knows_original,
            is_conditions,
            depends_on_keys,
        }
    }

    pub fn plan(&mut self, budget: &mut Budget) -> Result<Vec<Source<'d>>, Failure> {
        let is_disturbed = self.original.len() != self.stored.len()
            || self
                .original
                .iter()
                .zip(&self.stored)
                .any(|(read, stored)| !self.is_untouched(*read, *stored));
        let mut hides_fields = false;
        let plan = self.place(is_disturbed, &mut hides_fields, budget);
        self.depends_on_keys = (is_disturbed || hides_fields || plan.is_err())
            && self.stored.iter().any(|entry| entry.is_object());
        plan
    }

    fn place(
        &self,
        is_disturbed: bool,
        hides_fields: &mut bool,
        budget: &mut Budget,
    ) -> Result<Vec<Source<'d>>, Failure> {
        let mut edit = Pairing::new(&self.before, &self.after, &self.keys);
        edit.follow_edit();
        let (origins, mut is_accounted_for) = self.origins(budget)?;
        let theirs = is_disturbed.then(|| {
            let mut theirs = Pairing::new(&self.original, &self.stored, &self.keys);
            theirs.follow_views(|work| budget.spend(work)).map(|()| theirs)
        });
        let theirs = theirs.transpose()?;
        let now_at =
            |original: usize| theirs.as_ref().map_or(Some(original), |theirs| theirs.forward[original]);
        let trace = |(after, original): (&Option<usize>, Option<usize>)| Trace {
            after: *after,
            original,
            stored: original.and_then(now_at),
        };
        let traces: Vec<_> = edit.forward.iter().zip(origins).map(trace).collect();
        if let Some(theirs) = &theirs {
            let was_seen = |original: &Option<usize>| original.is_some_and(|at| is_accounted_for[at]);
            is_accounted_for = theirs.backward.iter().map(was_seen).collect();
        }
        *hides_fields = !edit.doubts.is_empty();
        edit.doubts.iter().try_for_each(|doubt| self.check_doubt(doubt, &traces))?;

        let mut placed = Vec::new();
        for (position, trace) in traces.iter().enumerate() {
            let sides @ [before, after, original, stored] = self.sides(position, *trace);
            let is_edited = after.is_absent() || !same(before, after, self.nulls);
            let source = match trace.original {
                // The plugin's type made it up.
                None if after.is_absent() => continue,
                None => Source::New(after),
                Some(_) if !is_edited && stored.is_absent() => continue,
                Some(_) if !is_edited => Source::Stored(stored),
                Some(_) if self.is_conditions => Source::Edited(sides),
                Some(read) => {
                    *hides_fields =
                        *hides_fields || !unseen(before, original, self.entry, self.nulls).is_empty();
                    theirs.iter().try_for_each(|theirs| self.check_theirs(theirs, read, sides))?;
                    if after.is_absent() {
                        continue;
                    }
                    Source::Edited(sides)
                }
            };
            placed.push(Placed { source, after: trace.after, stored: trace.stored });
        }

        let mut others: Vec<_> = (0..self.stored.len()).filter(|at| !is_accounted_for[*at]).collect();
        for position in (0..self.after.len()).filter(|at| edit.backward[*at].is_none()) {
            let twin = self.take_twin(self.after[position], &mut others, budget)?;
            let source = match twin {
                None => Source::New(self.after[position]),
                Some(twin) => {
                    let read = theirs.as_ref().map_or(Some(twin), |theirs| theirs.backward[twin]);
                    let original = read.map_or(Json::absent(), |at| self.original[at]);
                    self.both_added(self.after[position], original, self.stored[twin])?
                }
            };
            placed.push(Placed { source, after: Some(position), stored: twin });
        }
        placed.extend(others.into_iter().map(|at| Placed {
            source: Source::Stored(self.stored[at]),
            after: None,
            stored: Some(at),
        }));
        self.order(placed, &traces, is_disturbed)
    }

    /// For each entry that the plugin saw, the one that it is a view of; and for each that was read, whether the plugin
    /// saw it. Its type may have reordered, normalised, left out or made up entries.
    fn origins(&self, budget: &mut Budget) -> Result<(Vec<Option<usize>>, Vec<bool>), Failure> {
        let (before, original) = (&self.before, &self.original);
        if before.len() == original.len()
            && before.iter().zip(original).all(|(view, read)| is_view_of(*view, *read))
        {
            return Ok(((0..before.len()).map(Some).collect(), vec![true; original.len()]));
        }
        let mut view = Pairing::new(before, original, &self.keys);
        view.follow_views(|work| budget.spend(work))?;
        let [ones, others] = view.free();
        if ones.len() == others.len() {
            view.follow_edit();
            let [ones, others] = view.free();
            ones.into_iter().zip(others).for_each(|(one, other)| view.pair(one, other));
        } else if !ones.is_empty() && !others.is_empty() {
            // Plain values have nothing to lose, so the plugin's own spelling of them replaces them.
            let are_plain = others.iter().all(|at| original[*at].is_scalar());
            return if are_plain {
                Ok((view.forward, vec![true; original.len()]))
            } else {
                Err(Failure::Ambiguous)
            };
        }
        let was_seen = view.backward.iter().map(Option::is_some).collect();
        Ok((view.forward, was_seen))
    }

    fn sides(&self, position: usize, trace: Trace) -> [Json<'d>; 4] {
        let at = |list: &[Json<'d>], at: Option<usize>| at.map_or(Json::absent(), |at| list[at]);
        let Trace { after, original, stored } = trace;
        [
            self.before[position],
            at(&self.after, after),
            at(&self.original, original),
            at(&self.stored, stored),
        ]
    }

    /// A doubt about the plugin's edit does no harm if every reading of it gives the same list.
    fn check_doubt(&self, doubt: &Doubt, traces: &[Trace]) -> Result<(), Failure> {
        let mut hidden = Vec::new();
        for &position in doubt.entries() {
            let [before, _, original, stored] = self.sides(position, traces[position]);
            if !self.is_untouched(original, stored) {
                return Err(Failure::Conflict);
            }
            hidden.push(unseen(before, stored, self.entry, self.nulls));
        }
        let is_harmless = match doubt {
            Doubt::Among(_) => hidden.windows(2).all(|two| two[0] == two[1]),
            Doubt::About(_) => hidden.iter().all(String::is_empty),
        };
        if is_harmless { Ok(()) } else { Err(Failure::Ambiguous) }
    }

    /// The plugin may change an entry that another writer has changed only if a key says that it is the same entry, and
    /// may not remove it.
    fn check_theirs(&self, theirs: &Pairing, read: usize, sides: [Json; 4]) -> Result<(), Failure> {
        let [_, after, original, stored] = sides;
        let is_safe = if stored.is_absent() {
            // It may have been edited beyond recognition, and not removed.
            let may_be_it = |at: usize| theirs.backward[at].is_none() && theirs.keys_allow(read, at);
            after.is_absent() && (original.is_scalar() || !(0..self.stored.len()).any(may_be_it))
        } else {
            let is_doubtful = theirs.doubts.iter().any(|doubt| doubt.entries().binary_search(&read).is_ok());
            !is_doubtful
                && (self.is_untouched(original, stored) || (theirs.by_key[read] && !after.is_absent()))
        };
        if is_safe { Ok(()) } else { Err(Failure::Conflict) }
    }

    /// Among the stored entries that the plugin has not seen, the one that may be the entry that it adds.
    fn take_twin(
        &self,
        new: Json,
        others: &mut Vec<usize>,
        budget: &mut Budget,
    ) -> Result<Option<usize>, Failure> {
        budget.spend(others.iter().map(|at| new.size() + self.stored[*at].size()).sum())?;
        let key = self.keys.of(new);
        let is_alike =
            |at: &usize| new.r#type() == self.stored[*at].r#type() && is_view_of(new, self.stored[*at]);
        let has_key = |at: &usize| key.is_some() && key == self.keys.of(self.stored[*at]);
        let found = others.iter().position(is_alike).or_else(|| others.iter().position(has_key));
        Ok(found.map(|at| others.remove(at)))
    }

    fn both_added(&self, new: Json<'d>, original: Json<'d>, stored: Json<'d>) -> Result<Source<'d>, Failure> {
        let is_same_entry = self.keys.of(new).is_some()
            || !original.is_absent()
            || unseen(new, stored, self.entry, Nulls::Kept).is_empty();
        match is_same_entry {
            true if !self.is_conditions && is_view_of(new, stored) => Ok(Source::Stored(stored)),
            true => Ok(Source::Edited([Json::absent(), new, original, stored])),
            false => Err(Failure::Conflict),
        }
    }

    /// The order is the plugin's, unless only another writer has changed it. Each entry that this leaves without a
    /// place follows the one that it followed in its own list.
    fn order(
        &self,
        mut placed: Vec<Placed<'d>>,
        traces: &[Trace],
        is_disturbed: bool,
    ) -> Result<Vec<Source<'d>>, Failure> {
        let mut kept: Vec<_> =
            traces.iter().filter_map(|trace| Some((trace.after?, trace.original?, trace.stored?))).collect();
        let we_reordered = !kept.is_sorted_by_key(|(after, ..)| *after);
        kept.sort_unstable_by_key(|(_, original, _)| *original);
        let they_reordered = is_disturbed && !kept.is_sorted_by_key(|(.., stored)| *stored);
        kept.sort_unstable();
        if we_reordered
            && they_reordered
            && !kept.is_sorted_by_key(|(.., stored)| *stored)
            && !self.is_conditions
        {
            return Err(Failure::Conflict);
        }
        let follows_stored = is_disturbed && !we_reordered;
        let places = |entry: &Placed| {
            if follows_stored { (entry.stored, entry.after) } else { (entry.after, entry.stored) }
        };
        placed.sort_by_key(|entry| places(entry).1);
        let mut previous = None;
        let mut ranked = Vec::new();
        for entry in placed {
            let (leading, own) = places(&entry);
            if own.is_some() {
                previous = leading.or(previous);
            }
            ranked.push(((leading.or(previous), leading.is_none()), entry.source));
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        Ok(ranked.into_iter().map(|(_, source)| source).collect())
    }

    fn is_untouched(&self, original: Json, stored: Json) -> bool {
        is_untouched(original, stored, self.knows_original)
    }
}

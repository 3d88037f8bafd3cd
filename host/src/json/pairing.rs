//! Works out which entries of two versions of a list are the same entry: by key, then by content, then by position.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
};

use super::{
    compare::{is_view_of, is_zero},
    document::{Json, Nulls, Type},
    schema::Shape,
    write::canonical,
};

/// The members that identify an entry.
#[derive(Clone)]
pub struct Keys<'s> {
    names: Vec<&'s str>,
    entry: Shape<'s>,
}

impl<'s> Keys<'s> {
    /// `name`, if there are no others.
    pub fn new(names: impl IntoIterator<Item = &'s str>, entry: Shape<'s>) -> Self {
        let mut names: Vec<_> = names.into_iter().collect();
        names.extend(names.is_empty().then_some("name"));
        Self { names, entry }
    }

    /// Without those that the type of these entries seems to lack.
    fn known_to(&self, entries: &[Json]) -> Self {
        let is_known = |name: &&str| entries.iter().any(|entry| !is_zero(entry.get(name)));
        Self::new(self.names.iter().copied().filter(is_known), self.entry)
    }

    pub fn of(&self, entry: Json) -> Option<String> {
        let part = |name: &&str| match entry.get(name) {
            value if is_zero(value) => self.entry.member(name).default_value().unwrap_or_default().into(),
            value => canonical(value, Nulls::Absent),
        };
        let has_any = self.names.iter().any(|name| !is_zero(entry.get(name)));
        has_any.then(|| self.names.iter().map(part).collect::<Vec<_>>().join(","))
    }
}

/// Entries on the left that could as well have been paired otherwise.
pub enum Doubt {
    /// They may have been mistaken for each other.
    Among(Vec<usize>),
    /// It may have been edited into any of several entries, or removed.
    About(usize),
}

impl Doubt {
    pub fn entries(&self) -> &[usize] {
        match self {
            Self::Among(entries) => entries,
            Self::About(entry) => std::slice::from_ref(entry),
        }
    }
}

pub struct Pairing<'p, 'd> {
    left: &'p [Json<'d>],
    right: &'p [Json<'d>],
    left_keys: Vec<Option<String>>,
    right_keys: Vec<Option<String>>,
    /// For each entry on the left, its partner on the right.
    pub forward: Vec<Option<usize>>,
    pub backward: Vec<Option<usize>>,
    /// For each entry on the left, whether its key alone found its partner.
    pub by_key: Vec<bool>,
    pub doubts: Vec<Doubt>,
}

impl<'p, 'd> Pairing<'p, 'd> {
    /// Pairs the entries whose key occurs once on each side.
    pub fn new(left: &'p [Json<'d>], right: &'p [Json<'d>], keys: &Keys) -> Self {
        let keys = keys.known_to(left);
        let [left_keys, right_keys] =
            [left, right].map(|side| side.iter().map(|entry| keys.of(*entry)).collect());
        let (forward, backward, by_key) =
            (vec![None; left.len()], vec![None; right.len()], vec![false; left.len()]);
        let mut pairing =
            Self { left, right, left_keys, right_keys, forward, backward, by_key, doubts: Vec::new() };
        let groups =
            pairing.groups(|at| pairing.left_keys[at].as_deref(), |at| pairing.right_keys[at].as_deref());
        for [ones, others] in groups {
            if let ([one], [other]) = (&ones[..], &others[..]) {
                pairing.pair(*one, *other);
                pairing.by_key[*one] = true;
            }
        }
        pairing
    }

    /// The unpaired entries of each side.
    pub fn free(&self) -> [Vec<usize>; 2] {
        [&self.forward, &self.backward].map(|side| (0..side.len()).filter(|at| side[*at].is_none()).collect())
    }

    pub fn pair(&mut self, one: usize, other: usize) {
        (self.forward[one], self.backward[other]) = (Some(other), Some(one));
    }

    pub fn keys_allow(&self, one: usize, other: usize) -> bool {
        self.left_keys[one]
            .as_ref()
            .zip(self.right_keys[other].as_ref())
            .is_none_or(|(one, other)| one == other)
    }

    /// Follows an edit, which made the right of the left.
    pub fn follow_edit(&mut self) {
        if self.is_settled() {
            return;
        }
        let by_key_alone = (self.forward.clone(), self.backward.clone());
        for [ones, others] in self.equal_entries(Nulls::Kept) {
            self.pair_alike(&ones, &others);
        }
        if self.may_be_edited_in_place() {
            // Swapping two weights looks just like swapping the two entries.
            (self.forward, self.backward) = by_key_alone;
            let [free, _] = self.free();
            free.iter().for_each(|at| self.pair(*at, *at));
            let differs = |at: &usize| self.left[*at].text() != self.right[*at].text();
            self.doubts = vec![Doubt::Among(free.into_iter().filter(differs).collect())];
        }
        self.pair_by_shared_values();
        self.pair_by_position();
    }

    /// Pairs entries with those that they are a view of. `spend` is told the work, and can end it.
    pub fn follow_views<E>(&mut self, mut spend: impl FnMut(usize) -> Result<(), E>) -> Result<(), E> {
        for [ones, others] in
            self.equal_entries(Nulls::Absent).into_iter().filter(|[ones, others]| ones.len() == others.len())
        {
            self.pair_alike(&ones, &others);
        }
        let mut classes = self.groups(|at| Some(canonical(self.left[at], Nulls::Absent)), |_| None);
        // An entry that says more fits fewer, so it chooses first.
        classes.sort_by_key(|[ones, _]| Reverse(self.left[ones[0]].size()));
        for [ones, _] in classes {
            let (view, mut others) = (self.left[ones[0]], Vec::new());
            spend(self.right.len())?;
            for other in (0..self.right.len())
                .filter(|at| self.backward[*at].is_none() && self.keys_allow(ones[0], *at))
            {
                spend(view.size() + self.right[other].size())?;
                let fits =
                    view.is_unset() == self.right[other].is_unset() && is_view_of(view, self.right[other]);
                others.extend(fits.then_some(other));
            }
            self.pair_alike(&ones, &others);
            if ones.len() != others.len() && !others.is_empty() {
                self.doubts.push(Doubt::Among(ones));
            }
        }
        Ok(())
    }

    fn is_settled(&self) -> bool {
        !self.forward.contains(&None) || !self.backward.contains(&None)
    }

    /// The unpaired entries of both sides, by a label that they share.
    fn groups<L: Ord>(
        &self,
        of_left: impl Fn(usize) -> Option<L>,
        of_right: impl Fn(usize) -> Option<L>,
    ) -> Vec<[Vec<usize>; 2]> {
        let (mut groups, [ones, others]) = (BTreeMap::<L, [Vec<usize>; 2]>::new(), self.free());
        let labelled = ones.into_iter().map(|at| (0, at, of_left(at)));
        for (side, at, label) in labelled.chain(others.into_iter().map(|at| (1, at, of_right(at)))) {
            label.into_iter().for_each(|label| groups.entry(label).or_default()[side].push(at));
        }
        groups.into_values().collect()
    }

    fn equal_entries(&self, nulls: Nulls) -> Vec<[Vec<usize>; 2]> {
        let text = |entry| Some(canonical(entry, nulls));
        self.groups(|at| text(self.left[at]), |at| text(self.right[at]))
    }

    /// Pairs entries that cannot be told apart: in place if one side has more of them, and otherwise in order.
    fn pair_alike(&mut self, ones: &[usize], others: &[usize]) {
        let (fewer, more) = if ones.len() < others.len() { (ones, others) } else { (others, ones) };
        let in_place = fewer.iter().all(|at| more.binary_search(at).is_ok());
        match in_place {
            true => fewer.iter().for_each(|at| self.pair(*at, *at)),
            false => ones.iter().zip(others).for_each(|(one, other)| self.pair(*one, *other)),
        }
        let is_certain = in_place && self.left.len() == self.right.len();
        if ones.len() > others.len() && !others.is_empty() && !is_certain {
            self.doubts.push(Doubt::Among(ones.into()));
        }
    }

    /// Whether entries seem to have moved, though no string says so: each place has the same strings as before, or
    /// what has moved has none of its own.
    fn may_be_edited_in_place(&self) -> bool {
        let places = || 0..self.left.len();
        let moved = || places().filter(|at| self.forward[*at].is_some_and(|partner| partner != *at));
        let strings = |entry| leaves(entry).into_iter().filter(|leaf| leaf.is_string);
        let have_none_of_their_own = || {
            let mut holders = BTreeMap::<Leaf, usize>::new();
            self.left
                .iter()
                .flat_map(|entry| strings(*entry))
                .for_each(|leaf| *holders.entry(leaf).or_default() += 1);
            moved().flat_map(|at| strings(self.left[at])).all(|leaf| holders[&leaf] > 1)
        };
        self.left.len() == self.right.len()
            && moved().next().is_some()
            && moved().all(|at| !self.by_key[at])
            && places().all(|at| self.may_be_edit(at, at))
            && (have_none_of_their_own()
                || places().all(|at| strings(self.left[at]).eq(strings(self.right[at]))))
    }

    fn may_be_edit(&self, one: usize, other: usize) -> bool {
        let (from, to) = (self.left[one], self.right[other]);
        !from.is_scalar() && from.r#type() == to.r#type() && self.keys_allow(one, other)
    }

    /// Pairs edited entries by the values that no other entry has, and where those say nothing else, by position.
    fn pair_by_shared_values(&mut self) {
        if self.is_settled() {
            return;
        }
        let [left, right]: [Vec<_>; 2] =
            [self.left, self.right].map(|side| side.iter().copied().map(leaves).collect());
        let links = self.links(&left, &right);
        // Of each entry, its strongest links and how strong they are.
        let mut best = [self.left, self.right].map(|side| vec![(0, Vec::new()); side.len()]);
        for (&(one, other), &strength) in &links {
            for (side, at, to) in [(0, one, other), (1, other, one)] {
                let (most, partners) = &mut best[side][at];
                if strength > *most {
                    (*most, *partners) = (strength, Vec::new());
                }
                partners.extend((strength == *most).then_some(to));
            }
        }
        for [ones, others] in self.gaps() {
            for (place, &one) in ones.iter().enumerate() {
                let strength = |other: usize| links.get(&(one, other)).copied().unwrap_or(0);
                let opposite = (ones.len() == others.len()).then(|| others[place]);
                let opposite = opposite.filter(|other| self.may_be_edit(one, *other));
                let (most, partners) = &best[0][one];
                if *most == 0 {
                    continue;
                }
                let is_free = |other: usize| self.backward[other].is_none();
                let is_best =
                    |other: &usize| is_free(*other) && strength(*other) == (*most).max(best[1][*other].0);
                match (opposite.filter(is_best), &partners[..]) {
                    (Some(other), _) => self.pair(one, other),
                    (None, &[other]) if is_free(other) && best[1][other].1 == [one] => {
                        let against =
                            opposite.is_some_and(|opposite| *most < STRING || strength(opposite) > 0);
                        let has_moved = others.binary_search(&other).is_err();
                        if against || (has_moved && strings_differ(&left[one], &right[other])) {
                            self.doubts.push(Doubt::About(one));
                        }
                        self.pair(one, other);
                    }
                    _ => self.doubts.push(Doubt::About(one)),
                }
            }
        }
    }

    /// The pairs of unpaired entries that have a value which no other entry has, with the strength of that sign.
    fn links(&self, left: &[BTreeSet<Leaf>], right: &[BTreeSet<Leaf>]) -> BTreeMap<(usize, usize), u8> {
        let mut holders = BTreeMap::<Leaf, [(usize, usize); 2]>::new();
        for (side, entries) in [left, right].into_iter().enumerate() {
            for (at, leaf) in
                entries.iter().enumerate().flat_map(|(at, all)| all.iter().map(move |leaf| (at, leaf)))
            {
                let holder = &mut holders.entry(*leaf).or_default()[side];
                *holder = (holder.0 + 1, at);
            }
        }
        let mut links = BTreeMap::new();
        for (leaf, holders) in holders {
            if let [(1, one), (1, other)] = holders
                && self.forward[one].is_none()
                && self.backward[other].is_none()
                && self.may_be_edit(one, other)
            {
                let strength: &mut u8 = links.entry((one, other)).or_default();
                *strength = (*strength).max(if leaf.is_string { STRING } else { NUMBER });
            }
        }
        links
    }

    fn pair_by_position(&mut self) {
        if self.is_settled() {
            return;
        }
        for [ones, others] in self.gaps() {
            let keep = |all: &[usize], fits: &dyn Fn(usize) -> bool| -> Vec<_> {
                all.iter().copied().filter(|at| fits(*at)).collect()
            };
            let ones = keep(&ones, &|one| others.iter().any(|other| self.may_be_edit(one, *other)));
            let others = keep(&others, &|other| ones.iter().any(|one| self.may_be_edit(*one, other)));
            let lined_up = || ones.iter().copied().zip(others.iter().copied());
            if ones.len() == others.len() && lined_up().all(|(one, other)| self.may_be_edit(one, other)) {
                lined_up().for_each(|(one, other)| self.pair(one, other));
            } else {
                self.doubts.extend(ones.iter().copied().map(Doubt::About));
            }
        }
    }

    /// The unpaired entries that share a key, or else that follow the same pair.
    fn gaps(&self) -> Vec<[Vec<usize>; 2]> {
        let [ones, others] = self.free();
        let on_left: BTreeSet<_> = ones.iter().filter_map(|at| self.left_keys[*at].as_deref()).collect();
        let on_right: BTreeSet<_> = others.iter().filter_map(|at| self.right_keys[*at].as_deref()).collect();
        let label = |key: &Option<String>, after: Option<usize>| {
            let shared = key.clone().filter(|key| on_left.contains(&**key) && on_right.contains(&**key));
            Some(shared.ok_or(after))
        };
        let latest = |last: &mut Option<usize>, here: Option<usize>| {
            *last = here.or(*last);
            Some(*last)
        };
        let left_after: Vec<_> = self.forward.iter().copied().scan(None, latest).collect();
        let paired = self.backward.iter().enumerate().map(|(at, partner)| partner.map(|_| at));
        let right_after: Vec<_> = paired.scan(None, latest).collect();
        self.groups(
            |at| label(&self.left_keys[at], left_after[at]),
            |at| label(&self.right_keys[at], right_after[at]),
        )
    }
}

/// A string is more likely to name an entry than a number is.
const STRING: u8 = 2;
const NUMBER: u8 = 1;

/// A string or a number somewhere in an entry, as hashes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Leaf {
    path: u64,
    value: u64,
    is_string: bool,
}

fn leaves(entry: Json) -> BTreeSet<Leaf> {
    fn hash(value: impl Hash) -> u64 {
        BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
    }
    fn collect(value: Json, path: u64, found: &mut BTreeSet<Leaf>) {
        match value.r#type() {
            Type::Object => {
                value.members().iter().for_each(|(name, member)| collect(*member, hash((path, name)), found))
            }
            Type::List => value.items().for_each(|item| collect(item, path, found)),
            Type::String | Type::Number if !is_zero(value) => {
                let text = value.as_str();
                found.insert(Leaf {
                    path,
                    value: hash(text.as_deref().unwrap_or(value.text())),
                    is_string: text.is_some(),
                });
            }
            _ => {}
        }
    }
    let mut found = BTreeSet::new();
    collect(entry, 0, &mut found);
    found
}

/// Whether the entries have different strings in the same field.
fn strings_differ(one: &BTreeSet<Leaf>, other: &BTreeSet<Leaf>) -> bool {
    let paths: BTreeSet<_> = other.iter().map(|leaf| leaf.path).collect();
    one.difference(other).any(|leaf| leaf.is_string && paths.contains(&leaf.path))
}

//! The parts of a watch in which a write may have happened unseen, each until a list has covered it.

use std::collections::BTreeMap;

use crate::{json::selector::Selector, model::Key};

/// Up to this many parts are always listed one by one.
const FEW: usize = 32;
/// Past this many, they become one.
const MOST: usize = 1024;
/// A request costs the server about as much as this many more objects in a list.
const OBJECTS_PER_REQUEST: usize = 100;

/// The part of a watch that a list covers. Empty fields do not narrow it.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Part {
    pub namespace: String,
    pub name: String,
    pub labels: Selector,
}

impl Part {
    pub fn object(key: &Key) -> Self {
        Self { namespace: key.namespace().into(), name: key.name().into(), ..Self::default() }
    }

    /// Empty unless it names an object.
    pub fn field_selector(&self) -> String {
        let name = self.name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
        if name.is_empty() { name } else { format!("metadata.name={name}") }
    }

    fn covers(&self, other: &Self) -> bool {
        let covers = |wide: &str, narrow: &str| wide.is_empty() || wide == narrow;
        covers(&self.namespace, &other.namespace)
            && covers(&self.name, &other.name)
            && other.labels.is_within(&self.labels)
    }
}

/// Counts doubts as they arise, so that neither a reader nor a list is held to later ones.
pub type Ticket = u64;

#[derive(Default)]
pub struct Doubts {
    /// With the first and the last doubt that is open there.
    open: BTreeMap<Part, (Ticket, Ticket)>,
    latest: Ticket,
}

impl Doubts {
    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub fn latest(&self) -> Ticket {
        self.latest
    }

    pub fn add(&mut self, part: Part) {
        self.latest += 1;
        self.open.entry(part).or_insert((self.latest, 0)).1 = self.latest;
        if self.open.len() > MOST {
            let first = self.open.values().map(|(first, _)| *first).min().unwrap_or(0);
            self.open = [(self.merged(), (first, self.latest))].into();
        }
    }

    /// Whether a doubt up to `ticket` is still open for this namespace and name. An empty one means any.
    pub fn holds_up(&self, ticket: Ticket, namespace: &str, name: &str) -> bool {
        let meet = |one: &str, other: &str| one.is_empty() || other.is_empty() || one == other;
        self.open.iter().any(|(part, (first, _))| {
            *first <= ticket && meet(&part.namespace, namespace) && meet(&part.name, name)
        })
    }

    /// The cheapest lists that settle them all, for a watch of this many objects.
    pub fn lists(&self, objects: usize) -> Vec<Part> {
        let merged = self.merged();
        if self.open.contains_key(&merged) || self.open.len() > FEW.max(objects / OBJECTS_PER_REQUEST) {
            return vec![merged];
        }
        self.open.keys().cloned().collect()
    }

    /// `listed` has been read by a request that was made after `ticket`.
    pub fn settle(&mut self, listed: &Part, ticket: Ticket) {
        self.open.retain(|part, (first, last)| {
            if !listed.covers(part) {
                return true;
            }
            *first = (ticket + 1).max(*first);
            *last > ticket
        });
    }

    /// The namespace that they share, or else the whole watch.
    fn merged(&self) -> Part {
        let [first, last] = [self.open.keys().next(), self.open.keys().next_back()]
            .map(|part| part.map(|part| &part.namespace));
        Part { namespace: first.filter(|_| first == last).cloned().unwrap_or_default(), ..Part::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn about(namespace: &str, count: usize) -> Doubts {
        let mut doubts = Doubts::default();
        (0..count).for_each(|number| doubts.add(Part::object(&Key::new(namespace, &number.to_string()))));
        doubts
    }

    #[test]
    fn a_list_settles_only_what_it_covers_and_what_came_before_it() {
        let mut doubts = about("a", 2);
        let (part, before) = (Part::object(&Key::new("a", "0")), doubts.latest());
        doubts.add(part.clone());
        doubts.settle(&part, before);
        assert!(!doubts.holds_up(before, "a", "0") && doubts.holds_up(doubts.latest(), "a", "0"));
        assert!(doubts.holds_up(before, "a", "1") && doubts.holds_up(before, "", ""));
        assert!(!doubts.holds_up(doubts.latest(), "b", "") && !doubts.holds_up(doubts.latest(), "a", "2"));
    }

    #[test]
    fn a_name_is_escaped_once_in_a_field_selector() {
        let part = Part::object(&Key::new("a", r"cn=x,ou=y\z"));
        assert_eq!(part.field_selector(), r"metadata.name=cn\=x\,ou\=y\\z");
        assert_eq!(Part::default().field_selector(), "");
    }

    #[test]
    fn many_become_one_list_unless_the_watch_is_far_larger() {
        let whole = [Part { namespace: "a".into(), ..Part::default() }];
        assert_eq!(about("a", 300).lists(300), whole);
        assert_eq!(about("a", 300).lists(100_000).len(), 300);

        let mut flood = about("a", 10 * MOST);
        assert!(flood.open.len() <= MOST && flood.holds_up(1, "a", "0"));
        assert_eq!(flood.lists(usize::MAX), whole);
        flood.settle(&whole[0], flood.latest());
        assert!(flood.is_empty());
    }
}

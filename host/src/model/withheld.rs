//! The granted namespaces that a revision leaves out, so that one tenant's trouble stops no other.

use std::{collections::BTreeMap, fmt};

use super::{CallError, Code, grant::Namespaces};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Withheld(pub BTreeMap<String, Hindrance>);

#[derive(Debug, Clone, PartialEq)]
pub enum Hindrance {
    /// It does not exist, and so has no objects.
    Missing,
    /// It may have objects. This says who lacks which permissions there.
    Unauthorised(String),
}

impl Withheld {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, namespace: &str) -> bool {
        self.0.contains_key(namespace)
    }

    /// The rest of `granted`.
    pub fn served(&self, granted: &Namespaces) -> Namespaces {
        granted.as_ref().map(|all| all.iter().filter(|name| !self.contains(name)).cloned().collect())
    }

    pub fn unreadable(&self) -> impl Iterator<Item = &String> {
        self.0.iter().filter(|(_, why)| **why != Hindrance::Missing).map(|(name, _)| name)
    }

    /// Fails if an answer about every granted namespace would be short.
    pub fn require_whole(&self) -> Result<(), CallError> {
        match self.unreadable().next() {
            Some(name) => {
                Err(Code::Unavailable.because(format!("the granted namespace {name:?} cannot be read")))
            }
            None => Ok(()),
        }
    }
}

/// Every name comes before any reason, since a message is cut at its end.
impl fmt::Display for Withheld {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.0.keys().map(|name| format!("{name:?}")).collect();
        write!(f, "not serving namespace{} {}", if names.len() == 1 { "" } else { "s" }, names.join(", "))?;
        self.0.iter().try_for_each(|(name, hindrance)| match hindrance {
            Hindrance::Missing => write!(f, "; {name:?} does not exist. Create it with its roles, or take it out of spec.permissions.namespaces"),
            Hindrance::Unauthorised(why) => write!(f, "; {why}"),
        })
    }
}

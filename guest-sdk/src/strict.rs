use std::ops::{Deref, DerefMut};

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{DeserializeOwned, Error as _},
};
use serde_json::Value;

use crate::{Error, Result};

/// These two keep a message short enough for any status.
const MOST_NAMED: usize = 10;
const LONGEST_PATH: usize = 200;

/// A `spec` that remembers which of its fields `T` lacks, so that a request made through a newer CRD is
/// refused instead of ignored. It dereferences to `T`, and is saved as `T` is.
///
/// ```no_run
/// use pintle_sdk::{StrictSpec, prelude::*};
///
/// #[derive(Serialize, Deserialize)]
/// struct Site {
///     metadata: ObjectMeta,
///     spec: StrictSpec<SiteSpec>,
/// }
///
/// #[derive(Serialize, Deserialize)]
/// struct SiteSpec {
///     title: String,
/// }
///
/// fn reconcile(site: &mut Site, _: &Context) -> Result<Action> {
///     site.spec.check()?;
///     log::info(&site.spec.title);
///     Ok(Action::Done)
/// }
/// ```
///
/// `T` has a field if it serialises it again under the same name, and its lists must keep their order. To
/// accept a field that is another controller's business, add it to `T`.
///
/// Unlike `#[serde(deny_unknown_fields)]`, this lets the object be read, so that the error can go in its
/// status and its deletion can finish.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct StrictSpec<T> {
    known: T,
    /// Paths such as `spec.routes[1].metric`.
    unknown: Vec<String>,
}

impl<T> StrictSpec<T> {
    /// A [terminal](Error::terminal) error that names the fields that were set when the object was read, and
    /// that `T` lacks. Call it before the pass has any effect, but not for a deletion.
    ///
    /// Go clients write zero values, and CRDs fill them in. So a field does not count if it holds only `null`,
    /// `false`, `0`, `""`, `[]` or `{}`. Any other default cannot be told from a request, and counts.
    pub fn check(&self) -> Result<()> {
        if self.unknown.is_empty() {
            return Ok(());
        }
        let shown = |path: &String| path.escape_debug().take(LONGEST_PATH).collect::<String>();
        let mut named = self.unknown.iter().take(MOST_NAMED).map(shown).collect::<Vec<_>>().join(", ");
        if self.unknown.len() > MOST_NAMED {
            named += &format!(" and {} more", self.unknown.len() - MOST_NAMED);
        }
        Err(Error::terminal(format!(
            "this plugin does not implement {named}: remove the field, or use a plugin that implements it"
        )))
    }
}

/// Collects what `given` has and `kept`, the same value after a round trip through the type, has lost.
fn find_unknown(given: &Value, kept: &Value, path: &str, found: &mut Vec<String>) {
    match (given, kept) {
        (Value::Object(given), Value::Object(kept)) => {
            for (name, value) in given.iter().filter(|(_, value)| !is_empty(value)) {
                let path = format!("{path}.{name}");
                match kept.get(name) {
                    Some(kept) => find_unknown(value, kept, &path, found),
                    None => found.push(path),
                }
            }
        }
        (Value::Array(given), Value::Array(kept)) => {
            for (index, (given, kept)) in given.iter().zip(kept).enumerate() {
                find_unknown(given, kept, &format!("{path}[{index}]"), found);
            }
        }
        _ => {}
    }
}

pub(crate) fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(holds) => !holds,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.values().all(is_empty),
    }
}

impl<'de, T: Serialize + DeserializeOwned> Deserialize<'de> for StrictSpec<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let given = Value::deserialize(deserializer)?;
        let known: T = serde_path_to_error::deserialize(&given).map_err(D::Error::custom)?;
        let kept = serde_json::to_value(&known).map_err(D::Error::custom)?;
        let mut unknown = Vec::new();
        find_unknown(&given, &kept, "spec", &mut unknown);
        Ok(Self { known, unknown })
    }
}

impl<T: Serialize> Serialize for StrictSpec<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.known.serialize(serializer)
    }
}

impl<T> From<T> for StrictSpec<T> {
    fn from(known: T) -> Self {
        Self { known, unknown: Vec::new() }
    }
}

impl<T> Deref for StrictSpec<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.known
    }
}

impl<T> DerefMut for StrictSpec<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.known
    }
}

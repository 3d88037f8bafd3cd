//! The two sides of a save. Most of an object is the same text on both, and so need not be parsed.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, value::RawValue};

use super::bodies::body;
use crate::model::CallError;

/// Each member's JSON text, by name.
type Texts<'a> = BTreeMap<String, &'a RawValue>;

/// The members that a save leaves alone.
#[derive(Default)]
pub struct Untouched<'a>(Texts<'a>);

/// Both sides, with only what identifies the object and the members that differ.
pub fn parse<'a>(before: &'a str, after: &'a str) -> Result<(Value, Value, Untouched<'a>), CallError> {
    let (Ok(mut old), Ok(mut new)) = (body::<Texts>(before), body::<Texts>(after)) else {
        // Later checks say what is wrong with JSON that is no object.
        return Ok((body(before)?, body(after)?, Untouched::default()));
    };
    let is_untouched = |name: &String, json: &mut &RawValue| {
        !["apiVersion", "kind", "metadata"].contains(&name.as_str())
            && old.get(name).is_some_and(|old| old.get() == json.get())
    };
    let untouched: Texts = new.extract_if(.., is_untouched).collect();
    old.retain(|name, _| !untouched.contains_key(name));
    let tree = |members: Texts| -> Result<Value, CallError> {
        members.into_iter().map(|(name, json)| Ok((name, body::<Value>(json.get())?))).collect()
    };
    Ok((tree(old)?, tree(new)?, Untouched(untouched)))
}

impl Untouched<'_> {
    /// The JSON of a side, whole again.
    pub fn joined_to(&self, side: &Value) -> String {
        #[derive(Serialize)]
        struct Whole<'a> {
            #[serde(flatten)]
            side: &'a Value,
            #[serde(flatten)]
            untouched: &'a Texts<'a>,
        }
        serde_json::to_string(&Whole { side, untouched: &self.0 }).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_differs_is_parsed_and_nothing_is_lost() {
        let before = json!({"metadata": {"name": "a"}, "spec": {"n": u64::MAX}, "status": 1, "gone": 1});
        let after = json!({"metadata": {"name": "a"}, "spec": {"n": u64::MAX}, "status": 2, "new": 1});
        let texts = [&before, &after].map(Value::to_string);
        let (old, new, untouched) = parse(&texts[0], &texts[1]).unwrap();
        assert_eq!(old, json!({"metadata": {"name": "a"}, "status": 1, "gone": 1}));
        assert_eq!(new, json!({"metadata": {"name": "a"}, "status": 2, "new": 1}));
        assert_eq!(untouched.joined_to(&new).parse::<Value>().unwrap(), after);
    }
}

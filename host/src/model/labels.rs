//! A label selector as Kubernetes resources spell it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::json::selector::Selector;

/// Every namespace has this label, with its name.
pub const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct LabelSelector {
    /// Labels that must all be there, with these values.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub match_labels: BTreeMap<String, String>,
    /// Requirements that must all hold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub match_expressions: Vec<Requirement>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Requirement {
    /// The label's name.
    pub key: String,
    /// In, NotIn, Exists or DoesNotExist.
    #[schemars(extend("enum" = ["In", "NotIn", "Exists", "DoesNotExist"]))]
    pub operator: String,
    /// For In and NotIn.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum InvalidRequirement {
    #[error("{0:?} is not a valid label name or value")]
    Label(String),
    #[error("the operator for {0:?} must be In or NotIn with values, or Exists or DoesNotExist without")]
    Operator(String),
    #[error("the labels and values may take 4096 bytes in all")]
    TooLong,
}

impl Requirement {
    pub fn new(key: &str, operator: &str, values: impl IntoIterator<Item = String>) -> Self {
        Self { key: key.into(), operator: operator.into(), values: values.into_iter().collect() }
    }

    fn text(&self) -> Result<String, InvalidRequirement> {
        let Self { key, operator, values } = self;
        // Each on its own, so that none can spell a second requirement.
        let is_plain = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
        let parts = values.iter().map(|value| (value, format!("a={value}")));
        for (part, alone) in parts.chain([(key, format!("!{key}"))]) {
            if !is_plain(part) || alone.parse::<Selector>().is_err() {
                return Err(InvalidRequirement::Label(part.clone()));
            }
        }
        match (operator.as_str(), values.is_empty()) {
            ("In" | "NotIn", false) => {
                Ok(format!("{key} {} ({})", operator.to_lowercase(), values.join(",")))
            }
            ("Exists", true) => Ok(key.clone()),
            ("DoesNotExist", true) => Ok(format!("!{key}")),
            _ => Err(InvalidRequirement::Operator(key.clone())),
        }
    }
}

impl LabelSelector {
    /// `None` if it compares numbers.
    pub fn of(selector: &Selector) -> Option<Self> {
        let mut own = Self::default();
        for (key, operator, values) in selector.expressions() {
            match (operator?, &values[..]) {
                ("In", [value]) if !own.match_labels.contains_key(key) => {
                    _ = own.match_labels.insert(key.into(), value.clone())
                }
                (operator, _) => own.match_expressions.push(Requirement::new(key, operator, values)),
            }
        }
        Some(own)
    }

    pub fn requirements(&self) -> impl Iterator<Item = Requirement> {
        let labels =
            self.match_labels.iter().map(|(key, value)| Requirement::new(key, "In", [value.clone()]));
        labels.chain(self.match_expressions.iter().cloned())
    }

    pub fn parse(&self) -> Result<Selector, InvalidRequirement> {
        let texts: Result<Vec<_>, _> = self.requirements().map(|requirement| requirement.text()).collect();
        texts?.join(",").parse().map_err(|_| InvalidRequirement::TooLong)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn parsed(selector: Value) -> Result<String, String> {
        let selector: LabelSelector = serde_json::from_value(selector).unwrap();
        selector.parse().map(|selector| selector.to_string()).map_err(|error| error.to_string())
    }

    #[test]
    fn each_operator_keeps_its_meaning_and_no_text_becomes_another_requirement() {
        let expressions = json!([
            {"key": "b", "operator": "NotIn", "values": ["x", "y"]},
            {"key": "c", "operator": "Exists"},
            {"key": "d.io/e", "operator": "DoesNotExist"},
        ]);
        let all = json!({"matchLabels": {"a": "1", "z": ""}, "matchExpressions": expressions});
        assert_eq!(parsed(all).unwrap(), "a=1,b notin (x,y),c,!d.io/e,z=");
        for labels in [json!({"a": "x,y"}), json!({"a": "x),b in (y"}), json!({"": "x"}), json!({"a": " x"})]
        {
            assert!(parsed(json!({"matchLabels": labels})).unwrap_err().contains("not a valid label"));
        }
        let bare = json!({"matchExpressions": [{"key": "a", "operator": "In"}]});
        assert!(parsed(bare).unwrap_err().contains("with values"));
    }
}

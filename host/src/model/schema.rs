//! Helpers for the resources' JSON forms and schemas.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use serde_json::Value;

use super::origin::Origin;
use crate::{
    json::{path::Path, selector::Selector},
    util::units::{Size, Span},
};

pub fn free_form(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

/// A host that cannot read a spec has no grant to go by and stops the plugin, so the server refuses what it can.
pub fn validation(rule: &str, message: &str) -> Value {
    serde_json::json!([{"rule": rule, "message": message}])
}

pub fn size_between(least: &str, most: &str) -> Value {
    let size = "quantity(string(self))";
    let rule =
        format!("!{size}.isLessThan(quantity('{least}')) && !{size}.isGreaterThan(quantity('{most}'))");
    validation(&rule, &format!("must be between {least} and {most}"))
}

pub fn span_between(least: &str, most: &str) -> Value {
    let rule = format!("duration(self) >= duration('{least}') && duration(self) <= duration('{most}')");
    validation(&rule, &format!("must be between {least} and {most}"))
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Serde and a schema for a type that is written as text.
macro_rules! written_as_text {
    ($type:ty, $schema:tt) => {
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                match Value::deserialize(deserializer)? {
                    Value::String(text) => text.parse(),
                    other => other.to_string().parse(),
                }
                .map_err(D::Error::custom)
            }
        }

        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn inline_schema() -> bool {
                true
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

written_as_text!(Size, {"x-kubernetes-int-or-string": true, "pattern": r"^[0-9]+(\.[0-9]+)?(Ki|Mi|Gi|k|M|G)?$"});
written_as_text!(Span, {"type": "string", "pattern": r"^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$"});
written_as_text!(Origin, {"type": "string", "pattern": "^https?://[^/?#@ ]+/?$"});
written_as_text!(Path, {"type": "string"});
written_as_text!(Selector, {"type": "string"});

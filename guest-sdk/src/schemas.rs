//! `JsonSchema` for the types whose derived schema would not suit a CRD.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::{Bytes, Condition, ConditionStatus, Conditions, StrictSpec, Time, Untyped};

macro_rules! schema {
    ($type:ident, |$generator:pat_param| $json:tt) => {
        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn inline_schema() -> bool {
                true
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                json_schema!($json)
            }
        }
    };
}

schema!(Time, |_| {"type": "string", "format": "date-time"});
schema!(Bytes, |_| {"type": "string", "format": "byte"});
schema!(Untyped, |_| {"type": "object", "x-kubernetes-preserve-unknown-fields": true});
schema!(ConditionStatus, |_| {"type": "string", "enum": ["True", "False", "Unknown"]});
schema!(Condition, |generator| {
    "type": "object",
    "required": ["type", "status"],
    "properties": {
        "type": {"type": "string"},
        "status": generator.subschema_for::<ConditionStatus>(),
        "reason": {"type": "string"},
        "message": {"type": "string"},
        "observedGeneration": {"type": "integer", "format": "int64"},
        "lastTransitionTime": generator.subschema_for::<Time>(),
    },
});
schema!(Conditions, |generator| {
    "type": "array",
    "items": generator.subschema_for::<Condition>(),
    "x-kubernetes-list-type": "map",
    "x-kubernetes-list-map-keys": ["type"],
});

impl<T: JsonSchema> JsonSchema for StrictSpec<T> {
    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn schema_id() -> Cow<'static, str> {
        T::schema_id()
    }

    fn inline_schema() -> bool {
        T::inline_schema()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        T::json_schema(generator)
    }
}

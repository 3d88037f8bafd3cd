use std::borrow::Cow;

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use crate::{Object, ObjectMeta, host::types};

/// Names a kind of object, at one version.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Kind {
    api_version: Cow<'static, str>,
    name: Cow<'static, str>,
    plural: Cow<'static, str>,
}

impl Kind {
    /// For a kind that is known only at run time, from settings for example.
    pub fn new(api_version: impl Into<String>, name: impl Into<String>, plural: impl Into<String>) -> Self {
        Self {
            api_version: api_version.into().into(),
            name: name.into().into(),
            plural: plural.into().into(),
        }
    }

    pub const fn of(api_version: &'static str, name: &'static str, plural: &'static str) -> Self {
        Self {
            api_version: Cow::Borrowed(api_version),
            name: Cow::Borrowed(name),
            plural: Cow::Borrowed(plural),
        }
    }

    pub fn api_version(&self) -> &str {
        &self.api_version
    }

    /// Empty for the core group.
    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn plural(&self) -> &str {
        &self.plural
    }

    pub(crate) fn from_host(kind: types::Kind) -> Self {
        Self::new(kind.api_version, kind.kind, "")
    }

    pub(crate) fn version(&self) -> &str {
        self.api_version.rsplit('/').next().unwrap_or_default()
    }

    /// Whether a manifest's watch or `kind`, or an object, has this `apiVersion` and `kind`.
    pub(crate) fn is_named_by(&self, json: &Value) -> bool {
        json["apiVersion"] == *self.api_version && json["kind"] == *self.name
    }

    /// `pods`, or `pods/eviction`.
    pub(crate) fn resource(&self, subresource: &str) -> String {
        match subresource {
            "" => self.plural().into(),
            _ => format!("{}/{subresource}", self.plural()),
        }
    }

    pub(crate) fn to_host(&self) -> types::Kind {
        types::Kind { api_version: self.api_version.to_string(), kind: self.name.to_string() }
    }
}

pub(crate) fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// A Rust type that stands for a kind. It need name only the fields that the plugin uses: a save leaves
/// the others as they are. Implement it with [`resource!`](crate::resource!).
pub trait Resource: Serialize + DeserializeOwned {
    const KIND: Kind;
}

/// Makes a struct with a `metadata: ObjectMeta` field a [`Resource`] and an [`Object`].
///
/// `resource!(Server, "metal.sidero.dev/v1alpha1", "servers")` takes the kind from the struct's name;
/// `resource!(Host as "BareMetalHost", "metal3.io/v1alpha1", "baremetalhosts")` spells it out.
#[macro_export]
macro_rules! resource {
    ($type:ident, $api_version:expr, $plural:expr) => {
        $crate::resource!($type as stringify!($type), $api_version, $plural);
    };
    ($type:ident as $kind:expr, $api_version:expr, $plural:expr) => {
        impl $crate::Resource for $type {
            const KIND: $crate::Kind = $crate::Kind::of($api_version, $kind, $plural);
        }

        impl $crate::Object for $type {
            fn meta(&self) -> &$crate::ObjectMeta {
                &self.metadata
            }

            fn meta_mut(&mut self) -> &mut $crate::ObjectMeta {
                &mut self.metadata
            }
        }
    };
}

#[cfg(feature = "k8s-openapi")]
impl<T: k8s_openapi::Resource + Serialize + DeserializeOwned> Resource for T {
    const KIND: Kind = Kind::of(T::API_VERSION, T::KIND, T::URL_PATH_SEGMENT);
}

/// An object of any kind, as JSON: `object["spec"]["size"]`.
///
/// Reach a kind with [`Context::untyped`](crate::Context::untyped). To reconcile one, name it with
/// [`Manifest::kind`](crate::Manifest::kind).
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Untyped {
    #[serde(default)]
    pub metadata: ObjectMeta,
    #[serde(flatten)]
    pub fields: Map<String, Value>,
}

impl Resource for Untyped {
    const KIND: Kind = Kind::of("", "", "");
}

impl Object for Untyped {
    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }

    fn kind(&self) -> Kind {
        let text = |field| self[field].as_str().unwrap_or_default();
        Kind::new(text("apiVersion"), text("kind"), "")
    }
}

impl std::ops::Index<&str> for Untyped {
    type Output = Value;

    fn index(&self, field: &str) -> &Value {
        self.fields.get(field).unwrap_or(&Value::Null)
    }
}

impl std::ops::IndexMut<&str> for Untyped {
    fn index_mut(&mut self, field: &str) -> &mut Value {
        self.fields.entry(field).or_insert(Value::Null)
    }
}

use std::{borrow::Cow, fmt, ops::Deref};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use crate::{Object, ObjectMeta, host::types};

/// Names a kind of object, at one version.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Kind {
    api_version: Text,
    name: Text,
    plural: Text,
}

/// kube gives its names only through functions, which a constant cannot call.
#[derive(Clone)]
enum Text {
    Known(Cow<'static, str>),
    #[cfg(feature = "kube")]
    From(fn() -> Cow<'static, str>),
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Known(text) => text,
            #[cfg(feature = "kube")]
            Self::From(function) => match function() {
                Cow::Borrowed(text) => text,
                // `CustomResource` and k8s-openapi never give one. It lasts only until the instance ends.
                Cow::Owned(text) => text.leak(),
            },
        }
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Text {}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl Kind {
    /// For a kind that is known only at run time, from settings for example.
    pub fn new(api_version: impl Into<String>, name: impl Into<String>, plural: impl Into<String>) -> Self {
        Self {
            api_version: Text::Known(api_version.into().into()),
            name: Text::Known(name.into().into()),
            plural: Text::Known(plural.into().into()),
        }
    }

    pub const fn of(api_version: &'static str, name: &'static str, plural: &'static str) -> Self {
        Self {
            api_version: Text::Known(Cow::Borrowed(api_version)),
            name: Text::Known(Cow::Borrowed(name)),
            plural: Text::Known(Cow::Borrowed(plural)),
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

    pub(crate) fn is_at_any_version(&self, api_version: &str, name: &str) -> bool {
        let well_formed = api_version.matches('/').count() <= 1;
        well_formed && name == self.name() && group_of(api_version) == self.group()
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
/// the others as they are. Implement it with [`resource!`](crate::resource!). With the features of those names, the
/// types of `k8s-openapi` and those that `kube` derives have it already.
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

#[cfg(all(feature = "k8s-openapi", not(feature = "kube")))]
impl<T: k8s_openapi::Resource + Serialize + DeserializeOwned> Resource for T {
    const KIND: Kind = Kind::of(T::API_VERSION, T::KIND, T::URL_PATH_SEGMENT);
}

// kube's trait covers the objects of k8s-openapi too.
#[cfg(feature = "kube")]
impl<T: kube_core::Resource<DynamicType = ()> + Serialize + DeserializeOwned> Resource for T {
    const KIND: Kind = Kind {
        api_version: Text::From(|| T::api_version(&())),
        name: Text::From(|| T::kind(&())),
        plural: Text::From(|| T::plural(&())),
    };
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

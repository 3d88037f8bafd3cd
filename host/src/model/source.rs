//! Where a component comes from, and the settings that it is given.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{FieldError, names, schema::validation};

pub type Settings = Map<String, Value>;

/// Where the component is: either a file or an OCI reference.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend(
    "x-kubernetes-validations" = validation("has(self.file) != has(self.oci)", "give either file or oci")
))]
pub struct Source {
    /// A path below the host's --plugin-dir. The plugin is swapped when the file changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// REGISTRY/REPOSITORY:TAG or @DIGEST. A tag is resolved once, when this changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oci: Option<String>,
    /// A kubernetes.io/dockerconfigjson Secret for the registry. It is read again for every pull.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_secret: Option<Reference>,
}

impl Source {
    /// Whether both name one file or reference, whatever the credentials.
    pub fn is_same_place(&self, other: &Self) -> bool {
        (&self.file, &self.oci) == (&other.file, &other.oci)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reference {
    /// The object's namespace.
    pub namespace: String,
    /// The object's name.
    pub name: String,
}

impl Reference {
    pub(super) fn validate(&self, field: &str) -> Result<(), FieldError> {
        let checked = names::check_namespace(&self.namespace).and(names::check_name(&self.name));
        checked.map_err(|error| FieldError::new(field, error))
    }
}

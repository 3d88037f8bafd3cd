use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Kind,
    manifest::Role,
    schema::free_form,
    source::{Settings, Source},
};

/// One component with one set of settings.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RevisionStatus {
    /// Identifies the digest and the settings together.
    pub revision: String,
    /// The digest of the file, or of the OCI manifest.
    pub digest: String,
    /// The version that its manifest states.
    pub version: String,
    /// Whose signatures were accepted: keys by their names in a TrustPolicy, keyless signers by their subjects.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub signer: String,
    /// The apiVersion of the kind that it reconciles.
    pub api_version: String,
    /// The kind that it reconciles.
    pub kind: String,
    /// controller or observer.
    #[schemars(with = "String")]
    pub role: Role,
    pub source: Source,
    /// The settings that it runs with.
    #[serde(default)]
    #[schemars(schema_with = "free_form")]
    pub settings: Settings,
}

impl RevisionStatus {
    pub fn primary(&self) -> Kind {
        Kind::new(&self.api_version, &self.kind)
    }
}

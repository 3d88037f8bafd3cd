//! The TrustPolicy resource. The doc comments become the CRD's descriptions.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::FieldError;

/// Whose signatures let a plugin run. A plugin runs if any policy that matches it is satisfied.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "pintle.dev", version = "v1alpha1", kind = "TrustPolicy", category = "pintle")]
#[kube(doc = "Says whose signatures a Pintle host accepts, and for which plugins.")]
#[kube(
    printcolumn = r#"{"name":"Match","type":"string","jsonPath":".spec.match"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TrustPolicySpec {
    /// Patterns for REGISTRY/REPOSITORY, with no tag, or for file:NAME. A * stands for any text, slashes included.
    #[serde(rename = "match")]
    #[schemars(length(min = 1))]
    pub patterns: Vec<String>,
    /// Signers that hold a key.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keys: Vec<TrustedKey>,
    /// Signers that a Sigstore certificate authority vouches for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keyless: Vec<TrustedIdentity>,
    /// How many entries of keys and keyless must have signed, each being a different signer. Default 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub threshold: Option<u32>,
    /// The text of a Sigstore trusted_root.json, for keyless. Default: the public instance's, as built into the host.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trusted_root: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TrustedKey {
    /// What a Plugin's status calls this signer.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// An ECDSA, RSA or Ed25519 public key, as in cosign.pub.
    pub pem: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TrustedIdentity {
    /// The OIDC issuer, exactly.
    #[schemars(length(min = 1))]
    pub issuer: String,
    /// The certificate's whole URI or e-mail address. A * stands for any text.
    #[schemars(length(min = 1))]
    pub subject_pattern: String,
}

impl TrustPolicy {
    /// Reads a TrustPolicy from the cluster or a file. An error names the field.
    pub fn parse(document: &Value) -> Result<Self, FieldError> {
        super::check_envelope(document)?;
        #[derive(Deserialize)]
        struct Document {
            spec: TrustPolicySpec,
        }
        let Document { spec } = super::from_value(document)?;
        let name = document["metadata"]["name"]
            .as_str()
            .ok_or_else(|| FieldError::new("metadata.name", "a TrustPolicy needs one"))?;
        if spec.patterns.is_empty() {
            return Err(FieldError::new(
                "spec.match",
                r#"give at least one pattern, such as "registry.example/acme/*""#,
            ));
        }
        if spec.threshold == Some(0) {
            return Err(FieldError::new("spec.threshold", "it must be at least 1"));
        }
        if spec.keys.iter().any(|key| key.name.is_empty()) {
            return Err(FieldError::new("spec.keys", "every key needs a name"));
        }
        Ok(Self::new(name, spec))
    }

    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }
}

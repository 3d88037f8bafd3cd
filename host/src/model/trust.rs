//! The TrustPolicy resource. The doc comments become the CRD's descriptions.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{FieldError, status::Condition};
use crate::util::text::{printable, shorten};

/// Whose signatures let a plugin run. A plugin runs if any policy that matches it is satisfied.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "pintle.dev",
    version = "v1alpha1",
    kind = "TrustPolicy",
    status = "TrustPolicyStatus",
    category = "pintle"
)]
#[kube(doc = "Says whose signatures a Pintle host accepts, and for which plugins.")]
#[kube(
    printcolumn = r#"{"name":"Match","type":"string","jsonPath":".spec.match"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Message","type":"string","priority":1,"jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#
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

/// What a host that requires signatures has made of the spec.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TrustPolicyStatus {
    /// The generation that this status is about.
    #[serde(default)]
    pub observed_generation: i64,
    /// Ready, which is False if any part of the policy can have no effect. The other parts stay in force.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

impl TrustPolicyStatus {
    /// The status that follows this one.
    pub fn concluding(&self, problems: &[String], generation: i64, now: &str) -> Self {
        let (status, reason, message) = match problems {
            [] => ("True", "Valid", "all of it is in force".into()),
            _ => ("False", "Invalid", shorten(&printable(&problems.join("; ")), 2000)),
        };
        let unchanged = self.conditions.iter().find(|old| old.status == status);
        let ready = Condition {
            r#type: "Ready".into(),
            status: status.into(),
            reason: reason.into(),
            message,
            observed_generation: generation,
            last_transition_time: unchanged.map_or(now, |old| &old.last_transition_time).into(),
        };
        Self { observed_generation: generation, conditions: vec![ready] }
    }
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

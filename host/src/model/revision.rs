use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    FieldError, Kind,
    manifest::Role,
    schema::free_form,
    settings::SecretSetting,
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
    /// The apiVersion of the kind that it reconciles; with several controllers, of the first.
    pub api_version: String,
    /// The kind that it reconciles; with several controllers, the first.
    pub kind: String,
    /// Its controllers, if its manifest names them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub controllers: Option<Vec<ControllerStatus>>,
    /// controller or observer.
    #[schemars(with = "String")]
    pub role: Role,
    pub source: Source,
    /// The settings that it runs with.
    #[serde(default)]
    #[schemars(schema_with = "free_form")]
    pub settings: Settings,
    /// Those that come from Secrets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub settings_from: Vec<SecretSetting>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ControllerStatus {
    /// What spec.controllers calls it.
    pub name: String,
    /// The apiVersion of the kind that it reconciles.
    pub api_version: String,
    /// The kind that it reconciles.
    pub kind: String,
}

impl RevisionStatus {
    /// The distinct kinds that these of its controllers reconcile. `None` selects all.
    pub fn kinds(&self, selected: Option<&[String]>) -> Vec<Kind> {
        let Some(controllers) = &self.controllers else { return vec![self.primary()] };
        let mut kinds: Vec<Kind> = Vec::new();
        for controller in
            controllers.iter().filter(|own| selected.is_none_or(|names| names.contains(&own.name)))
        {
            let kind = Kind::new(&controller.api_version, &controller.kind);
            if !kinds.iter().any(|known| known.same_objects(&kind)) {
                kinds.push(kind);
            }
        }
        kinds
    }

    /// Fails if `selected` names controllers, and none of those that this revision has.
    pub fn check_selection(&self, selected: Option<&[String]>) -> Result<(), FieldError> {
        let own: Vec<_> = self.controllers.iter().flatten().map(|own| &own.name).collect();
        if own.is_empty() || selected.is_none_or(<[_]>::is_empty) || !self.kinds(selected).is_empty() {
            return Ok(());
        }
        let why = format!("revision {} would run none of its controllers; it has {own:?}", self.revision);
        Err(FieldError::new("spec.controllers", why))
    }

    pub fn primary(&self) -> Kind {
        Kind::new(&self.api_version, &self.kind)
    }
}

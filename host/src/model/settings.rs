//! Settings that come from Secrets.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    FieldError,
    source::{Reference, Settings},
};
use crate::json::path::Path;

const MOST: usize = 64;
/// Stands for a value wherever the value must not be.
pub const PLACEHOLDER: &str = "(from a Secret)";

/// One setting that is a key of a Secret.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SecretSetting {
    /// The Secret. The host reads it, so the plugin needs no right to it.
    pub secret: Reference,
    /// The key in its data. The value must be UTF-8 text.
    pub key: String,
    /// The place in the settings that it fills, such as auth.token.
    pub path: Path,
}

/// `settings` with a text at each path. Only after [`validate`] does each have a place.
pub fn filled<'a>(settings: &Settings, texts: impl IntoIterator<Item = (&'a Path, &'a str)>) -> Value {
    let mut whole = Value::from(settings.clone());
    for (path, text) in texts {
        if let Some(place) = place(&mut whole, path) {
            *place = text.into();
        }
    }
    whole
}

pub fn with_placeholders(settings: &Settings, from: &[SecretSetting]) -> Value {
    filled(settings, from.iter().map(|setting| (&setting.path, PLACEHOLDER)))
}

pub fn validate(settings: &Settings, from: &[SecretSetting]) -> Result<(), FieldError> {
    const FIELD: &str = "spec.settingsFrom";
    if from.len() > MOST {
        return Err(FieldError::new(FIELD, format!("at most {MOST} are allowed")));
    }
    let mut whole = Value::from(settings.clone());
    for SecretSetting { secret, path, .. } in from {
        secret.validate(FIELD)?;
        let taken = || FieldError::new(FIELD, format!("another setting is in the way of {path}"));
        *place(&mut whole, path).filter(|place| place.is_null()).ok_or_else(taken)? = PLACEHOLDER.into();
    }
    Ok(())
}

/// `None` if something on the way is no object.
fn place<'a>(whole: &'a mut Value, path: &Path) -> Option<&'a mut Value> {
    path.names()
        .iter()
        .try_fold(whole, |parent, name| (parent.is_object() || parent.is_null()).then(|| &mut parent[name]))
}

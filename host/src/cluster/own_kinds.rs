//! Reads objects of the host's own kinds, each member on its own, so that a spec that cannot be read hides nothing else.

use serde_json::Value;

use super::Object;
use crate::model::{FieldError, plugin::Plugin, trust::TrustPolicy};

impl Object {
    pub fn plugin(&self) -> Result<Plugin, FieldError> {
        Plugin::parse(&self.tree(&["metadata", "spec", "status"])?)
    }

    pub fn plugin_without_spec(&self) -> Result<Plugin, FieldError> {
        Plugin::without_spec(&self.tree(&["metadata", "status"])?)
    }

    pub fn trust_policy(&self) -> Result<TrustPolicy, FieldError> {
        TrustPolicy::parse(&self.tree(&["apiVersion", "kind", "metadata", "spec"])?)
    }

    fn tree(&self, members: &[&str]) -> Result<Value, FieldError> {
        members.iter().map(|name| Ok((*name, self.member(name)?))).collect()
    }
}

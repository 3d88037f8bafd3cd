//! The writes that point the API server at the host.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{CONFIGURATION_KINDS, configuration_name};
use crate::{
    cluster::{Action, Client, Freshness, Objects, Write},
    model::{
        CallError, Code, Key, Kind,
        plugin::{self, FIELD_MANAGER},
        status::{Reason, Verdict},
        webhook::CONVERTER,
    },
    rollout::binding::converters::taken,
};

const CONFIGURATION_VERSION: &str = "admissionregistration.k8s.io/v1";

/// The configurations of one plugin.
pub struct Configurations {
    pub client: Client,
    pub plugin: String,
    /// That of its Plugin, if it has one.
    pub uid: Option<String>,
    /// Whether each has entries on record. If not, having no right to look is as good as finding none.
    pub are_registered: [bool; 2],
}

impl Configurations {
    /// Returns the entries of the mutating and the validating one. `entries` is given those that are stored, and whether
    /// they are mutating. A failure with one does not keep it from the other.
    pub async fn set(
        &self,
        entries: impl Fn(Vec<Value>, bool) -> Vec<Value>,
        dry_run: bool,
    ) -> Result<[Vec<Value>; 2], Verdict> {
        let mutating = self.set_one(0, &entries, dry_run).await;
        let validating = self.set_one(1, &entries, dry_run).await;
        Ok([mutating?, validating?])
    }

    async fn set_one(
        &self,
        which: usize,
        entries: &impl Fn(Vec<Value>, bool) -> Vec<Value>,
        dry_run: bool,
    ) -> Result<Vec<Value>, Verdict> {
        let (kind, name) = (CONFIGURATION_KINDS[which], configuration_name(&self.plugin));
        let written = self.write(kind, &name, |stored| entries(stored, which == 0), dry_run).await;
        let has_none = || entries(Vec::new(), which == 0).is_empty();
        match written {
            Err(error) if error.status == Some(403) && has_none() && !self.are_registered[which] => {
                Ok(Vec::new())
            }
            Err(error) if error.status == Some(403) && has_none() => {
                let remedy = "Give the host get and patch on it until that is done";
                let why = format!("cannot take the old webhooks out of the {kind} {name}. {remedy}: {error}");
                Err(Reason::PermissionsMissing.because(why))
            }
            Err(error) if error.status == Some(422) => {
                let why = format!("the API server refuses the plugin's webhooks: {error}");
                Err(Reason::InvalidPlugin.because(why))
            }
            result => result.map_err(|error| failure(&format!("the {kind} {name}"), &error)),
        }
    }

    async fn write(
        &self,
        kind: &str,
        name: &str,
        entries: impl FnOnce(Vec<Value>) -> Vec<Value>,
        dry_run: bool,
    ) -> Result<Vec<Value>, CallError> {
        let (resource, key) =
            (self.client.require(&Kind::new(CONFIGURATION_VERSION, kind)).await?, Key::new("", name));
        let stored = CallError::optional(self.client.get(&resource, &key, Freshness::LIVE).await)?;
        let present = stored
            .as_ref()
            .and_then(|stored| stored.member("webhooks").ok()?.as_array().cloned())
            .unwrap_or_default();
        let entries = entries(present.clone());
        if entries == present {
            return Ok(entries);
        }
        let (action, body) = match stored {
            // So that an attempt which was given up cannot land after a later one.
            Some(stored) => (
                Action::merge(""),
                json!({"metadata": {"resourceVersion": stored.metadata().resource_version.0}, "webhooks": entries}),
            ),
            None => {
                let owner = |uid| json!({"apiVersion": plugin::API_VERSION, "kind": "Plugin", "name": self.plugin, "uid": uid});
                let owners: Vec<_> = self.uid.iter().map(owner).collect();
                (
                    Action::Create,
                    json!({"metadata": {"name": name, "ownerReferences": owners}, "webhooks": entries}),
                )
            }
        };
        self.client
            .write(Write { dry_run, ..Write::new(&resource, &key, action, body, FIELD_MANAGER) })
            .await
            .map(|_| entries)
    }
}

/// Returns the versions that the CRD serves or has stored.
///
/// With no `conversion`, it only gives up the plugin's claim. The webhook stays, since without one the server would
/// relabel objects instead of converting them.
pub async fn set_conversion(
    client: &Client,
    plugin: &str,
    crd: &str,
    conversion: Option<Value>,
) -> Result<BTreeSet<String>, Verdict> {
    let failed = |error| failure(&format!("the conversion of {crd}"), &error);
    let resource = client
        .require(&Kind::new("apiextensions.k8s.io/v1", "CustomResourceDefinition"))
        .await
        .map_err(failed)?;
    let key = Key::new("", crd);
    let stored =
        match CallError::optional(client.get(&resource, &key, Freshness::LIVE).await).map_err(failed)? {
            Some(stored) => stored,
            None if conversion.is_none() => return Ok(BTreeSet::new()),
            None => {
                return Err(Reason::WaitingForCRD
                    .because(format!("the CRD {crd}, which it converts, is not installed")));
            }
        };
    let document = stored.document().map_err(failed)?;
    let served = document
        .root()
        .get("spec")
        .get("versions")
        .items()
        .filter(|version| version.get("served").text() == "true");
    let in_use = served
        .map(|version| version.get("name"))
        .chain(document.root().get("status").get("storedVersions").items());
    let in_use = in_use.filter_map(|name| Some(name.as_str()?.into_owned())).collect();
    let converter = document.root().get("metadata").get("annotations").get(CONVERTER).as_str();
    let (claim, conversion) = match (conversion, converter.as_deref()) {
        (Some(_), Some(other)) if other != plugin => {
            return Err(taken(crd, other));
        }
        (Some(conversion), _) => (Some(plugin), Some(conversion)),
        (None, Some(own)) if own == plugin => (None, None),
        (None, _) => return Ok(in_use),
    };
    let present: Option<Value> = document.root().get("spec").get("conversion").text().parse().ok();
    if converter.as_deref() == claim && present == conversion {
        return Ok(in_use);
    }
    let mut patch = json!({"metadata": {"resourceVersion": stored.metadata().resource_version.0, "annotations": {CONVERTER: claim}}});
    if let Some(mut conversion) = conversion {
        // Whichever is not in use becomes null, which removes it.
        ["url", "service"].into_iter().for_each(|form| _ = &mut conversion["webhook"]["clientConfig"][form]);
        patch["spec"] = json!({"conversion": conversion});
    }
    let merge = Action::merge("");
    client
        .write(Write::new(&resource, &key, merge, patch, FIELD_MANAGER))
        .await
        .map(|_| in_use)
        .map_err(failed)
}

fn failure(what: &str, error: &CallError) -> Verdict {
    match (error.status, error.code) {
        (Some(403), _) => Reason::PermissionsMissing
            .because(format!("cannot write {what}. Apply what `pintle scaffold` prints: {error}")),
        (_, Code::Conflict) => Reason::Loading.because(format!("registering {what}")),
        _ => Reason::Degraded.because(format!("cannot write {what}: {error}")),
    }
}

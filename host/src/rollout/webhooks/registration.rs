//! The writes that point the API server at the host.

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
};

const CONFIGURATION_VERSION: &str = "admissionregistration.k8s.io/v1";

/// Makes these the entries of the plugin's mutating and its validating configuration. `uid` is that of its Plugin, if
/// it has one. Unless `were_registered`, having no right to look is as good as finding none to remove.
pub async fn set_admission(
    client: &Client,
    plugin: &str,
    uid: Option<&str>,
    entries: [Vec<Value>; 2],
    were_registered: [bool; 2],
) -> Result<(), Verdict> {
    for ((kind, entries), was_registered) in CONFIGURATION_KINDS.into_iter().zip(entries).zip(were_registered)
    {
        let is_needless = entries.is_empty() && !was_registered;
        match set_entries(client, kind, plugin, uid, entries).await {
            Err(error) if error.status == Some(403) && is_needless => {}
            result => result
                .map_err(|error| failure(&format!("the {kind} {}", configuration_name(plugin)), &error))?,
        }
    }
    Ok(())
}

async fn set_entries(
    client: &Client,
    kind: &str,
    plugin: &str,
    uid: Option<&str>,
    entries: Vec<Value>,
) -> Result<(), CallError> {
    let (resource, key) = (
        client.require(&Kind::new(CONFIGURATION_VERSION, kind)).await?,
        Key::new("", &configuration_name(plugin)),
    );
    let stored = CallError::optional(client.get(&resource, &key, Freshness::LIVE).await)?;
    let present = stored.as_ref().and_then(|stored| stored.member("webhooks").ok()).unwrap_or_default();
    if present.as_array().map_or(entries.is_empty(), |present| *present == entries) {
        return Ok(());
    }
    let (action, body) = match stored {
        Some(_) => (Action::merge(""), json!({"webhooks": entries})),
        None => {
            let owners: Vec<_> = uid.map(|uid| json!({"apiVersion": plugin::API_VERSION, "kind": "Plugin", "name": plugin, "uid": uid})).into_iter().collect();
            (
                Action::Create,
                json!({"metadata": {"name": key.name(), "ownerReferences": owners}, "webhooks": entries}),
            )
        }
    };
    client.write(Write::new(&resource, &key, action, body, FIELD_MANAGER)).await.map(drop)
}

/// With no `conversion`, it only gives up the plugin's claim. The webhook stays, since without one the server would
/// relabel objects instead of converting them.
pub async fn set_conversion(
    client: &Client,
    plugin: &str,
    crd: &str,
    conversion: Option<Value>,
) -> Result<(), Verdict> {
    let failed = |error| failure(&format!("the conversion of {crd}"), &error);
    let resource = client
        .require(&Kind::new("apiextensions.k8s.io/v1", "CustomResourceDefinition"))
        .await
        .map_err(failed)?;
    let key = Key::new("", crd);
    let stored =
        match CallError::optional(client.get(&resource, &key, Freshness::LIVE).await).map_err(failed)? {
            Some(stored) => stored,
            None if conversion.is_none() => return Ok(()),
            None => {
                return Err(Reason::WaitingForCRD
                    .because(format!("the CRD {crd}, which it converts, is not installed")));
            }
        };
    let document = stored.document().map_err(failed)?;
    let converter = document.root().get("metadata").get("annotations").get(CONVERTER).as_str();
    let (claim, conversion) = match (conversion, converter.as_deref()) {
        (Some(_), Some(other)) if other != plugin => {
            return Err(Reason::KindConflict.because(format!("plugin {other:?} already converts {crd}. If it is gone, remove the CRD's annotation {CONVERTER}")));
        }
        (Some(conversion), _) => (Some(plugin), Some(conversion)),
        (None, Some(own)) if own == plugin => (None, None),
        (None, _) => return Ok(()),
    };
    let present: Option<Value> = document.root().get("spec").get("conversion").text().parse().ok();
    if converter.as_deref() == claim && present == conversion {
        return Ok(());
    }
    let mut patch = json!({"metadata": {"resourceVersion": stored.metadata().resource_version.0, "annotations": {CONVERTER: claim}}});
    if let Some(mut conversion) = conversion {
        // Whichever is not in use becomes null, which removes it.
        ["url", "service"].into_iter().for_each(|form| _ = &mut conversion["webhook"]["clientConfig"][form]);
        patch["spec"] = json!({"conversion": conversion});
    }
    let merge = Action::merge("");
    client.write(Write::new(&resource, &key, merge, patch, FIELD_MANAGER)).await.map(drop).map_err(failed)
}

fn failure(what: &str, error: &CallError) -> Verdict {
    match (error.status, error.code) {
        (Some(403), _) => Reason::PermissionsMissing
            .because(format!("cannot write {what}. Apply what `pintle scaffold` prints: {error}")),
        (_, Code::Conflict) => Reason::Loading.because(format!("registering {what}")),
        _ => Reason::Degraded.because(format!("cannot write {what}: {error}")),
    }
}

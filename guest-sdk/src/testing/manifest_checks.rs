//! The host's refusals that are easiest to run into when putting an operator together.

use std::collections::BTreeSet;

use serde_json::Value;

use super::world::entries;

pub fn check(manifest: Value) -> Result<Value, String> {
    let list = |member| entries(&manifest[member]);
    let has_webhooks = list("webhooks").chain(list("conversions")).next().is_some();
    let has_kind = manifest["kind"].is_object();
    if !has_kind && !has_webhooks && list("controllers").next().is_none() {
        return Err("a plugin needs a controller or a webhook".into());
    }
    if manifest["role"] == "observer" && (!has_kind || has_webhooks) {
        return Err("an observer is one Controller, with no webhooks".into());
    }
    if !has_kind && list("watches").any(|watch| watch["trigger"]["type"] != "none") {
        return Err("outside a controller, a watch's trigger must be Trigger::none".into());
    }
    let watches =
        list("controllers").flat_map(|controller| entries(&controller["watches"])).chain(list("watches"));
    let indexes = watches.flat_map(|watch| {
        let kind = format!("{}, {}", watch["apiVersion"], watch["kind"]);
        entries(&watch["computedIndexes"]).map(move |name| format!("the index {name} of {kind}"))
    });
    let webhooks = list("webhooks").map(|webhook| {
        let role = if webhook["mutating"] == true { "defaulting" } else { "validating" };
        format!("the {role} webhook {}", webhook["name"])
    });
    let names = (indexes.chain(webhooks))
        .chain(list("controllers").map(|controller| format!("the controller {}", controller["name"])))
        .chain(list("metrics").map(|metric| format!("the metric {}", metric["name"])));
    let mut seen = BTreeSet::new();
    for name in names {
        if let Some(name) = seen.replace(name) {
            return Err(format!("{name} is declared twice"));
        }
    }
    Ok(manifest)
}

//! What set-up is told of the repository. The SDK's `setup.Input` reads it.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, Result, bail};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{
    documents::{BINDINGS, CRDS, Document, ROLES, WEBHOOKS},
    kustomize,
    options::Options,
    roles,
};
use crate::{
    json::values::without_nulls,
    model::{self, webhook::Webhook},
    util::{file, units::Size},
};

/// Leaves room for the rest of a manifest.
const LARGEST_CRDS: Size = Size::mebibytes(3);
const LARGEST_FILE: Size = Size::mebibytes(4);

pub fn read(dir: &Path, name: &str, options: &Options, warnings: &mut Vec<String>) -> Result<Value> {
    let roles = ROLES.read(dir, options.rbac.as_deref())?;
    if roles.is_empty() && options.rbac.is_none() {
        bail!("there is no role in {}: name the operator's with --rbac", ROLES.usual_path);
    }
    let bindings = BINDINGS.read_beside(dir, &roles)?;
    let rules = roles::rules(&roles::bound(roles, &bindings), warnings)?;
    let crds = CRDS.read(dir, options.crds.as_deref())?;
    let configurations = WEBHOOKS.read(dir, options.webhooks.as_deref())?;
    for (sort, given) in [(ROLES, &options.rbac), (CRDS, &options.crds), (WEBHOOKS, &options.webhooks)] {
        if given.is_none() {
            warnings.extend(kustomize::warnings(dir, &sort)?);
        }
    }
    let mut webhooks = Vec::new();
    for Document { place, object } in &configurations {
        for entry in object["webhooks"].as_array().into_iter().flatten() {
            let read = webhook(without_nulls(entry), object["kind"] == WEBHOOKS.kinds[0], place, warnings);
            webhooks.push(read.with_context(|| format!("{place}: the webhook {}", entry["name"]))?);
        }
    }
    let manifest = json!({
        "name": name,
        "version": options.version.as_deref().unwrap_or("0.0.0"),
        // Any operator may use net/http, and the grant names the origins.
        "permissions": {"rules": rules, "http": true},
        "crds": shipped(&crds, warnings),
    });
    let resources: Vec<_> = crds.iter().flat_map(|crd| resources(&crd.object)).collect();
    let read = |(path, source): &(String, String)| {
        anyhow::Ok((path.clone(), BASE64_STANDARD.encode(file::read(&dir.join(source), LARGEST_FILE)?)))
    };
    Ok(json!({
        "files": options.files.iter().map(read).collect::<Result<BTreeMap<_, _>>>()?,
        "manifest": manifest,
        "rules": rules,
        "resources": resources,
        "crds": crds.iter().filter_map(|crd| versioned(crd).transpose()).collect::<Result<Vec<_>>>()?,
        "webhooks": webhooks,
        "leaveOut": options.leave_out,
        "absent": options.absent,
    }))
}

fn shipped(crds: &[Document], warnings: &mut Vec<String>) -> Value {
    let text = |crd: &Document| {
        let mut object = crd.object.clone();
        // Older generators write these, and a conversion points at a Service that the host replaces.
        for (parent, member) in [("", "status"), ("/metadata", "creationTimestamp"), ("/spec", "conversion")]
        {
            object.pointer_mut(parent).and_then(Value::as_object_mut).map(|parent| parent.remove(member));
        }
        object.to_string()
    };
    let texts: Value = crds.iter().map(text).collect();
    if texts.to_string().len() <= LARGEST_CRDS.bytes() {
        return texts;
    }
    warnings.push(format!(
        "the CRDs take more than {LARGEST_CRDS}, so the plugin does not carry them: apply them yourself"
    ));
    json!([])
}

fn resources(crd: &Value) -> impl Iterator<Item = Value> {
    let spec = &crd["spec"];
    spec["versions"].as_array().into_iter().flatten().map(move |version| {
        let [group, version] =
            [&spec["group"], &version["name"]].map(|text| text.as_str().unwrap_or_default());
        json!({
            "apiVersion": format!("{group}/{version}"),
            "kind": spec["names"]["kind"],
            "resource": spec["names"]["plural"],
            "namespaced": spec["scope"] != "Cluster",
        })
    })
}

/// `None` if it has nothing to convert.
fn versioned(Document { place, object }: &Document) -> Result<Option<Value>> {
    let spec = &object["spec"];
    let Some(versions @ [first, _, ..]) = spec["versions"].as_array().map(Vec::as_slice) else {
        return Ok(None);
    };
    let client = &spec["conversion"]["webhook"]["clientConfig"];
    let path = (spec["conversion"]["strategy"] == "Webhook").then(|| path_of(client));
    Ok(Some(json!({
        "name": object["metadata"]["name"],
        "place": place,
        "group": spec["group"],
        "kind": spec["names"]["kind"],
        "versions": versions.iter().map(|version| &version["name"]).collect::<Vec<_>>(),
        "conversionPath": path.transpose().with_context(|| place.clone())?,
        "schemasDiffer": versions.iter().any(|version| version["schema"] != first["schema"]),
    })))
}

fn path_of(client: &Value) -> Result<String> {
    Ok(match client["url"].as_str() {
        Some(url) => url::Url::parse(url).context("clientConfig.url")?.path().into(),
        None => client["service"]["path"].as_str().unwrap_or("/").into(),
    })
}

fn webhook(mut entry: Value, is_mutating: bool, place: &str, warnings: &mut Vec<String>) -> Result<Value> {
    let members = entry.as_object_mut().context("it is not a mapping")?;
    let [client, side_effects, _] = ["clientConfig", "sideEffects", "admissionReviewVersions"]
        .map(|name| members.remove(name).unwrap_or_default());
    members.insert("mutating".into(), is_mutating.into());
    let declared: Webhook = model::from_value(&entry)?;
    let path = path_of(&client)?;
    if side_effects == "NoneOnDryRun" {
        warnings.push(format!(
            "{place}: the webhook {} has side effects, but a plugin's webhook can only read",
            declared.name
        ));
    }
    Ok(
        json!({"name": declared.name, "path": path, "mutating": is_mutating, "place": place, "declared": declared}),
    )
}

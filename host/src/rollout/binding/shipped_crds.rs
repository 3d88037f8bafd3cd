//! A plugin that ships CRDs waits until the cluster has their versions and fields, or the server would
//! silently drop what it writes.

use serde_json::Value;

use crate::{
    cluster::{Api, Request},
    json::path,
    model::{
        Code,
        manifest::Manifest,
        status::{Reason, Verdict},
    },
};

pub async fn check(api: &Api, manifest: &Manifest) -> Result<(), Verdict> {
    for shipped in manifest.shipped_crds().map_err(|error| Reason::InvalidPlugin.because(error))? {
        let name = shipped["metadata"]["name"].as_str().unwrap_or_default();
        let request = Request::get(format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}"));
        let lack = match api.fetch(request).await {
            Ok(installed) => lack(&shipped, &installed),
            Err(error) if error.code == Code::NotFound => Some("is not installed".into()),
            Err(error) => {
                let reason =
                    if error.code == Code::Forbidden { Reason::PermissionsMissing } else { Reason::Degraded };
                return Err(reason.because(format!("cannot read the CRD {name}: {error}")));
            }
        };
        if let Some(lack) = lack {
            return Err(Reason::WaitingForCRD.because(format!(
                "the CRD {name} {lack}: apply the one that `pintle scaffold --crds only` prints"
            )));
        }
    }
    Ok(())
}

fn lack(shipped: &Value, installed: &Value) -> Option<String> {
    let served = |crd: &Value| {
        crd["spec"]["versions"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|version| version["served"] == true)
            .cloned()
            .collect::<Vec<_>>()
    };
    let present = served(installed);
    served(shipped).iter().find_map(|wanted| {
        let name = wanted["name"].as_str().unwrap_or_default();
        let Some(present) = present.iter().find(|present| present["name"] == name) else {
            return Some(format!("does not serve {name}"));
        };
        let field =
            missing_field("", &wanted["schema"]["openAPIV3Schema"], &present["schema"]["openAPIV3Schema"])?;
        Some(format!("has no {field} in {name}"))
    })
}

fn missing_field(at: &str, wanted: &Value, present: &Value) -> Option<String> {
    if !wanted.is_object() {
        return None;
    }
    let keeps_any = present["x-kubernetes-preserve-unknown-fields"] == true;
    let in_properties = wanted["properties"].as_object().into_iter().flatten().find_map(|(name, wanted)| {
        let implicit = at.is_empty() && ["apiVersion", "kind", "metadata"].contains(&name.as_str());
        match present["properties"].get(name).or(present.get("additionalProperties")) {
            _ if implicit => None,
            Some(present) => missing_field(&path::join(at, name), wanted, present),
            None => (!keeps_any).then(|| path::join(at, name)),
        }
    });
    let within = |part| present.get(part).and_then(|present| missing_field(at, &wanted[part], present));
    in_properties.or_else(|| within("items")).or_else(|| within("additionalProperties"))
}

//! The annotations that stop deployment tools from deleting a CRD, and with it every object of its kind.

use std::collections::BTreeMap;

const ARGO_CD: &str = "argocd.argoproj.io/sync-options";

/// Adds Helm's, Flux's and Argo CD's. Argo CD's other options stay.
pub fn annotate(annotations: &mut BTreeMap<String, String>) {
    let options = annotations.get(ARGO_CD).into_iter().flat_map(|options| options.split(',')).map(str::trim);
    let others = options.filter(|option| !matches!(option.split('=').next(), Some("" | "Prune" | "Delete")));
    let options = others.chain(["Prune=false", "Delete=false"]).collect::<Vec<_>>().join(",");
    annotations.insert(ARGO_CD.into(), options);
    annotations.insert("helm.sh/resource-policy".into(), "keep".into());
    annotations.insert("kustomize.toolkit.fluxcd.io/prune".into(), "disabled".into());
}

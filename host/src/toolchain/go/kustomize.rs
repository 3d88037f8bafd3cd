//! The build does not run kustomize, and warns of what that would have changed.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::documents::{self, CRDS, Sort};

const PATCHES: [&str; 3] = ["patches", "patchesStrategicMerge", "patchesJson6902"];
const WHOLE: &str = "config/default/kustomization.yaml";

pub fn warnings(dir: &Path, sort: &Sort) -> Result<Vec<String>> {
    let own = Path::new(sort.usual_path).with_file_name("kustomization.yaml");
    let mut warnings = Vec::new();
    for path in [&own, Path::new(WHOLE)].into_iter().filter(|path| dir.join(path).is_file()) {
        let kustomization = documents::read(&dir.join(path))?.pop().unwrap_or_default();
        let matters = |patch: &Value| {
            let file =
                patch.as_str().or(patch["path"].as_str()).map(|name| dir.join(path).with_file_name(name));
            let contents = file.and_then(|file| documents::read(&file).ok()).unwrap_or_default();
            let text = format!("{patch}{}", Value::from(contents));
            // The host does the work of these two.
            !["webhook_in_", "cainjection"].iter().any(|usual| text.contains(usual))
                && (path == own || sort.kinds.iter().any(|kind| text.contains(kind)))
        };
        let has_patches =
            PATCHES.iter().filter_map(|field| kustomization[field].as_array()).flatten().any(matters);
        // Other programs find a CRD by its labels. Those of the rest mean nothing to a plugin.
        let has_labels = sort.kinds == CRDS.kinds
            && ["labels", "commonLabels"].iter().any(|field| !kustomization[field].is_null());
        let changes = [(has_patches, "patches"), (has_labels, "labels")];
        warnings.extend(changes.into_iter().filter(|(has, _)| *has).map(|(_, changes)| {
            format!(
                "the {changes} in {} are not applied. To have them, pass the output of `kubectl kustomize` with {}",
                path.display(),
                sort.flag
            )
        }));
    }
    Ok(warnings)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::toolchain::go::documents::{ROLES, WEBHOOKS};

    #[test]
    fn only_a_patch_to_that_sort_of_object_is_warned_of() {
        let dir = tempfile::tempdir().unwrap();
        for (path, text) in [
            (WHOLE, "patches: [{path: manager.yaml}, {path: narrow.yaml}, {path: crd_cainjection.yaml}]"),
            ("config/default/manager.yaml", "kind: Deployment"),
            ("config/default/narrow.yaml", "kind: ValidatingWebhookConfiguration"),
            ("config/default/crd_cainjection.yaml", "kind: CustomResourceDefinition"),
            ("config/crd/kustomization.yaml", "patches: [{path: patches/webhook_in_a.yaml}]"),
            ("config/rbac/kustomization.yaml", "commonLabels: {a: b}"),
        ] {
            std::fs::create_dir_all(dir.path().join(path).parent().unwrap()).unwrap();
            std::fs::write(dir.path().join(path), text).unwrap();
        }
        let [roles, crds, webhooks] =
            [ROLES, CRDS, WEBHOOKS].map(|sort| warnings(dir.path(), &sort).unwrap().join(""));
        assert_eq!([roles, crds], ["", ""]);
        assert!(webhooks.contains(WHOLE) && webhooks.contains("--webhooks"), "{webhooks}");
    }
}

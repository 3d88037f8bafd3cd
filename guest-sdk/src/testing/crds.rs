//! What the test cluster takes from CustomResourceDefinitions.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::host::types::Kind;

/// By API version and kind, whether status is a subresource.
#[derive(Clone, Default)]
pub struct Crds(BTreeMap<(String, String), bool>);

impl Crds {
    #[track_caller]
    pub fn add(&mut self, yaml: &str) {
        // Or the parser refuses a long run of comments.
        let options = serde_saphyr::options! { emit_comments: false };
        let yaml = yaml.trim_start_matches('\u{feff}');
        let documents: Vec<Value> = serde_saphyr::from_multiple_with_options(yaml, options)
            .unwrap_or_else(|error| panic!("the CRDs are not YAML: {error}"));
        for crd in documents.iter().filter(|document| !document.is_null()) {
            assert!(
                crd["kind"] == "CustomResourceDefinition",
                "a {} is no CustomResourceDefinition",
                crd["kind"]
            );
            let (spec, text) = (&crd["spec"], |value: &Value| value.as_str().unwrap_or_default().to_owned());
            for version in spec["versions"].as_array().into_iter().flatten() {
                let api_version = format!("{}/{}", text(&spec["group"]), text(&version["name"]));
                self.0.insert(
                    (api_version, text(&spec["names"]["kind"])),
                    version["subresources"]["status"].is_object(),
                );
            }
        }
    }

    /// Built-in kinds with a status have the subresource, and so do most others.
    pub fn has_status_subresource(&self, kind: &Kind) -> bool {
        self.0.get(&(kind.api_version.clone(), kind.kind.clone())).copied().unwrap_or(true)
    }
}

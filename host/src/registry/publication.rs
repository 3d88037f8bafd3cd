//! Pushes a component as an artifact.

use bytes::Bytes;
use serde_json::json;

use super::{
    Failure,
    artifact::{IMAGE_MANIFEST, TITLE, WASM_CONFIG, WASM_LAYER},
    digest,
    repository::Repository,
};

/// A component, and what a registry shows about it.
pub struct Publication {
    pub component: Bytes,
    pub name: String,
    pub version: String,
    pub imports: Vec<String>,
    pub exports: Vec<String>,
}

impl Publication {
    /// Returns the manifest's digest, which depends on nothing but the component: pushing it again, or to another
    /// tag, keeps its signatures.
    pub async fn push(self, repository: &Repository) -> Result<String, Failure> {
        let layer = digest(&self.component);
        let config = json!({
            "architecture": "wasm",
            "component": {"exports": self.exports, "imports": self.imports},
            "created": "1970-01-01T00:00:00Z",
            "layerDigests": [layer],
            "os": "wasip2",
        });
        let config = Bytes::from(config.to_string());
        let manifest = json!({
            "annotations": {TITLE: self.name, "org.opencontainers.image.version": self.version},
            "config": {"digest": digest(&config), "mediaType": WASM_CONFIG, "size": config.len()},
            "layers": [{
                "annotations": {TITLE: format!("{}.wasm", self.name)},
                "digest": layer,
                "mediaType": WASM_LAYER,
                "size": self.component.len(),
            }],
            "mediaType": IMAGE_MANIFEST,
            "schemaVersion": 2,
        });
        let manifest = Bytes::from(manifest.to_string());
        let push = async {
            repository.put_blob(self.component).await?;
            repository.put_blob(config).await?;
            repository.put_manifest(manifest.clone()).await
        };
        push.await.map_err(|failure| failure.during(format!("cannot push to {}", repository.reference())))?;
        Ok(digest(&manifest))
    }
}

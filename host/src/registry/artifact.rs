//! How a component is laid out in a registry: the CNCF Wasm OCI artifact.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Failure, printable};

pub const IMAGE_MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
pub const IMAGE_INDEX: &str = "application/vnd.oci.image.index.v1+json";
pub const WASM_CONFIG: &str = "application/vnd.wasm.config.v0+json";
pub const WASM_LAYER: &str = "application/wasm";
const CONTAINER_CONFIGS: [&str; 2] =
    ["application/vnd.oci.image.config.v1+json", "application/vnd.docker.container.image.v1+json"];
const MOST_OBJECTS: usize = 10_000;
pub const TITLE: &str = "org.opencontainers.image.title";

/// An image manifest or an index.
#[derive(Deserialize)]
pub struct Manifest {
    config: Option<Descriptor>,
    pub layers: Option<Vec<Descriptor>>,
    pub manifests: Option<Vec<Descriptor>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Descriptor {
    pub media_type: String,
    pub digest: String,
    pub size: u64,
    annotations: Option<BTreeMap<String, String>>,
}

impl Descriptor {
    pub fn annotation(&self, name: &str) -> Option<&str> {
        self.annotations.as_ref()?.get(name).map(String::as_str)
    }

    /// `oras push` calls a file a tar archive unless it is told otherwise, but keeps its name.
    fn is_wasm(&self) -> bool {
        self.media_type == WASM_LAYER
            || self.media_type.ends_with("+wasm")
            || self.annotation(TITLE).is_some_and(|title| title.ends_with(".wasm"))
    }
}

impl Manifest {
    pub fn parse(json: &[u8]) -> Result<Self, Failure> {
        let unfit =
            |why: &str| Failure::Unavailable(format!("the reply is not an OCI manifest: {}", printable(why)));
        // Before parsing, since an empty descriptor takes thirty times its text in memory.
        if memchr::memchr_iter(b'{', json).count() > MOST_OBJECTS {
            return Err(unfit(&format!("it has more than {MOST_OBJECTS} parts")));
        }
        serde_json::from_slice(json).map_err(|error| unfit(&error.to_string()))
    }

    /// The layer that holds the component.
    pub fn component(self) -> Result<Descriptor, Failure> {
        let layers = self.layers.unwrap_or_default();
        let wasm: Vec<_> = layers.iter().filter(|layer| layer.is_wasm()).collect();
        let why = match wasm[..] {
            [layer] => return Ok(layer.clone()),
            [] if self.manifests.is_some() => {
                "is an index, such as a container image for several platforms".into()
            }
            [] if self.config.is_some_and(|config| CONTAINER_CONFIGS.contains(&&*config.media_type)) => {
                "is a container image".into()
            }
            _ => format!("has {} layers of type {WASM_LAYER}", wasm.len()),
        };
        Err(Failure::Invalid(format!(
            "it {why}, and a plugin is an artifact with one {WASM_LAYER} layer. Publish it with `pintle push`"
        )))
    }
}

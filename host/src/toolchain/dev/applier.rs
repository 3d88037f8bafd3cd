//! Applies a project's objects, as `kubectl apply --server-side` would.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use serde_json::Value;

use crate::{
    cluster::{Action, Client, Objects, Resource, Write},
    model::{Kind, PatchType, manifest::Manifest, names},
    util::{units::Size, yaml},
};

/// A new CRD takes a moment to be served.
const AWAIT_KIND: Duration = Duration::from_secs(15);
const FIELD_MANAGER: &str = "pintle-dev";

pub struct Applier {
    client: Client,
    /// By an object's name, the file that it was applied from.
    in_files: BTreeMap<String, PathBuf>,
    /// By name, the CRDs that were last applied from the plugin.
    shipped: BTreeMap<String, Value>,
    /// What those CRDs and the files' define.
    kinds: BTreeSet<Kind>,
}

impl Applier {
    pub fn new(client: &Client) -> Self {
        let (in_files, shipped, kinds) = Default::default();
        Self { client: client.clone(), in_files, shipped, kinds }
    }

    /// Applies every object in a file, and names them.
    pub async fn file(&mut self, path: &Path) -> Result<Vec<String>> {
        let mut applied = Vec::new();
        for document in yaml::documents_in(path, Size::mebibytes(8))? {
            applied.push(
                self.object(&document, true)
                    .await
                    .with_context(|| format!("cannot apply {}", path.display()))?,
            );
            self.in_files.insert(name_of(&document), path.into());
        }
        Ok(applied)
    }

    /// The same for the CRDs that a plugin ships, if they have changed and no file has them. One that someone else has
    /// installed differently is refused.
    pub async fn shipped_crds(&mut self, manifest: &Manifest) -> Result<Vec<String>> {
        let mut applied = Vec::new();
        for crd in manifest.shipped_crds()? {
            let name = name_of(&crd);
            if !self.in_files.get(&name).is_some_and(|file| file.exists())
                && self.shipped.get(&name) != Some(&crd)
            {
                applied.push(
                    self.object(&crd, false)
                        .await
                        .with_context(|| format!("cannot apply the plugin's CRD {name}"))?,
                );
                self.shipped.insert(name, crd);
            }
        }
        Ok(applied)
    }

    /// Waits until the kinds of the applied CRDs are served.
    pub async fn await_kinds(&self) -> Result<()> {
        for kind in &self.kinds {
            served(&self.client, kind).await?;
        }
        Ok(())
    }

    async fn object(&mut self, object: &Value, force: bool) -> Result<String> {
        let applied = apply(&self.client, object, force).await?;
        if object["kind"] == "CustomResourceDefinition" {
            let (spec, text) =
                (&object["spec"], |value: &Value| value.as_str().unwrap_or_default().to_owned());
            let versions =
                spec["versions"].as_array().into_iter().flatten().filter(|version| version["served"] == true);
            self.kinds.extend(versions.map(|version| {
                Kind::new(
                    &format!("{}/{}", text(&spec["group"]), text(&version["name"])),
                    &text(&spec["names"]["kind"]),
                )
            }));
        }
        Ok(applied)
    }
}

fn name_of(object: &Value) -> String {
    object["metadata"]["name"].as_str().unwrap_or_default().into()
}

async fn served(client: &Client, kind: &Kind) -> Result<Arc<Resource>> {
    let started = Instant::now();
    loop {
        match client.resolve(kind).await? {
            Some(resource) => return Ok(resource),
            None if started.elapsed() > AWAIT_KIND => {
                bail!("the cluster does not serve {kind}: put its CRD beside the others")
            }
            None => tokio::time::sleep(Duration::from_millis(200)).await,
        }
    }
}

async fn apply(client: &Client, object: &Value, force: bool) -> Result<String> {
    let text = |value: &Value| {
        value
            .as_str()
            .map(String::from)
            .context("each object needs an apiVersion, a kind and a metadata.name")
    };
    let (kind, name) = (
        Kind::new(&text(&object["apiVersion"])?, &text(&object["kind"])?),
        text(&object["metadata"]["name"])?,
    );
    let namespace = object["metadata"]["namespace"].as_str().unwrap_or(&client.api.namespace);
    names::check_name(&name).and(names::check_namespace(namespace))?;
    let resource = served(client, &kind).await?;
    let key = resource.key(namespace, &name);
    let has_status =
        resource.has_status && object["status"].is_object() && kind.kind != "CustomResourceDefinition";
    for subresource in [""].into_iter().chain(has_status.then_some("status")) {
        let action = Action::Patch { r#type: PatchType::Apply, subresource: subresource.into(), force };
        client.write(Write::new(&resource, &key, action, object.clone(), FIELD_MANAGER)).await?;
    }
    Ok(format!("{} {key}", kind.kind))
}

//! Which objects a list or a collection's deletion is about.

use serde_json::Value;

use super::{
    calls::Call,
    world::{Answer, entries, invalid, refusal},
};
use crate::{
    Kind,
    host::types::ErrorCode,
    shared::{path::Path, selector::Selector},
};

impl Call<'_> {
    pub fn matching(&self, namespace: &str) -> Answer<Vec<Value>> {
        let objects = if self.remote { &self.world.remote } else { &self.world.local };
        let mut objects: Vec<_> = objects.all(self.kind, namespace).collect();
        let index = &self.options["index"];
        if let Some(name) = index["name"].as_str() {
            objects = self.in_computed_index(objects, name, &index["value"])?;
        }
        if let Some(path) = index["path"].as_str() {
            if !self.world.has_index(self.kind, path) {
                return Err(invalid(format!("the manifest has no index on {path}")));
            }
            let path: Path = path.parse().map_err(invalid)?;
            objects
                .retain(|object| path.texts(&object.to_string()).iter().any(|text| index["value"] == **text));
        }
        keep_fields(&mut objects, self.option("fieldSelector"))?;
        keep_labels(&mut objects, self.option("labelSelector"))?;
        Ok(objects)
    }

    fn in_computed_index(&self, mut objects: Vec<Value>, name: &str, value: &Value) -> Answer<Vec<Value>> {
        let values = self.world.handlers.index(self.kind, name).map_err(invalid)?;
        let kind = Kind::from_host(self.kind.clone());
        let mut watches = self.world.scopes().flat_map(|scope| entries(&scope["watches"]));
        let watch = watches
            .find(|watch| {
                kind.is_named_by(watch) && entries(&watch["computedIndexes"]).any(|own| own == name)
            })
            .expect("an index is on a watch");
        keep_labels(&mut objects, watch["labelSelector"].as_str().unwrap_or_default())?;
        keep_fields(&mut objects, watch["fieldSelector"].as_str().unwrap_or_default())?;
        let is_metadata_only =
            watch["metadataOnly"].as_bool().unwrap_or(kind.group().is_empty() && kind.name() == "Secret");
        let mut found = Vec::new();
        for object in objects {
            let mut cached = object.as_object().cloned().unwrap_or_default();
            cached.retain(|member, _| {
                !is_metadata_only || ["apiVersion", "kind", "metadata"].contains(&&**member)
            });
            let values = values(Value::Object(cached).to_string().as_bytes()).map_err(|why| {
                refusal(ErrorCode::Unavailable, format!("the index {name:?} has failed: {why}"))
            })?;
            found.extend(values.iter().any(|own| value == own).then_some(object));
        }
        Ok(found)
    }
}

fn keep_labels(objects: &mut Vec<Value>, selector: &str) -> Answer<()> {
    let selector: Selector = selector.parse().map_err(invalid)?;
    objects.retain(|object| selector.matches(|name| object["metadata"]["labels"][name].as_str()));
    Ok(())
}

fn keep_fields(objects: &mut Vec<Value>, selector: &str) -> Answer<()> {
    for term in selector.split(',').filter(|term| !term.is_empty()) {
        let (field, wanted) =
            term.split_once('=').ok_or_else(|| invalid(format!("{term:?} is not a field selector")))?;
        let (field, must_equal) = field.strip_suffix('!').map_or((field, true), |field| (field, false));
        let wanted = wanted.strip_prefix('=').unwrap_or(wanted);
        objects.retain(|object| {
            let text = match field.split('.').fold(object, |parent, name| &parent[name]) {
                Value::Null => String::new(),
                Value::String(text) => text.clone(),
                other => other.to_string(),
            };
            (text == wanted) == must_equal
        });
    }
    Ok(())
}

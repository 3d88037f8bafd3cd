//! Converts objects between the versions of a kind.

use std::collections::VecDeque;

use serde::Deserialize;
use serde_json::{Value, json};

use super::unknown_fields;
use crate::{Error, Key, Kind, Manifest, Resource, Result, json, watch::push};

/// One direction between two versions.
pub struct Conversion {
    pub from: Kind,
    to: Kind,
    convert: Box<dyn Fn(Value) -> Result<Value>>,
}

impl Manifest {
    /// Converts between two versions of a kind, as its CRD's conversion webhook. For more versions, call it again
    /// with one of these and a new one: an object goes through as many steps as it needs.
    ///
    /// Metadata is kept whatever the functions do, apart from their changes to labels and annotations. A field that
    /// the source's type lacks is copied to the same place in the result, if its parent is still there. In a list
    /// whose entries changed, that is the same position.
    ///
    /// An error fails every read that includes the object, lists too. So convert whatever may be stored, valid or not.
    pub fn converts<A: Resource, B: Resource>(
        mut self,
        forward: impl Fn(A) -> Result<B> + 'static,
        back: impl Fn(B) -> Result<A> + 'static,
    ) -> Self {
        let (one, other) = (A::KIND, B::KIND);
        if (one.group(), one.name()) != (other.group(), other.name()) || one.version() == other.version() {
            let [one, other] = [one, other].map(|kind| format!("{} {}", kind.api_version(), kind.name()));
            return self
                .refuse(format!("a conversion is between two versions of one kind, not {one} and {other}"));
        }
        self.declare_version(&one);
        self.declare_version(&other);
        self.handlers.conversions.extend([Conversion::new(forward), Conversion::new(back)]);
        self.handlers.review_conversion = Some(review);
        self
    }

    fn declare_version(&mut self, kind: &Kind) {
        let (crd, version) = (format!("{}.{}", kind.plural(), kind.group()), Value::from(kind.version()));
        let conversions = &mut self.json["conversions"];
        match conversions.as_array_mut().into_iter().flatten().find(|conversion| conversion["crd"] == crd) {
            Some(known) if known["versions"].as_array().is_some_and(|known| known.contains(&version)) => {}
            Some(known) => push(&mut known["versions"], version),
            None => push(conversions, json!({"crd": crd, "versions": [version]})),
        }
        self.know(kind.clone());
    }
}

impl Conversion {
    fn new<A: Resource, B: Resource>(function: impl Fn(A) -> Result<B> + 'static) -> Self {
        let convert = move |original: Value| {
            let text = json::write(&original, 0)?;
            let source: A = json::parse(&text, || "it".into())?;
            let view = json::to_object(&source)?;
            let mut result = json::to_object(&function(source)?)?;
            result["apiVersion"] = B::KIND.api_version().into();
            result["kind"] = B::KIND.name().into();
            result["metadata"] = metadata(&original["metadata"], &view["metadata"], &result["metadata"]);
            let fits =
                |object: &Value| json::parse::<B>(&json::write(object, text.len())?, || "the result".into());
            unknown_fields::copy(&original, &view, result, &|object| fits(object).map(drop))
        };
        Self { from: A::KIND, to: B::KIND, convert: Box::new(convert) }
    }
}

/// The original, with the changes to labels and annotations. The API server allows no others.
fn metadata(original: &Value, before: &Value, after: &Value) -> Value {
    // A function that started from empty metadata did not mean to remove anything.
    let was_passed_on = ["name", "generateName", "uid"].iter().all(|field| before[field] == after[field]);
    let mut metadata = if original.is_object() { original.clone() } else { json!({}) };
    for field in ["labels", "annotations"].into_iter().filter(|field| before[field] != after[field]) {
        let mut entries = metadata[field].as_object().cloned().unwrap_or_default();
        entries.retain(|name, _| !was_passed_on || before[field][name].is_null());
        entries.extend(after[field].as_object().cloned().unwrap_or_default());
        metadata[field] = entries.into();
    }
    let is_emptied = |field: &str, value: &Value| *value == json!({}) && original[field] != *value;
    metadata
        .as_object_mut()
        .into_iter()
        .for_each(|fields| fields.retain(|field, value| !is_emptied(field, value)));
    metadata
}

/// Takes the fewest steps.
pub fn convert(conversions: &[Conversion], object: Value, api_version: &str) -> Result<Value> {
    let text = |field: &str| object[field].as_str().unwrap_or_default();
    let (kind, from) = (text("kind"), text("apiVersion"));
    let [namespace, name] =
        ["namespace", "name"].map(|field| object["metadata"][field].as_str().unwrap_or_default());
    let key = Key::new(namespace, name);
    let doing = format!("cannot convert {kind} {key} from {from} to {api_version}");
    let steps = route(conversions, kind, from, api_version)
        .ok_or_else(|| Error::new("the plugin has no such conversion"));
    let converted =
        steps.and_then(|steps| steps.iter().try_fold(object, |object, step| (step.convert)(object)));
    converted.map_err(|error| error.context(doing))
}

fn route<'c>(conversions: &'c [Conversion], kind: &str, from: &str, to: &str) -> Option<Vec<&'c Conversion>> {
    let (mut routes, mut seen) = (VecDeque::from([(from, Vec::new())]), vec![from]);
    while let Some((version, steps)) = routes.pop_front() {
        if version == to {
            return Some(steps);
        }
        for step in
            conversions.iter().filter(|step| step.from.name() == kind && step.from.api_version() == version)
        {
            if !seen.contains(&step.to.api_version()) {
                seen.push(step.to.api_version());
                routes.push_back((step.to.api_version(), [&steps[..], &[step]].concat()));
            }
        }
    }
    None
}

#[derive(Deserialize)]
struct Review {
    request: Request,
}

#[derive(Deserialize)]
struct Request {
    uid: String,
    #[serde(rename = "desiredAPIVersion")]
    api_version: String,
    objects: Vec<Value>,
}

fn review(conversions: &[Conversion], review: &[u8]) -> Result<Vec<u8>> {
    let Review { request: Request { uid, api_version, objects } } =
        json::parse(review, || "the review".into())?;
    let converted = objects.into_iter().map(|object| convert(conversions, object, &api_version));
    let mut answer = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview"});
    let response = &mut answer["response"];
    response["uid"] = uid.into();
    match converted.collect::<Result<Value>>() {
        Ok(objects) => {
            (response["result"], response["convertedObjects"]) = (json!({"status": "Success"}), objects)
        }
        Err(error) => response["result"] = json!({"status": "Failure", "message": error.to_string()}),
    }
    json::write(&answer, review.len())
}

//! Makes the calls in a Probe's `spec.calls` and reports their answers. It uses no SDK.

#![no_std]

extern crate alloc;

mod calls;
mod runtime;

use alloc::{string::String, vec::Vec};

use calls::{bytes, object, parse, text};
use exports::pintle::controller::{mapper, normalizer, reconciler};
use pintle::controller::types::{Error, ErrorCode, Key, Kind, PatchType};
use pintle::controller::{cluster, lookup, settings};
use serde_json::Value;

wit_bindgen::generate!({ world: "full-plugin" });

struct Witness;
export!(Witness);

impl reconciler::Guest for Witness {
    fn describe(settings: Vec<u8>) -> Result<Vec<u8>, String> {
        let settings = parse(&settings);
        match settings["refuse"].as_str() {
            Some(why) => Err(why.into()),
            None if settings["observer"] == true => Ok(include_bytes!("../observer.json").into()),
            None => Ok(include_bytes!("../controller.json").into()),
        }
    }

    fn reconcile(kind: Kind, key: Key) -> Vec<u8> {
        bytes(&pass(&kind, &key).unwrap_or_else(|error| object([("error", error.message.into())])))
    }
}

fn pass(kind: &Kind, key: &Key) -> Result<Value, Error> {
    let probe = match cluster::get(kind, key, b"") {
        Err(error) if error.code == ErrorCode::NotFound => return Ok(object([])),
        probe => parse(&probe?),
    };
    let (settings, spec) = (parse(&settings::get()), &probe["spec"]);
    if settings["observer"] == true {
        lookup::publish(&key.name, &bytes(&calls::run(&spec["calls"], &key.namespace)))?;
    } else if probe["status"].is_null() || probe["status"]["edition"] != settings["edition"] {
        // As text, since a merge patch would drop nulls.
        let answers = alloc::string::ToString::to_string(&calls::run(&spec["calls"], &key.namespace));
        let status = object([("edition", settings["edition"].clone()), ("answers", answers.into())]);
        let patch = bytes(&object([("status", status)]));
        cluster::patch(kind, key, PatchType::Merge, &patch, br#"{"subresource":"status"}"#)?;
    }
    let result = [&settings["result"], &spec["result"]].into_iter().find(|result| result.is_object());
    Ok(result.cloned().unwrap_or_else(|| object([])))
}

impl mapper::Guest for Witness {
    /// Wakes `KIND.OLD.NEW`, from the `data.word` of each side.
    fn map(kind: Kind, old: Option<Vec<u8>>, new: Option<Vec<u8>>) -> Result<Vec<Key>, String> {
        let [old, new] = [old, new].map(|side| side.map_or(Value::Null, |side| parse(&side)));
        let namespace = text(&if new.is_null() { &old } else { &new }["metadata"]["namespace"]);
        cluster::list(&kind, namespace, b"").map_err(|error| error.message)?;
        if let Some(why) = new["data"]["refuse"].as_str() {
            return Err(why.into());
        }
        let [old, new] = [&old, &new].map(|side| side["data"]["word"].as_str().unwrap_or("none"));
        let name = [&kind.kind.to_ascii_lowercase(), old, new].join(".");
        Ok([Key { namespace: namespace.into(), name }].into())
    }
}

impl normalizer::Guest for Witness {
    /// Drops `settings.prefix`, which every key must have.
    fn normalize(key: String) -> Option<String> {
        key.strip_prefix(text(&parse(&settings::get())["prefix"])).map(Into::into)
    }
}

//! A ConversionReview. A long list is split, so that it fits a plugin's memory.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{json, value::RawValue};

use super::call::{Call, Failure, Reviewed};
use crate::{
    json::{
        path::{member, text_member},
        write::{list, object, quoted},
    },
    model::{Key, stats::ReviewResult},
    rollout::webhooks::{Served, Serving},
    util::text::shorten,
};

const API_VERSION: &str = "apiextensions.k8s.io/v1";
const BATCH_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Review<'a> {
    api_version: String,
    #[serde(borrow)]
    request: Request<'a>,
}

#[derive(Deserialize)]
struct Request<'a> {
    uid: String,
    #[serde(rename = "desiredAPIVersion")]
    desired: String,
    #[serde(borrow)]
    objects: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Response<'a> {
    result: Status,
    #[serde(borrow)]
    converted_objects: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
struct Status {
    status: String,
    #[serde(default)]
    message: String,
}

pub async fn review(call: Call, text: &str) -> Reviewed {
    let Review { api_version, request } = serde_json::from_str(text).map_err(Failure::malformed)?;
    if api_version != API_VERSION {
        return Err(Failure::malformed(format!("its apiVersion is not {API_VERSION}")));
    }
    let [uid, desired] = [&request.uid, &request.desired].map(|text| quoted(text));
    // The reply is written once, in place, since it may be very large.
    let success = object([("uid", &*uid), ("result", r#"{"status":"Success"}"#), ("convertedObjects", "[]")]);
    let mut reply = wrapped("response", &success);
    let end = reply.split_off(reply.len() - "]}}".len());
    for (serving, objects) in batches(&call, &request).await? {
        let asked = object([("uid", &uid), ("desiredAPIVersion", &desired), ("objects", &list(&objects))]);
        let response = call.ask(&serving, key(objects[0]), false, &wrapped("request", &asked)).await?;
        let Response { result, converted_objects } = serde_json::from_str(response.get())
            .map_err(|error| Failure::of_plugin(format!("the plugin's response is invalid: {error}")))?;
        if result.status != "Success" {
            let result = json!({"status": "Failure", "message": shorten(&result.message, 4000)}).to_string();
            return Ok((
                ReviewResult::Failed,
                wrapped("response", &object([("uid", &uid), ("result", &result)])),
            ));
        }
        let results = converted_objects.unwrap_or_default();
        if results.len() != objects.len() {
            return Err(Failure::of_plugin(format!(
                "the plugin returned {} objects for {}",
                results.len(),
                objects.len()
            )));
        }
        // Each reply is bounded, but a long list has many.
        for result in results {
            reply.extend([if reply.ends_with('[') { "" } else { "," }, result.get()]);
        }
        if reply.len() > 2 * text.len() + 8 * BATCH_BYTES {
            return Err(Failure::of_plugin("the converted objects are more than twice as large"));
        }
    }
    Ok((ReviewResult::Allowed, reply + &end))
}

/// Runs of objects, each for the first revision that has both of their versions.
async fn batches<'a>(call: &Call, request: &Request<'a>) -> Result<Vec<(Serving, Vec<&'a str>)>, Failure> {
    let (mut batches, mut bytes) = (Vec::<(Serving, Vec<_>)>::new(), 0);
    for object in request.objects.iter().map(|object| object.get()) {
        let from = text_member(object, "apiVersion")
            .ok_or_else(|| Failure::malformed("an object has no apiVersion"))?;
        let converts = |serving: &&Serving| {
            let terms = &serving.webhooks.capabilities.terms;
            terms.grant.has_webhook(call.r#type, &call.name)
                && terms.manifest.conversions.iter().any(|conversion| {
                    conversion.crd == call.name && conversion.has(&from) && conversion.has(&request.desired)
                })
        };
        let serving = call
            .find(|served: &Served| served.revisions.iter().find(converts).cloned())
            .await
            .ok_or_else(|| {
                let why = format!(
                    "no running revision converts {} from {from} to {}; see `pintle status`",
                    call.name, request.desired
                );
                Failure::of_plugin(why)
            })?;
        bytes += object.len();
        match batches.last_mut() {
            Some((last, objects))
                if Arc::ptr_eq(&last.webhooks, &serving.webhooks) && bytes <= BATCH_BYTES =>
            {
                objects.push(object)
            }
            _ => {
                batches.push((serving, vec![object]));
                bytes = object.len();
            }
        }
    }
    Ok(batches)
}

fn key(object: &str) -> Key {
    let [namespace, name] = ["namespace", "name"].map(|field| {
        member(object, "metadata").and_then(|metadata| text_member(metadata, field)).unwrap_or_default()
    });
    Key::new(&namespace.replace('/', ""), &name)
}

fn wrapped(part: &str, json: &str) -> String {
    object([("apiVersion", &*quoted(API_VERSION)), ("kind", r#""ConversionReview""#), (part, json)])
}

//! One step of a script is one imported function. `../calls.yaml` describes the format.

use alloc::{string::String, string::ToString, vec::Vec};

use serde_json::Value;

use crate::pintle::controller::types::{Error, ErrorCode, Key, Kind, Page, PatchType};
use crate::pintle::controller::{
    clock, cluster, events, http, log, lookup, random, remote_cluster, settings, state,
};

/// Returns each step's answer under its `id`.
pub fn run(steps: &Value, namespace: &str) -> Value {
    let mut answers = object([("settings", parse(&settings::get()))]);
    for step in steps.as_array().into_iter().flatten() {
        let mut step = step.clone();
        fill(&mut step, &answers);
        answers[text(&step["id"])] = call(&step, namespace).map_or_else(failure, |ok| object([("ok", ok)]));
    }
    answers
}

/// Replaces each `$POINTER` with that part of the earlier answers.
fn fill(value: &mut Value, answers: &Value) {
    match value {
        Value::Object(members) => members.values_mut().for_each(|member| fill(member, answers)),
        Value::String(string) if string.starts_with("$/") => {
            *value = answers.pointer(&string[1..]).cloned().unwrap_or_default();
        }
        _ => {}
    }
}

fn call(step: &Value, namespace: &str) -> Result<Value, Error> {
    let field = |name: &str| text(&step[name]);
    let (api_version, kind) = field("of").rsplit_once('/').unwrap_or_default();
    let kind = &Kind { api_version: api_version.into(), kind: kind.into() };
    let secret = Key { namespace: namespace.into(), name: field("secret").into() };
    let at = &remote_cluster::Kubeconfig { secret, data_key: field("dataKey").into() };
    let (name, namespace) = (field("name"), step["namespace"].as_str().unwrap_or(namespace));
    let key = &Key { namespace: namespace.into(), name: name.into() };
    let (body, options) = (&bytes(&step["body"]), &bytes(&step["options"]));
    let style = match field("type") {
        "json" => PatchType::Json,
        "apply" => PatchType::Apply,
        _ => PatchType::Merge,
    };
    let mut after = step["body"].clone();
    merge(&mut after, &step["change"]);
    let after = &bytes(&after);
    let nothing = |()| Value::Null;

    Ok(match field("call") {
        "cluster.get" => parse(&cluster::get(kind, key, options)?),
        "cluster.list" => page(cluster::list(kind, namespace, options)?),
        "cluster.create" => parse(&cluster::create(kind, namespace, body, options)?),
        "cluster.patch" => parse(&cluster::patch(kind, key, style, body, options)?),
        "cluster.delete" => nothing(cluster::delete(kind, key, options)?),
        "cluster.save" => parse(&cluster::save(kind, body, after, options)?),
        "remote-cluster.get" => parse(&remote_cluster::get(at, kind, key, options)?),
        "remote-cluster.list" => page(remote_cluster::list(at, kind, namespace, options)?),
        "remote-cluster.create" => parse(&remote_cluster::create(at, kind, namespace, body, options)?),
        "remote-cluster.patch" => parse(&remote_cluster::patch(at, kind, key, style, body, options)?),
        "remote-cluster.delete" => nothing(remote_cluster::delete(at, kind, key, options)?),
        "remote-cluster.save" => parse(&remote_cluster::save(at, kind, body, after, options)?),
        "events.emit" => nothing(events::emit(event_type(field("type")), name, field("text"))?),
        "log.write" => nothing(log::write(level(field("type")), field("text"), body)),
        "log.abort" => nothing(log::abort(field("text"))),
        "settings.get" => parse(&settings::get()),
        "clock.now" => clock::now().into(),
        "random.next" => random::next().into(),
        "state.get" => state::get(name)?.map_or(Value::Null, |value| parse(&value)),
        "state.set" => nothing(state::set(name, body, step["lifetimeMs"].as_u64().unwrap_or(0))?),
        "state.remove" => nothing(state::remove(name)?),
        "state.lock" => nothing(state::lock(name)?),
        "state.unlock" => nothing(state::unlock(name)?),
        "lookup.publish" => nothing(lookup::publish(name, body)?),
        "http.send" => send(step, body, options)?,
        _ => nothing(log::abort("the script names an unknown call")),
    })
}

fn send(step: &Value, body: &[u8], options: &[u8]) -> Result<Value, Error> {
    let headers = step["headers"].as_object().into_iter().flatten();
    let request = http::Request {
        method: text(&step["method"]).into(),
        url: [text(&step["origin"]), text(&step["path"])].concat(),
        headers: headers.map(|(name, value)| (name.clone(), text(value).into())).collect(),
        body: body.into(),
    };
    let response = http::send(&request, options)?;
    let mut headers = object([]);
    for (name, value) in response.headers {
        headers[name.as_str()] = value.into();
    }
    Ok(object([("status", response.status.into()), ("headers", headers), ("body", parse(&response.body))]))
}

fn event_type(name: &str) -> events::EventType {
    if name == "warning" { events::EventType::Warning } else { events::EventType::Normal }
}

fn level(name: &str) -> log::Level {
    match name {
        "debug" => log::Level::Debug,
        "warn" => log::Level::Warn,
        "error" => log::Level::Error,
        _ => log::Level::Info,
    }
}

fn page(page: Page) -> Value {
    let items = page.items.iter().map(|item| parse(item)).collect();
    object([("items", items), ("next", page.next.into())])
}

fn failure(error: Error) -> Value {
    let code = match error.code {
        ErrorCode::NotFound => "not-found",
        ErrorCode::AlreadyExists => "already-exists",
        ErrorCode::Conflict => "conflict",
        ErrorCode::Forbidden => "forbidden",
        ErrorCode::Invalid => "invalid",
        ErrorCode::Unavailable => "unavailable",
        ErrorCode::Other => "other",
    };
    object([("error", code.into()), ("message", error.message.into()), ("details", parse(&error.details))])
}

fn merge(target: &mut Value, change: &Value) {
    match change {
        Value::Null => {}
        Value::Object(members) => members.iter().for_each(|(name, change)| merge(&mut target[name], change)),
        _ => *target = change.clone(),
    }
}

pub fn object<const N: usize>(members: [(&str, Value); N]) -> Value {
    let mut object = serde_json::Map::new();
    for (name, value) in members {
        object.insert(String::from(name), value);
    }
    object.into()
}

/// What is not JSON shows as such in the answers, so that it cannot pass for an absent value.
pub fn parse(json: &[u8]) -> Value {
    serde_json::from_slice(json).unwrap_or_else(|_| "not JSON".into())
}

/// Null gives no bytes.
pub fn bytes(value: &Value) -> Vec<u8> {
    if value.is_null() { Vec::new() } else { value.to_string().into() }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

//! Show, list, create and delete.

use base64::prelude::{BASE64_STANDARD, Engine};
use pintle_tests::{Value, json};
use regex::RegexBuilder;

use super::{ADMIN_PASSWORD, Fault, PROJECT_ID, State, Violation, Vm, has_only, require, uuid};
use crate::capabilities::listener::{Answer, Call};

/// As if the operator had set `max_limit` this low, so that two VMs are enough to need paging.
const PAGE_SIZE: usize = 1;

pub(super) fn answer(state: &mut State, origin: &str, call: &Call) -> Answer {
    if !call.header("x-auth-token").is_empty() && !state.tokens.contains(call.header("x-auth-token")) {
        return error(401, "This token is not valid.");
    }
    let position = state.faults.iter().position(|(method, _)| *method == call.method);
    let fault = position.and_then(|position| state.faults.remove(position)).map(|(_, fault)| fault);
    if let Some(Fault::Refuse(status, message)) = &fault {
        return error(*status, &format!("{message} (req-{})", uuid(fastrand::u64(..))));
    }
    let answer = route(state, origin, call);
    let answer = state.judge(call, answer, error);
    match fault {
        Some(Fault::CutReply) => Answer::Cut,
        Some(Fault::WithholdReply) => Answer::Never,
        _ => answer,
    }
}

fn error(status: u16, message: &str) -> Answer {
    let kind = match status {
        400 => "badRequest",
        401 => "error",
        403 => "forbidden",
        404 => "itemNotFound",
        409 => "conflictingRequest",
        429 => "overLimit",
        502..=504 => return Answer::new(status, &[("content-type", "text/html")], "<h1>No backend</h1>"),
        _ => "computeFault",
    };
    Answer::json(status, json!({kind: {"code": status, "message": message}}))
}

fn route(state: &mut State, origin: &str, call: &Call) -> Result<Answer, Violation> {
    require(!call.header("x-auth-token").is_empty(), 401, "a token is needed")?;
    require(call.header("accept") == "application/json", 406, "JSON must be accepted")?;
    let versions = (call.header("openstack-api-version"), call.header("x-openstack-nova-api-version"));
    require(versions == ("compute 2.60", "2.60"), 406, "both microversion headers must say 2.60")?;
    let segments: Vec<_> = call.uri.path().split('/').collect();
    let ["", _region, _interface, "v2.1", PROJECT_ID, "servers", rest @ ..] = &segments[..] else {
        return Err((404, "that is not below a compute endpoint"));
    };
    match (call.method.as_str(), rest) {
        ("POST", []) => create(state, call),
        ("GET", ["detail"]) => list(state, origin, call),
        (method @ ("GET" | "DELETE"), [id]) => {
            let Some(position) = state.vms.iter().position(|vm| vm.id == *id) else {
                return Ok(error(404, &format!("There is no instance {id}.")));
            };
            if method == "GET" {
                return Ok(Answer::json(200, json!({"server": detail(&state.vms[position])})));
            }
            if !state.deletes_slowly {
                state.vms.remove(position);
            }
            Ok(Answer::new(204, &[], ""))
        }
        _ => Err((404, "no such resource")),
    }
}

fn create(state: &mut State, call: &Call) -> Result<Answer, Violation> {
    require(call.header("content-type") == "application/json", 415, "the body must be JSON")?;
    let body = call.json();
    let server = &body["server"];
    let known = has_only(server, &["name", "imageRef", "flavorRef", "networks", "user_data"]);
    require(known && has_only(&body, &["server"]), 400, "unknown members")?;
    let is_uuid = |id: &Value| id.as_str().is_some_and(|id| id.split('-').map(str::len).eq([8, 4, 4, 4, 12]));
    require(is_uuid(&server["imageRef"]) && is_uuid(&server["flavorRef"]), 400, "ids are needed, not names")?;
    let is_port = |entry: &Value| has_only(entry, &["port"]) && is_uuid(&entry["port"]);
    let has_ports =
        server["networks"].as_array().is_some_and(|list| !list.is_empty() && list.iter().all(is_port));
    require(has_ports || server["networks"] == "none", 400, "networks must be ports, or \"none\"")?;
    let is_base64 =
        |text: &str| text.len() <= 65535 && BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).is_ok();
    let user_data_fits = server.get("user_data").is_none_or(|data| data.as_str().is_some_and(is_base64));
    require(user_data_fits, 400, "user_data must be base64 of at most 65535 bytes")?;
    let name = server["name"].as_str().filter(|name| (1..=255).contains(&name.chars().count()));
    let name = name.ok_or((400, "a name has 1 to 255 characters"))?;

    let id = state.add_vm(name, if state.builds_slowly { "BUILD" } else { "ACTIVE" });
    Ok(Answer::json(202, json!({"server": {"id": id, "links": [], "adminPass": ADMIN_PASSWORD}})))
}

fn list(state: &State, origin: &str, call: &Call) -> Result<Answer, Violation> {
    let query = call.query();
    let known = ["name", "tags", "tags-any", "marker"];
    require(query.keys().all(|name| known.contains(&name.as_str())), 400, "unknown parameters")?;
    let filters: Vec<_> = query.iter().filter(|(name, _)| *name != "marker").collect();
    require(!filters.is_empty(), 400, "listing every VM is too costly")?;
    let is_tagged = |vm: &Vm| {
        let has = |tag: &str| vm.tags.iter().any(|own| own == tag);
        query.get("tags").is_none_or(|tags| tags.split(',').all(has))
            && query.get("tags-any").is_none_or(|tags| tags.split(',').any(has))
    };
    let pattern = query.get("name").map_or("", String::as_str);
    let regex =
        RegexBuilder::new(pattern).case_insensitive(true).build().map_err(|_| (400, "a bad pattern"))?;
    let start = match query.get("marker").map(|marker| state.vms.iter().position(|vm| vm.id == *marker)) {
        None => 0,
        Some(Some(position)) => position + 1,
        Some(None) => return Ok(error(400, "The marker is not found.")),
    };
    let page: Vec<_> = state.vms[start..]
        .iter()
        .filter(|vm| regex.is_match(&vm.name) && is_tagged(vm))
        .take(PAGE_SIZE)
        .collect();
    let mut body = json!({"servers": page.iter().copied().map(detail).collect::<Vec<_>>()});
    // Any full page has a link, even the last.
    if let Some(last) = page.get(PAGE_SIZE - 1) {
        let base = format!("{origin}{}", call.uri.path());
        let mut next = url::Url::parse_with_params(&base, filters).unwrap();
        next.query_pairs_mut().append_pair("marker", &last.id);
        body["servers_links"] = json!([{"rel": "next", "href": next.as_str()}]);
    }
    Ok(Answer::json(200, body))
}

fn detail(vm: &Vm) -> Value {
    let mut detail = json!({
        "id": vm.id, "name": vm.name, "status": vm.status, "tenant_id": PROJECT_ID,
        "hostId": if vm.status == "BUILD" { "" } else { "host-1" }, "accessIPv4": "192.0.2.7", "accessIPv6": "",
        "image": "", "flavor": {"original_name": "tiny", "ram": 512}, "key_name": null, "addresses": {},
        "tags": vm.tags, "OS-EXT-AZ:availability_zone": "nova",
    });
    if vm.status == "ERROR" {
        detail["fault"] =
            json!({"code": 500, "message": "No host has room.", "created": "2025-01-01T00:00:00Z"});
    }
    detail
}

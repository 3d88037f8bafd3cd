//! The names that scripts, manifests and dashboards rely on. Each list has one fact to a line, and today's must
//! have every line of a release's.

use std::collections::BTreeSet;

use pintle_tests::{Finish, Host, Value, eventually, json, parse_yaml, pintle, read_yaml};
use regex::Regex;

use super::release::Release;
use super::witness::probe;

pub type List = BTreeSet<String>;

/// Today's lists, by the names of their files.
pub fn today(release: &Release) -> [(&'static str, List); 5] {
    let host = busy_host(release);
    [
        ("lists/flags.txt", flags()),
        ("lists/crd-fields.txt", crd_fields()),
        ("lists/chart-values.txt", chart_values()),
        ("lists/routes.txt", routes(&host, &release.text("lists/routes.txt"))),
        ("lists/metrics.txt", metrics(&host)),
    ]
}

#[test]
fn every_flag_crd_field_chart_value_route_and_metric_is_still_there() {
    for release in Release::all() {
        let mut missing = Vec::new();
        for (file, list) in today(&release) {
            let released = release.text(file);
            let gone = released.lines().filter(|line| !list.contains(*line));
            missing.extend(gone.map(|line| format!("{file}: {line}")));
        }
        assert!(missing.is_empty(), "gone since release {}:\n{}", release.name, missing.join("\n"));
    }
}

fn flags() -> List {
    let help = |words: &[&str]| pintle().args(words).arg("--help").finish().success();
    let (overview, mut today) = (help(&[]), List::new());
    add_flags(&mut today, "pintle", &overview);
    for command in Regex::new(r"(?m)^  ([a-z][a-z-]*)  +\S").unwrap().captures_iter(&overview) {
        if &command[1] != "help" {
            add_flags(&mut today, &format!("pintle {}", &command[1]), &help(&[&command[1]]));
        }
    }
    today
}

fn add_flags(list: &mut List, command: &str, help: &str) {
    // Deeply indented lines continue an entry. Where they wrap depends on the terminal and the environment.
    let entries = Regex::new(r"\n+ {7,}").unwrap().replace_all(help, " ");
    let flag = Regex::new(r"^ +(?:(-\w), )?(--[a-z0-9-]+)( <)?").unwrap();
    let note = Regex::new(r"\[env: (\w+)=|\[possible values: ([^\]]+)\]").unwrap();
    list.insert(command.to_owned());
    for entry in entries.lines() {
        let mut subject = command.to_owned();
        if let Some(flag) = flag.captures(entry) {
            subject = format!("{command} {}", &flag[2]);
            list.insert(format!("{subject}{}", flag.get(3).map_or("", |_| " VALUE")));
            list.extend(flag.get(1).map(|short| format!("{subject} short {}", short.as_str())));
        }
        for note in note.captures_iter(entry) {
            list.extend(note.get(1).map(|variable| format!("{subject} env {}", variable.as_str())));
            let values = note.get(2).into_iter().flat_map(|values| values.as_str().split(", "));
            list.extend(values.map(|value| format!("{subject} value {value}")));
        }
    }
}

fn crd_fields() -> List {
    let mut today = List::new();
    for crd in parse_yaml(&pintle().arg("crds").finish().success()) {
        let (spec, names) = (&crd["spec"], &crd["spec"]["names"]);
        for version in items(&spec["versions"]).filter(|version| version["served"] == true) {
            let kind =
                format!("{}/{} {}", text(&spec["group"]), text(&version["name"]), text(&names["kind"]));
            today.insert(format!("{kind} is {} {}", text(&spec["scope"]), text(&names["plural"])));
            today.extend(items(&names["categories"]).map(|name| format!("{kind} category {}", text(name))));
            today.extend(
                members(&version["subresources"]).map(|(name, _)| format!("{kind} subresource {name}")),
            );
            add_fields(&mut today, &format!("{kind} "), &version["schema"]["openAPIV3Schema"]);
        }
    }
    today
}

fn add_fields(list: &mut List, path: &str, schema: &Value) {
    for (name, field) in members(&schema["properties"]) {
        let path = format!("{path}.{name}");
        if !items(&schema["required"]).any(|required| required == name) {
            list.insert(format!("{path} optional"));
        }
        add_field(list, &path, field);
    }
}

fn add_field(list: &mut List, path: &str, schema: &Value) {
    let r#type =
        if schema["x-kubernetes-int-or-string"] == true { "int-or-string" } else { text(&schema["type"]) };
    list.insert(format!("{path} {type}"));
    if schema["x-kubernetes-preserve-unknown-fields"] == true {
        list.insert(format!("{path} free-form"));
    }
    if let Some(item) = schema.get("items") {
        add_field(list, &format!("{path}[]"), item);
    }
    add_fields(list, path, schema);
}

fn chart_values() -> List {
    fn add(list: &mut List, path: &str, values: &Value) {
        for (name, value) in members(values) {
            list.insert(format!("{path}.{name}"));
            add(list, &format!("{path}.{name}"), value);
        }
    }
    let mut today = List::new();
    add(&mut today, "", &read_yaml("deploy/chart/values.yaml")[0]);
    today
}

/// A host whose observer has had a pass, so that every route and metric has something to show.
fn busy_host(release: &Release) -> Host {
    let lab = release.cluster().fresh_namespace();
    lab.create(probe("key", json!({})));
    let host = release.host(&lab, json!({"observer": true}), &[]).start();
    host.log.wait_pass(&lab.key("key"));
    eventually("the host is ready", || {
        ["/readyz", "/lookup/witness/key"].iter().all(|path| host.get(path).status != 503)
    });
    host
}

/// A host does not list its routes, so this asks for those that `released` has.
fn routes(host: &Host, released: &str) -> List {
    let answer = |line: &str| {
        let path = line.split(' ').nth(1).unwrap();
        let response = host.get(path);
        let media_type =
            response.headers.get("content-type").and_then(|value| value.to_str().ok()?.split(';').next());
        format!("GET {path} {} {}", response.status, media_type.unwrap_or_default())
    };
    released.lines().map(answer).collect()
}

fn metrics(host: &Host) -> List {
    let (label, mut today) = (Regex::new(r#"(\w+)="(?:[^"\\]|\\.)*""#).unwrap(), List::new());
    for line in host.get("/metrics").body.lines() {
        if let Some((name, r#type)) = line.strip_prefix("# TYPE ").and_then(|rest| rest.split_once(' ')) {
            today.insert(format!("{name} type {type}"));
        } else if let Some((name, rest)) = line.split_once(['{', ' ']).filter(|_| !line.starts_with('#')) {
            today.insert(format!("{name} series"));
            today.extend(label.captures_iter(rest).map(|label| format!("{name} label {}", &label[1])));
        }
    }
    today
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("any")
}

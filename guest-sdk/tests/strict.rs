//! `StrictSpec`, in a controller that checks its spec and then edits it.

use std::collections::BTreeMap;

use pintle_sdk::{StrictSpec, prelude::*, testing::Cluster};
use serde_json::Value;

#[derive(Serialize, Deserialize)]
struct Router {
    metadata: ObjectMeta,
    spec: StrictSpec<Spec>,
}
resource!(Router, "example.com/v1", "routers");

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Spec {
    seen: bool,
    routes: Vec<Route>,
    peers: BTreeMap<String, Target>,
    uplink: Option<ObjectReference>,
    extra: Value,
}

#[derive(Serialize, Deserialize)]
struct Route {
    #[serde(flatten)]
    target: Target,
}

#[derive(Serialize, Deserialize)]
struct Target {
    via: String,
}

struct Routers;

impl Controller for Routers {
    type Object = Router;

    fn describe(plugin: Manifest) -> Manifest {
        plugin.edits()
    }

    fn reconcile(router: &mut Router, _: &Context) -> Result<Action> {
        router.spec.check()?;
        router.spec.seen = true;
        Ok(Action::Done)
    }
}

/// The error of a pass, which must have written only if it had none.
fn refusal(spec: Value) -> Option<Error> {
    let mut cluster = Cluster::<Routers>::new();
    cluster.add_json::<Router>(json!({"metadata": {"name": "r"}, "spec": spec, "status": {"other": 1}}));
    let pass = cluster.reconcile("", "r");
    let expected = Vec::from_iter(pass.result.is_ok().then(|| json!({"spec": {"seen": true}})));
    assert_eq!(pass.writes.into_iter().map(|write| write.body).collect::<Vec<_>>(), expected);
    pass.result.err()
}

/// The part of the message that names fields.
fn named(spec: Value) -> Option<String> {
    let error = refusal(spec)?;
    assert!(error.is_terminal(), "{error}");
    Some(error.to_string().split_once("implement ").unwrap().1.split_once(": remove").unwrap().0.into())
}

#[test]
fn a_field_that_the_type_lacks_is_named_at_any_depth() {
    let spec = json!({
        "mode": "fast",
        "peers": {"a": {"via": "x", "tags": [""]}},
        "routes": [{"via": "x"}, {"via": "y", "metric": 5}],
        "uplink": {"name": "u", "port": {"number": 1}},
    });
    assert_eq!(named(spec).unwrap(), "spec.mode, spec.peers.a.tags, spec.routes[1].metric, spec.uplink.port");
}

#[test]
fn free_form_fields_and_fields_that_the_type_leaves_out_when_empty_are_known() {
    let spec = json!({"extra": {"any": [{"thing": 1}]}, "uplink": {"name": "u", "kind": ""}});
    assert_eq!(named(spec), None);
}

#[test]
fn an_empty_field_is_no_request() {
    for empty in [json!(false), json!(0), json!(0.0), json!(""), json!([]), json!({"a": {}, "b": null})] {
        assert_eq!(named(json!({"new": empty, "routes": [{"via": "x", "new": empty}]})), None);
    }
}

#[test]
fn the_message_is_short_and_has_no_control_characters_and_no_values() {
    let spec = (0..50).map(|number| (format!("{number}\n{}", "x".repeat(9000)), json!("hunter2")));
    let names = named(Value::Object(spec.collect())).unwrap();
    assert!(names.starts_with(r"spec.0\nxx") && names.ends_with(" and 40 more"), "{names}");
    assert!(names.len() < 2100 && !names.contains("hunter2"), "{names}");
}

#[test]
fn a_known_field_of_the_wrong_type_is_still_named() {
    let error = refusal(json!({"peers": {"a": {"via": 1}}})).unwrap();
    assert!(error.to_string().contains("at spec: peers.a.via: invalid type"), "{error}");
}

//! Admission webhooks, computed indexes and filters, in a plugin that is one controller.

use pintle_sdk::{
    ErrorCode,
    operator::{Admission, Operation, Webhook},
    prelude::*,
    testing::Cluster,
};
use serde_json::Value;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Route {
    metadata: ObjectMeta,
    spec: Spec,
}
resource!(Route, "example.com/v1", "routes");

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Spec {
    host: String,
    weight: u32,
    ports: Vec<Port>,
}

#[derive(Serialize, Deserialize)]
struct Port {
    number: u16,
    protocol: Option<String>,
}

struct Routes;

impl Controller for Routes {
    type Object = Route;

    fn describe(plugin: Manifest) -> Manifest {
        let deletions = Webhook::named("protected")
            .operations(&[Operation::Delete])
            .object_selector(json!({"matchLabels": {"protected": "yes"}}));
        let outside_lab =
            json!({"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["lab"]});
        let optional =
            Webhook::named("optional").namespace_selector(json!({"matchExpressions": [outside_lab]}));
        plugin
            .edits()
            .validates("route", validate)
            .defaults("route", default)
            .validates(deletions, |_: &Route, request| Err(Error::new(format!("{} may not", request.user()))))
            .validates(optional.ignore_failures(), |route: &Route, request| match route.spec.weight {
                0 => request.context().get::<Secret>("a").map(drop),
                _ => Err(Error::new("no weights here")),
            })
            .computed_index("host", |route: &Route| Ok(vec![route.spec.host.to_lowercase()]))
            .computed_filter::<Route>(|old, new, _| {
                Ok(old.map(|old| old.spec.weight) < new.map(|new| new.spec.weight))
            })
    }

    fn reconcile(route: &mut Route, _: &Context) -> Result<Action> {
        route.spec.ports.push(Port { number: route.spec.weight.try_into()?, protocol: None });
        Ok(Action::Done)
    }
}

fn default(route: &mut Route, _: &Admission) -> Result<()> {
    for port in &mut route.spec.ports {
        port.protocol.get_or_insert("TCP".into());
    }
    Ok(())
}

fn validate(route: &Route, request: &Admission) -> Result<()> {
    let cx = request.context();
    match &*route.spec.host {
        "pry" => drop(cx.get::<Secret>("a").map_err(|error| error.context("prying"))?),
        "write" => drop(cx.api::<Route>().patch("a", &Patch::Merge(json!({})))?),
        _ => request.warn(format_args!("{:?}", request.operation())),
    }
    if route.spec.ports.iter().any(|port| port.number == 0 || port.protocol.is_none()) {
        return Err(Error::new("a port is incomplete"));
    }
    let rivals = cx.api::<Route>().computed_index("host", &route.spec.host.to_lowercase()).list()?;
    match rivals.iter().find(|rival| rival.name() != route.name()) {
        Some(rival) => Err(Error::new(format!("{} has that host", rival.name()))),
        None => Ok(()),
    }
}

fn route(name: &str, spec: Value) -> Value {
    json!({"metadata": {"namespace": "lab", "name": name}, "spec": spec})
}

fn refusal(cluster: &mut Cluster<Routes>, object: Value) -> (ErrorCode, String) {
    let error = cluster.admit::<Route>(object).result.unwrap_err();
    (error.code(), error.to_string())
}

#[test]
fn defaulting_keeps_what_the_type_lacks_and_adds_nothing_that_serde_filled_in() {
    let ports = json!([{"number": 1, "tls": true}, {"number": 2, "protocol": "UDP", "tls": null}]);
    let mut object = route("a", json!({"ports": ports, "newer": {}}));
    let stored = Cluster::<Routes>::new().admit::<Route>(object.clone()).result.unwrap();
    object["spec"]["ports"][0]["protocol"] = "TCP".into();
    assert_eq!(stored["spec"], object["spec"]);
}

#[test]
fn the_plugins_own_error_is_a_refusal_with_warnings() {
    let mut cluster = Cluster::<Routes>::new();
    for warning in ["Create", "Update"] {
        assert_eq!(cluster.admit::<Route>(route("a", json!({"host": "A.example"}))).warnings, [warning]);
    }
    let refused = cluster.admit::<Route>(route("b", json!({"host": "a.EXAMPLE"})));
    assert_eq!(refused.result.unwrap_err().to_string(), "a has that host");
    assert_eq!(refused.warnings, ["Create"]);
    assert!(cluster.get::<Route>("lab", "b").is_none());
}

#[test]
fn a_misfit_is_a_refusal_and_a_failed_call_is_a_failure() {
    let mut cluster = Cluster::<Routes>::new();
    for (spec, code, cause) in [
        (
            json!({"weight": "heavy"}),
            ErrorCode::Forbidden,
            "Route lab/a does not fit the plugin's type at spec.weight",
        ),
        (json!({"host": "pry"}), ErrorCode::Unavailable, r#"the webhook "route" failed: prying"#),
        (json!({"host": "write"}), ErrorCode::Unavailable, "a webhook or a filter may not patch routes"),
    ] {
        let refusal = refusal(&mut cluster, route("a", spec));
        assert!(refusal.0 == code && refusal.1.contains(cause), "{refusal:?}");
    }
}

#[test]
fn an_index_that_fails_for_one_object_is_unavailable_and_never_short() {
    let mut cluster = Cluster::<Routes>::new();
    cluster.add_json::<Route>(route("broken", json!({"host": 1})));
    let (_, message) = refusal(&mut cluster, route("a", json!({})));
    assert!(message.contains(r#"the index "host" has failed: Route lab/broken does not fit"#), "{message}");
}

#[test]
fn ignoring_failures_ignores_no_refusal() {
    let mut cluster = Cluster::<Routes>::new();
    let mut is_admitted = |namespace, weight| {
        let object = json!({"metadata": {"namespace": namespace, "name": "a"}, "spec": {"weight": weight}});
        cluster.admit::<Route>(object).result.is_ok()
    };
    assert_eq!([is_admitted("shop", 0), is_admitted("shop", 1), is_admitted("lab", 1)], [true, false, true]);
}

#[test]
fn a_deletion_is_judged_by_the_stored_object() {
    let mut cluster = Cluster::<Routes>::new();
    let mut protected = route("a", json!({}));
    protected["metadata"]["labels"] = json!({"protected": "yes"});
    cluster.add_json::<Route>(protected).add_json::<Route>(route("b", json!({})));
    assert_eq!(cluster.admit_deletion::<Route>("lab", "a").result.unwrap_err().to_string(), "test may not");
    assert!(cluster.admit_deletion::<Route>("lab", "b").result.is_ok());
    assert_eq!(["a", "b"].map(|name| cluster.get::<Route>("lab", name).is_some()), [true, false]);
}

#[test]
fn the_plugins_own_writes_go_through_its_webhooks() {
    let mut cluster = Cluster::<Routes>::new();
    let refused = cluster.add_json::<Route>(route("a", json!({}))).reconcile("lab", "a");
    assert_eq!(refused.result.unwrap_err().to_string(), "saving: a port is incomplete");
    assert!(refused.writes.is_empty());

    cluster.add_json::<Route>(route("a", json!({"weight": 80}))).reconcile("lab", "a");
    assert_eq!(cluster.get::<Route>("lab", "a").unwrap().spec.ports[0].protocol.as_deref(), Some("TCP"));
}

#[test]
fn a_filter_gets_the_old_and_the_new_object() {
    let mut cluster = Cluster::<Routes>::new();
    let [light, heavy] =
        [1, 2].map(|weight| Route { spec: Spec { weight, ..Spec::default() }, ..Route::default() });
    let changes = [
        (None, Some(&light)),
        (Some(&light), Some(&heavy)),
        (Some(&heavy), Some(&light)),
        (Some(&light), None),
    ];
    assert_eq!(changes.map(|(old, new)| cluster.filter("", old, new).unwrap()), [true, true, false, false]);
}

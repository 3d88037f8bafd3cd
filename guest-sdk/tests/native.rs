//! The native test cluster, driven by a controller that does a little of everything.

use std::time::Duration;

use pintle_sdk::{ErrorCode, Untyped, http, prelude::*, testing::Cluster};

const FINALIZER: &str = "example.com/site";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Site {
    metadata: ObjectMeta,
    spec: Spec,
    status: Status,
}
resource!(Site, "example.com/v1", "sites");

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Spec {
    theme: String,
    errand: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Status {
    peers: usize,
    fetched: String,
}

struct Sites;

impl Controller for Sites {
    type Object = Site;

    fn describe(plugin: Manifest) -> Manifest {
        plugin.edits().index("spec.theme").owns::<ConfigMap>().events().http()
    }

    fn reconcile(site: &mut Site, cx: &Context) -> Result<Action> {
        if site.is_terminating() {
            cx.api::<ConfigMap>().delete(site.name())?;
            site.remove_finalizer(FINALIZER);
            return Ok(Action::Done);
        }
        site.add_finalizer(FINALIZER);
        cx.save(site)?;
        site.status.peers =
            cx.api::<Site>().labels("tier in (web)").index("spec.theme", &site.spec.theme).list()?.len();
        match &*site.spec.errand {
            "pry" => drop(cx.get::<Secret>("password")?),
            "guess" => drop(cx.api::<Site>().index("spec.errand", "x").list()?),
            "fetch" => {
                site.status.fetched = cx.send(&http::Request::new("GET", "https://a.example/x"))?.json()?
            }
            _ => {}
        }
        let data = [(site.spec.theme.clone(), "on".into())].into();
        if cx.get::<ConfigMap>(site.name())?.is_none_or(|child| child.data != data) {
            cx.apply(&ConfigMap { metadata: ObjectMeta::named(site.name()).owned_by(site), data })?;
            cx.event("Themed", &site.spec.theme)?;
        }
        Ok(Action::RequeueAfter(Duration::from_secs(5)))
    }
}

fn site(name: &str, tier: &str, spec: serde_json::Value) -> serde_json::Value {
    json!({"metadata": {"namespace": "lab", "name": name, "labels": {"tier": tier}}, "spec": spec})
}

fn cluster_with(spec: serde_json::Value) -> Cluster<Sites> {
    let mut cluster = Cluster::new();
    cluster.add_json::<Site>(site("a", "web", spec));
    cluster
}

#[test]
fn a_pass_reports_its_writes_and_a_second_one_has_none() {
    let mut cluster = cluster_with(json!({"theme": "dark", "unknown": 1}));
    for (name, tier, theme) in [("b", "web", "dark"), ("c", "db", "dark"), ("d", "web", "light")] {
        cluster.add_json::<Site>(site(name, tier, json!({"theme": theme})));
    }
    let pass = cluster.reconcile("lab", "a");
    assert_eq!(pass.result, Ok(Action::RequeueAfter(Duration::from_secs(5))));
    assert_eq!(pass.writes, ["patch Site lab/a", "patch ConfigMap lab/a", "patch Site lab/a status"]);
    assert_eq!(pass.writes[2].body, json!({"status": {"peers": 2}}));
    assert_eq!(pass.events, ["Normal Themed: dark"]);
    assert_eq!(cluster.get::<Untyped>("lab", "a").unwrap()["spec"]["unknown"], 1);
    assert!(cluster.reconcile("lab", "a").writes.is_empty());
}

#[test]
fn an_apply_drops_what_it_no_longer_sets() {
    let mut cluster = cluster_with(json!({"theme": "dark"}));
    cluster.reconcile("lab", "a");
    let mut site: Site = cluster.get("lab", "a").unwrap();
    site.spec.theme = "light".into();
    cluster.add(&site).reconcile("lab", "a");
    assert_eq!(cluster.get::<ConfigMap>("lab", "a").unwrap().data, [("light".into(), "on".into())].into());
    assert_eq!(cluster.get::<Site>("lab", "a").unwrap().metadata.generation, 2);
}

#[test]
fn a_finalizer_holds_a_deleted_object_until_its_pass() {
    let mut cluster = cluster_with(json!({"theme": "dark"}));
    cluster.reconcile("lab", "a");
    assert!(cluster.delete::<Site>("lab", "a").get::<Site>("lab", "a").unwrap().is_terminating());
    assert_eq!(cluster.reconcile("lab", "a").writes, ["delete ConfigMap lab/a", "patch Site lab/a"]);
    assert!(cluster.get::<Site>("lab", "a").is_none());
}

#[test]
fn what_the_manifest_does_not_ask_for_is_refused_and_the_status_is_still_saved() {
    for (errand, code, cause) in [
        ("pry", ErrorCode::Forbidden, "may not get Secret"),
        ("guess", ErrorCode::Invalid, "no index on spec.errand"),
    ] {
        let pass = cluster_with(json!({"theme": "dark", "errand": errand})).reconcile("lab", "a");
        let error = pass.result.unwrap_err();
        assert!(error.code() == code && error.to_string().contains(cause), "{error}");
        assert_eq!(pass.writes, ["patch Site lab/a", "patch Site lab/a status"]);
    }
}

#[test]
fn http_is_answered_by_the_test() {
    let mut cluster = cluster_with(json!({"theme": "dark", "errand": "fetch"}));
    assert_eq!(cluster.reconcile("lab", "a").result.unwrap_err().code(), ErrorCode::Unavailable);
    cluster
        .answer_http(|request| Ok(http::Response::new(200, json!(request.url).to_string())))
        .reconcile("lab", "a");
    assert_eq!(cluster.get::<Site>("lab", "a").unwrap().status.fetched, "https://a.example/x");
}

#[test]
fn an_object_that_does_not_fit_names_its_field() {
    let error = cluster_with(json!({"theme": 7})).reconcile("lab", "a").result.unwrap_err().to_string();
    assert!(error.starts_with("Site lab/a does not fit the plugin's type at spec.theme"), "{error}");
}

#[test]
fn status_needs_its_own_permission_unless_a_crd_says_that_it_is_no_subresource() {
    struct Counter;

    impl Controller for Counter {
        type Object = Site;

        fn describe(plugin: Manifest) -> Manifest {
            plugin.edits().without_status()
        }

        fn reconcile(site: &mut Site, _: &Context) -> Result<Action> {
            site.status.peers = 1;
            Ok(Action::Done)
        }
    }

    let mut cluster = Cluster::<Counter>::new();
    let refusal =
        cluster.add_json::<Site>(site("a", "web", json!({}))).reconcile("lab", "a").result.unwrap_err();
    assert!(refusal.code() == ErrorCode::Forbidden && refusal.to_string().contains("add_crds"), "{refusal}");

    let crd = "\u{feff}# Sites\r\n---\r\nkind: CustomResourceDefinition\r\nspec: {group: example.com, names: {kind: Site}, versions: [name: v1]}\r\n---\r\n";
    let crd = crd.replace("spec: ", &format!("spec:\r\n{}  ", "# scope: Cluster\r\n".repeat(200)));
    assert_eq!(cluster.add_crds(&crd).reconcile("lab", "a").writes, ["patch Site lab/a"]);
}

use pintle_tests::{Cluster, Response, Value, eventually, json};

use super::porch::{CRD, Porch, assert_fails};
use crate::plugins::rig::{READ, crd, free_form, holds, rule, unique};

/// A kind of its own, stored as v1, whose controller reads it as v2.
struct Parcels<'a> {
    porch: Porch<'a>,
    group: String,
}

impl Parcels<'_> {
    fn new() -> Self {
        let parcels = Self { porch: Porch::on(Cluster::shared()), group: format!("{}.test", unique("post")) };
        parcels.serve(&["v1", "v2"]);
        parcels
    }

    fn serve(&self, versions: &[&str]) {
        self.porch.cluster.apply_crds(vec![self.definition(versions)]);
    }

    fn definition(&self, versions: &[&str]) -> Value {
        let mut definition = crd(&self.group, "Parcel", "Namespaced", free_form());
        let first = definition["spec"]["versions"][0].take();
        definition["spec"]["versions"] = versions
            .iter()
            .map(|name| {
                let mut version = first.clone();
                (version["name"], version["storage"]) = (json!(name), json!(*name == "v1"));
                version
            })
            .collect();
        definition
    }

    fn crd(&self) -> String {
        format!("parcels.{}", self.group)
    }

    fn settings(&self, mark: &str, versions: &[&str]) -> Value {
        let manifest = json!({
            "kind": {"apiVersion": format!("{}/v2", self.group), "kind": "Parcel"},
            "conversions": [{"crd": self.crd(), "versions": versions}],
            "permissions": {"rules": [rule(&self.group, "parcels", READ)]},
        });
        json!({"mark": mark, "manifest": manifest})
    }

    fn spec(&self) -> Value {
        let permissions = json!({"rules": [rule(&self.group, "parcels", READ)], "conversion": [self.crd()]});
        json!({"source": {"file": "gate.wasm"}, "settings": self.settings("one", &["v1", "v2"]), "permissions": permissions})
    }

    fn post(&self, name: &str, labels: Value, bytes: usize) {
        let metadata = json!({"name": name, "labels": labels});
        self.porch.lab.create(json!({"apiVersion": format!("{}/v1", self.group), "kind": "Parcel", "metadata": metadata, "spec": "x".repeat(bytes)}));
    }

    /// With no name, all of them.
    fn read(&self, version: &str, name: &str) -> Response {
        self.porch.lab.request(
            "GET",
            &format!("/apis/{}/{version}/namespaces/{}/parcels/{name}", self.group, self.porch.lab.name()),
            None,
        )
    }

    #[track_caller]
    fn converter(&self, version: &str) -> Value {
        self.read(version, "first").json()["metadata"]["annotations"]["mark"].take()
    }
}

impl Drop for Parcels<'_> {
    /// The shared server would go on trying to convert them.
    fn drop(&mut self) {
        let cluster = self.porch.cluster;
        cluster.request(
            "PATCH",
            &cluster.path(CRD, &self.crd()),
            json!({"spec": {"conversion": {"strategy": "None", "webhook": null}}}),
        );
    }
}

#[test]
fn a_conversion_needs_its_grant_and_every_namespace_and_has_one_converter() {
    let parcels = Parcels::new();
    let (porch, mut spec) = (&parcels.porch, parcels.spec());
    let _host = porch.listening().start();
    let strategy = || porch.cluster.get(CRD, &parcels.crd())["spec"]["conversion"]["strategy"].take();
    spec["permissions"]["conversion"] = json!(["others.example.com"]);
    porch.apply("gate", spec);
    porch.wait_message(
        "gate",
        "PermissionsMissing",
        &format!("spec.permissions.conversion: {}", parcels.crd()),
    );
    porch.edit(
        "gate",
        json!({"permissions": {"conversion": [parcels.crd()], "namespaces": [porch.lab.name()]}}),
    );
    porch.wait_message("gate", "PermissionsMissing", "a conversion webhook sees every namespace");
    assert_eq!(strategy(), "None");

    parcels.post("first", json!({}), 0);
    porch.edit("gate", json!({"permissions": {"namespaces": null}}));
    porch.wait_running("gate");
    let mut rival = parcels.spec();
    rival["settings"]["mark"] = "rival".into();
    rival["shareKind"] = true.into();
    porch.edit("gate", json!({"shareKind": true}));
    porch.apply("rival", rival);
    let refused = porch.wait_message(
        "rival",
        "KindConflict",
        &format!("plugin {:?} already converts", porch.name("gate")),
    );
    assert!(refused["status"]["active"].is_null());
    assert_eq!(parcels.converter("v2"), "one");

    porch.delete("gate");
    assert!(holds(&porch.wait_event("gate", "ConversionLeftBehind")["message"], &parcels.crd()));
    assert_eq!(strategy(), "Webhook");
    porch.wait_running("rival");
    eventually("the rival converts", || parcels.read("v2", "first").body.contains("rival"));
}

#[test]
fn a_plugin_converts_its_own_kind_before_its_first_pass_and_in_lists_larger_than_its_memory() {
    let parcels = Parcels::new();
    let (porch, mut spec) = (&parcels.porch, parcels.spec());
    (0..24).for_each(|number| parcels.post(&format!("large-{number}"), json!({}), 500_000));
    spec["limits"] = json!({"memory": "12Mi"});
    porch.apply("gate", spec);
    let deaf = porch.host().start();
    porch.wait_message("gate", "WaitingForCRD", "has no conversion webhook");
    assert!(deaf.stop().success() && deaf.log.count_message("pass done") == 0);
    let host = porch.listening().start();
    eventually("each has a pass", || host.log.count_message("pass done") >= 24);
    assert_eq!(
        host.log
            .count(|line| holds(&line["text"], "converted by") && line["text"] != r#"converted by "one""#),
        0
    );

    // A version that is exact is read from etcd, and converted as one list.
    let version = parcels.read("v1", "?limit=1").json()["metadata"]["resourceVersion"].take();
    let all = parcels
        .read("v2", &format!("?resourceVersionMatch=Exact&resourceVersion={}", version.as_str().unwrap()))
        .json();
    let items = all["items"].as_array().unwrap();
    assert!(items.len() == 24 && items.iter().all(|item| item["metadata"]["annotations"]["mark"] == "one"));

    parcels.post("odd", json!({"do": "deny"}), 0);
    assert_fails(&parcels.read("v2", "odd"), "it has no such form");
}

#[test]
fn a_candidate_converts_only_the_versions_that_the_active_revision_lacks() {
    let parcels = Parcels::new();
    let porch = &parcels.porch;
    // The same port again, as behind a Service.
    let builder = porch.host().arg(format!("--webhook-listen=127.0.0.1:{}", pintle_tests::free_port()));
    let host = builder.start();
    parcels.post("first", json!({}), 0);
    porch.apply("gate", parcels.spec());
    porch.wait_running("gate");

    let mut settings = parcels.settings("two", &["v1", "v2", "v3"]);
    settings["passError"] = "broken".into();
    porch.edit("gate", json!({"settings": settings, "rollout": {"preview": true, "steps": [{"percent": 100, "hold": "1h"}]}}));
    porch.wait_reason("gate", "AwaitingApproval");
    parcels.serve(&["v1", "v2", "v3"]);
    let assert_shared = || assert_eq!([parcels.converter("v2"), parcels.converter("v3")], ["one", "two"]);
    assert_shared();

    porch.edit("gate", json!({"rollout": {"preview": false}}));
    porch.wait_reason("gate", "RolledBack");
    assert_shared();
    drop(host);
    let host = builder.start();
    eventually("it is ready", || host.get("/readyz").status == 200);
    assert_shared();

    // Back to the first spec, while the CRD still has v3.
    porch.edit("gate", json!({"settings": {"passError": null, "mark": "one", "manifest": {"conversions": parcels.spec()["settings"]["manifest"]["conversions"]}}}));
    assert_eq!(porch.wait_running("gate")["status"]["webhooks"]["converter"]["settings"]["mark"], "two");
    assert_shared();

    porch.edit("gate", json!({"settings": {"manifest": parcels.settings("", &["v1", "v2", "v3"])["manifest"], "mark": "three"}, "rollout": null}));
    let running = porch.wait_running("gate");
    assert_eq!([parcels.converter("v2"), parcels.converter("v3")], ["three", "three"]);
    assert!(running["status"]["webhooks"]["converter"].is_null());

    // Nothing can be read in that version, so there is no waiting for it to be served.
    porch.cluster.apply(parcels.definition(&["v1", "v2", "v3", "v4"]));
    porch.edit("gate", json!({"shareKind": true}));
    porch.wait_message("gate", "Degraded", &format!("nothing converts v4 of {}", parcels.crd()));
}

//! One plugin in several namespaces, whose roles come and go.

use pintle_tests::installation::PLUGIN;
use pintle_tests::{Api, Host, Kind, Kubeconfig, Value, eventually, json};

use super::deletion::{IN_USE, guarding, wait_guarded};
use super::rig::*;

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const ROLE: Kind = (RBAC, "Role");
const NAMESPACE: Kind = ("v1", "Namespace");

/// A host that has rights only where [`Tenancy::authorise`] gives them.
struct Tenancy {
    rig: Rig,
    account: Kubeconfig,
    second: Api,
    spec: Value,
}

impl Tenancy {
    /// Only the lab is authorised.
    fn new(spec: impl Fn(&Rig) -> Value) -> Tenancy {
        let rig = Rig::new();
        let account = rig.host_account(
            "kind: ClusterRole\nrules: [{apiGroups: [''], resources: [namespaces], verbs: [get]}]",
        );
        let (second, mut spec) = (rig.cluster.fresh_namespace(), spec(&rig));
        spec["permissions"]["namespaces"] = json!([rig.lab.name(), second.name()]);
        rig.apply("p", spec.clone());
        let tenancy = Tenancy { rig, account, second, spec };
        tenancy.authorise(&tenancy.rig.lab);
        tenancy
    }

    fn authorise(&self, namespace: &Api) {
        authorise(namespace, &self.account, &self.spec["permissions"]["rules"]);
        self.rig.cluster.wait_for_rbac();
    }

    fn start(&self) -> Host {
        self.rig.host().kubeconfig(self.account.clone()).arg("--watch-timeout=2s").start()
    }

    #[track_caller]
    fn wait_second_withheld(&self, phrase: &str) {
        self.rig.wait_message("p", "PermissionsMissing", phrase);
        let plugin = self.rig.wait_message(
            "p",
            "PermissionsMissing",
            &format!("not serving namespace {:?};", self.second.name()),
        );
        assert!(plugin["status"]["active"].is_object());
    }
}

pub fn authorise(namespace: &Api, account: &Kubeconfig, rules: &Value) {
    namespace
        .apply(json!({"apiVersion": RBAC, "kind": "Role", "metadata": {"name": "host"}, "rules": rules}));
    namespace.apply(json!({
        "apiVersion": RBAC, "kind": "RoleBinding", "metadata": {"name": "host"},
        "roleRef": {"kind": "Role", "name": "host"}, "subjects": [{"kind": "User", "name": account.user}],
    }));
}

/// What the namespace controller would do.
pub fn remove(namespace: &Api) {
    namespace.delete(ROLE, "host");
    namespace.delete(NAMESPACE, namespace.name());
    let mut terminating = namespace.get(NAMESPACE, namespace.name());
    terminating["spec"]["finalizers"] = json!([]);
    namespace
        .request("PUT", &format!("/api/v1/namespaces/{}/finalize", namespace.name()), terminating)
        .json();
    namespace.wait_gone(NAMESPACE, namespace.name());
}

fn listing(rig: &Rig) -> Value {
    rig.spec_watching(&[rule("", "configmaps", READ)], &[watch(CONFIG_MAP, "none")])
}

#[test]
fn a_namespace_without_roles_stops_no_other_and_is_never_read_as_empty() {
    let tenancy = Tenancy::new(listing);
    let Tenancy { rig, second, .. } = &tenancy;
    for lab in [&rig.lab, second] {
        lab.create(object(CONFIG_MAP, "c"));
    }
    second.create(errand("early", json!({})));
    let host = tenancy.start();

    tenancy.wait_second_withheld("list errands.rogue.test");
    assert_served(&rig.lab, "one");
    let steps = [
        json!({"do": "list", "namespace": ""}),
        json!({"do": "list", "namespace": second.name()}),
        json!({"do": "get", "namespace": second.name(), "name": "c"}),
        json!({"do": "list"}),
    ];
    let replies = rig.replies(&host, &steps);
    assert_refused(&replies[0], "Unavailable", second.name());
    replies[1..3].iter().for_each(|reply| assert_refused(reply, "Forbidden", second.name()));
    assert_eq!(replies[3]["ok"], json!([rig.lab.key("c")]));

    tenancy.authorise(second);
    rig.wait_running("p");
    wait_mark(second, "early", "one");
    assert_eq!(rig.replies(&host, &steps[..1])[0]["ok"].as_array().unwrap().len(), 2);
}

#[test]
fn a_deleted_namespace_stops_no_other_nor_a_restart_an_update_or_the_deletion() {
    let tenancy = Tenancy::new(guarding);
    let Tenancy { rig, second, .. } = &tenancy;
    tenancy.authorise(second);
    rig.lab.create(object(CONFIG_MAP, "c"));
    let host = tenancy.start();
    rig.wait_running("p");

    remove(second);
    tenancy.wait_second_withheld("does not exist");
    assert_served(&rig.lab, "one");

    host.kill();
    let host = tenancy.start();
    assert_served(&rig.lab, "one");
    assert_eq!(
        rig.replies(&host, &[json!({"do": "list", "namespace": ""})])[0]["ok"],
        json!([rig.lab.key("c")])
    );
    rig.lab.create(errand("e", json!({})));
    rig.edit("p", json!({"settings": {"mark": "two"}}));
    wait_mark(&rig.lab, "e", "two");

    rig.delete("p");
    wait_guarded(rig, "c", false);
    assert!(rig.events("p").iter().all(|event| event["reason"] != "GuardNotReleased"));
}

#[test]
fn an_update_waits_rather_than_take_a_namespace_out_of_service() {
    let mut tenancy = Tenancy::new(|rig| rig.spec(&[]));
    tenancy.authorise(&tenancy.second);
    let _host = tenancy.start();
    tenancy.rig.wait_running("p");

    let namespaces = tenancy.spec["permissions"]["namespaces"].take();
    tenancy.spec = listing(&tenancy.rig);
    (tenancy.spec["permissions"]["namespaces"], tenancy.spec["settings"]["mark"]) =
        (namespaces, "two".into());
    let Tenancy { rig, second, spec, .. } = &tenancy;
    tenancy.authorise(&rig.lab);
    rig.apply("p", spec.clone());
    rig.wait_message("p", "PermissionsMissing", "has to wait");
    assert_served(second, "one");

    tenancy.authorise(second);
    rig.wait_running("p");
    assert_served(second, "two");
}

#[test]
fn a_guard_on_a_cluster_scoped_object_holds_while_a_namespace_cannot_be_read() {
    let group = format!("{}.test", unique("guarded"));
    let api_version = format!("{group}/v1");
    let (kind, access) = ((api_version.as_str(), "Pool"), rule(&group, "pools", "get list watch patch"));
    let mut tenancy = Tenancy::new(|rig| {
        rig.cluster.apply_crds(vec![crd(&group, "Pool", "Cluster", free_form())]);
        let mut guard = guarding(rig)["settings"]["manifest"]["watches"][0].take();
        (guard["apiVersion"], guard["kind"]) = (kind.0.into(), kind.1.into());
        rig.spec_watching(std::slice::from_ref(&access), &[guard])
    });
    tenancy.account =
        tenancy.rig.host_account(&json!({"kind": "ClusterRole", "rules": [access]}).to_string());
    let Tenancy { rig, second, .. } = &tenancy;
    tenancy.authorise(&rig.lab);
    rig.cluster.create(object(kind, "pool"));
    let host = tenancy.start();
    rig.cluster.wait_for(kind, "pool", |pool| pool["metadata"]["finalizers"] == json!([IN_USE]));

    rig.cluster.delete(kind, "pool");
    assert!(holds(&host.log.wait_message("guard failed")["error"], second.name()));
    assert!(rig.cluster.try_get(kind, "pool").is_some());

    tenancy.authorise(second);
    rig.cluster.wait_gone(kind, "pool");
}

#[test]
fn a_plugin_whose_roles_went_first_is_deleted_and_says_what_it_had_to_leave() {
    let tenancy = Tenancy::new(guarding);
    let Tenancy { rig, second, .. } = &tenancy;
    tenancy.authorise(second);
    let _host = tenancy.start();
    for lab in [&rig.lab, second] {
        lab.create(object(CONFIG_MAP, "c"));
        lab.wait_for(CONFIG_MAP, "c", |map| map["metadata"]["finalizers"].is_array());
    }

    second.delete(ROLE, "host");
    rig.cluster.wait_for_rbac();
    rig.cluster.delete(PLUGIN, &rig.name("p"));

    rig.cluster.wait_gone(PLUGIN, &rig.name("p"));
    wait_guarded(rig, "c", false);
    let advice = format!("`pintle release ConfigMap {IN_USE} --namespace {}`", second.name());
    let event = rig.wait_event("p", "GuardNotReleased");
    assert!(event["type"] == "Warning" && holds(&event["message"], &advice), "{event}");
    let arguments: Vec<_> = advice.trim_matches('`').split(' ').skip(1).collect();
    pintle_tests::Finish::finish(&mut rig.command(&arguments)).success();
    eventually("the advice works", || second.get(CONFIG_MAP, "c")["metadata"]["finalizers"].is_null());
}

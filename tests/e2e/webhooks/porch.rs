//! An installation with the `gate` fixture, a namespace for it, and hosts that serve webhooks.

use std::ops::Deref;

use pintle_tests::installation::Installation;
use pintle_tests::{
    Api, Cluster, Host, HostBuilder, Kind, Response, Value, WebhookClient, eventually, fixture, json,
};

use crate::plugins::rig::{holds, unique};

pub const MUTATING: Kind = ("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration");
pub const VALIDATING: Kind = ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration");
pub const CRD: Kind = ("apiextensions.k8s.io/v1", "CustomResourceDefinition");

pub struct Porch<'a> {
    installation: Installation<'a>,
    pub lab: Api,
}

impl<'a> Deref for Porch<'a> {
    type Target = Installation<'a>;

    fn deref(&self) -> &Self::Target {
        &self.installation
    }
}

impl<'a> Porch<'a> {
    pub fn on(cluster: &'a Cluster) -> Self {
        let installation = Installation::on(cluster);
        installation.add_file(fixture("gate"));
        Self { installation, lab: cluster.fresh_namespace() }
    }

    pub fn listening(&self) -> HostBuilder {
        self.host().arg("--webhook-listen").arg("127.0.0.1:0")
    }

    /// Has these webhooks, and may create and change ConfigMaps' requests in the lab. Its mark is `one`.
    pub fn spec(&self, webhooks: &[Value]) -> Value {
        json!({
            "source": {"file": "gate.wasm"},
            "settings": {"mark": "one", "manifest": {"webhooks": webhooks}},
            "permissions": {"namespaces": [self.lab.name()], "admission": [admission(true)]},
        })
    }

    /// Applies the Plugin `gate`, and returns once the API server calls it.
    #[track_caller]
    pub fn install(&self, spec: Value) {
        self.apply("gate", spec);
        self.wait_running("gate");
        self.wait_refusal("says no");
    }

    #[track_caller]
    pub fn wait_refusal(&self, phrase: &str) {
        eventually(phrase, || submit(&self.lab, "deny").body.contains(phrase));
    }

    /// The entries of one of the configurations of the Plugin `gate`.
    pub fn entries(&self, kind: Kind) -> Vec<Value> {
        let configuration = self.cluster.try_get(kind, &self.configuration_name());
        configuration
            .and_then(|configuration| configuration["webhooks"].as_array().cloned())
            .unwrap_or_default()
    }

    pub fn configuration_name(&self) -> String {
        format!("pintle-{}", self.name("gate"))
    }

    /// For the first webhook of that kind.
    #[track_caller]
    pub fn client(&self, kind: Kind) -> WebhookClient {
        WebhookClient::new(&self.entries(kind)[0]["clientConfig"])
    }
}

/// On creates of ConfigMaps. `extra` has more of its members.
pub fn webhook(name: &str, mut extra: Value) -> Value {
    extra["name"] = name.into();
    extra["rules"] = json!([{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE"]}]);
    extra
}

pub fn admission(mutating: bool) -> Value {
    json!({"apiGroups": [""], "resources": ["configmaps"], "operations": ["CREATE"], "mutating": mutating})
}

/// Tries to create a ConfigMap that tells the gate what to do.
pub fn submit(lab: &Api, deed: &str) -> Response {
    submit_with(lab, json!({"do": deed}))
}

pub fn submit_with(lab: &Api, labels: Value) -> Response {
    let path = format!("/api/v1/namespaces/{}/configmaps", lab.name());
    lab.request("POST", &path, json!({"metadata": {"name": unique("map"), "labels": labels}}))
}

#[track_caller]
pub fn assert_fails(response: &Response, phrase: &str) {
    assert!(response.status >= 400 && response.body.contains(phrase), "expected {phrase:?}: {response:?}");
}

/// How many requests in this namespace the gate has been shown.
pub fn seen_in(host: &Host, namespace: &str) -> usize {
    host.log.count(|line| holds(&line["text"], &format!("saw {namespace}/")))
}

/// Of a create of a ConfigMap that is to be refused.
pub fn review(namespace: &str) -> Value {
    let request = json!({
        "uid": "1", "operation": "CREATE", "namespace": namespace, "name": "forged",
        "resource": {"group": "", "version": "v1", "resource": "configmaps"},
        "object": {"metadata": {"labels": {"do": "deny"}}},
    });
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
}

//! An installation with the `rogue` fixture and a namespace for it.

use std::ops::Deref;
use std::process::Command;
use std::sync::Once;

use pintle_tests::installation::Installation;
use pintle_tests::{Api, Cluster, Host, Kind, Value, fixture, json, pintle};

pub const ERRAND: Kind = ("rogue.test/v1", "Errand");
pub const CONFIG_MAP: Kind = ("v1", "ConfigMap");
pub const SECRET: Kind = ("v1", "Secret");
pub const READ: &str = "get list watch";

pub struct Rig {
    installation: Installation<'static>,
    pub lab: Api,
}

impl Deref for Rig {
    type Target = Installation<'static>;

    fn deref(&self) -> &Self::Target {
        &self.installation
    }
}

impl Rig {
    pub fn new() -> Rig {
        static ERRANDS: Once = Once::new();
        let cluster = Cluster::shared();
        ERRANDS
            .call_once(|| cluster.apply_crds(vec![crd("rogue.test", "Errand", "Namespaced", free_form())]));
        let installation = Installation::on(cluster);
        installation.add_file(fixture("rogue"));
        Rig { installation, lab: cluster.fresh_namespace() }
    }

    /// A spec for the lab that asks for, and grants, `rules` beside those on Errands. Its mark is `one`.
    pub fn spec(&self, rules: &[Value]) -> Value {
        let own = [rule("rogue.test", "errands", READ), rule("rogue.test", "errands/status", "patch")];
        let rules = [&own, rules].concat();
        json!({
            "source": {"file": "rogue.wasm"},
            "settings": {"mark": "one", "manifest": {"permissions": {"rules": rules}}},
            "permissions": {"namespaces": [self.lab.name()], "rules": rules},
        })
    }

    pub fn spec_watching(&self, rules: &[Value], watches: &[Value]) -> Value {
        let mut spec = self.spec(rules);
        spec["settings"]["manifest"]["watches"] = json!(watches);
        spec
    }

    /// Applies a Plugin and returns it once it runs.
    #[track_caller]
    pub fn install(&self, name: &str, spec: Value) -> Value {
        self.apply(name, spec);
        self.wait_running(name)
    }

    /// Runs the Plugin `neighbour` in a namespace of its own, which is returned.
    #[track_caller]
    pub fn neighbour(&self) -> Api {
        let (lab, mut spec) = (self.cluster.fresh_namespace(), self.spec(&[]));
        spec["permissions"]["namespaces"] = json!([lab.name()]);
        self.install("neighbour", spec);
        lab
    }

    /// Has one pass take `steps`, and returns the reply to each.
    #[track_caller]
    pub fn replies(&self, host: &Host, steps: &[Value]) -> Vec<Value> {
        let ended = self.pass(host, json!({"steps": steps}));
        assert_eq!(ended["message"], "pass done", "{ended}");
        let replies = told(host, |line| line["key"] == ended["key"] && line["text"] == "reconcile");
        assert_eq!(replies.len(), steps.len(), "{replies:#?}");
        replies
    }

    /// The line that ends the first pass over a new Errand, which is then deleted.
    #[track_caller]
    pub fn pass(&self, host: &Host, spec: Value) -> Value {
        let name = unique("errand");
        self.lab.create(errand(&name, spec));
        let ended = host.log.wait("the end of the pass", |line| {
            line["key"] == self.lab.key(&name)
                && (line["message"] == "pass done" || line["message"] == "pass failed")
        });
        self.lab.delete(ERRAND, &name);
        ended
    }

    /// A subcommand as the cluster's administrator.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = pintle();
        command.args(arguments).arg("--kubeconfig").arg(self.cluster.kubeconfig().file());
        command
    }
}

/// Shows that a revision with this mark is reconciling `lab`.
#[track_caller]
pub fn assert_served(lab: &Api, mark: &str) {
    let name = unique("probe");
    lab.create(errand(&name, json!({})));
    let marked = lab.wait_for(ERRAND, &name, |errand| errand["status"]["mark"].is_string());
    assert_eq!(marked["status"]["mark"], mark);
}

#[track_caller]
pub fn wait_mark(lab: &Api, name: &str, mark: &str) {
    lab.wait_for(ERRAND, name, |errand| errand["status"]["mark"] == mark);
}

/// The fields of the plugin's matching log lines.
pub fn told(host: &Host, matches: impl Fn(&Value) -> bool) -> Vec<Value> {
    let lines = host.log.lines().into_iter().filter(|line| line["message"] == "plugin log" && matches(line));
    lines.map(|line| serde_json::from_str(line["fields"].as_str().unwrap()).unwrap()).collect()
}

#[track_caller]
pub fn assert_ok(reply: &Value) {
    assert!(reply.get("ok").is_some(), "{reply}");
}

#[track_caller]
pub fn assert_refused(reply: &Value, code: &str, phrase: &str) {
    assert!(reply["code"] == code && holds(&reply["message"], phrase), "expected {code} {phrase:?}: {reply}");
}

pub fn holds(text: &Value, phrase: &str) -> bool {
    text.as_str().is_some_and(|text| text.contains(phrase))
}

/// The same plugin under another digest: a custom section is added.
pub fn second_build() -> Vec<u8> {
    [std::fs::read(fixture("rogue")).unwrap(), b"\x00\x07\x06second".to_vec()].concat()
}

pub fn unique(prefix: &str) -> String {
    format!("{prefix}-{:08x}", fastrand::u32(..))
}

/// `verbs` are separated by spaces.
pub fn rule(group: &str, resource: &str, verbs: &str) -> Value {
    json!({"apiGroups": [group], "resources": [resource], "verbs": verbs.split(' ').collect::<Vec<_>>()})
}

pub fn watch(kind: Kind, trigger: &str) -> Value {
    json!({"apiVersion": kind.0, "kind": kind.1, "trigger": {"type": trigger}})
}

pub fn object(kind: Kind, name: &str) -> Value {
    json!({"apiVersion": kind.0, "kind": kind.1, "metadata": {"name": name}})
}

pub fn errand(name: &str, spec: Value) -> Value {
    json!({"apiVersion": ERRAND.0, "kind": ERRAND.1, "metadata": {"name": name}, "spec": spec})
}

/// What keeps Helm, Flux and Argo CD from deleting a CRD.
pub fn keep_annotations() -> Value {
    json!({
        "helm.sh/resource-policy": "keep",
        "kustomize.toolkit.fluxcd.io/prune": "disabled",
        "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
    })
}

pub fn free_form() -> Value {
    json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

pub fn crd(group: &str, kind: &str, scope: &str, schema: Value) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let version = json!({
        "name": "v1", "served": true, "storage": true,
        "subresources": {"status": {}}, "schema": {"openAPIV3Schema": schema},
    });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": [version]},
    })
}

/// JSON that is also YAML.
pub fn ascii(value: &Value) -> String {
    let escape = |c: char| if c < '\u{7f}' { c.into() } else { format!("\\u{:04x}", c as u32) };
    value.to_string().chars().map(escape).collect()
}

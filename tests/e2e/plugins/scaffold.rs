//! What `pintle scaffold` prints. `rbac` shows that it is enough.

use pintle_tests::{DEADLINE, Finish, Output, Value, fixture, json, parse_yaml, pintle};

use super::rig::*;

/// With no cluster.
fn scaffold(settings: &Value, flags: &[&str]) -> Output {
    pintle()
        .arg("scaffold")
        .arg(fixture("rogue"))
        .args(["--settings", &settings.to_string()])
        .args(flags)
        .finish()
}

fn asking(rules: &[Value]) -> Value {
    json!({"manifest": {"permissions": {"rules": rules}}})
}

fn kept(crd: &Value) -> Value {
    let mut crd = crd.clone();
    crd["metadata"]["annotations"] = keep_annotations();
    crd
}

/// Each as `Kind namespace`.
fn outline(documents: &[Value]) -> Vec<String> {
    let line = |document: &Value| {
        let words = [document["kind"].as_str(), document["metadata"]["namespace"].as_str()];
        words.into_iter().flatten().collect::<Vec<_>>().join(" ")
    };
    documents.iter().map(line).collect()
}

#[test]
fn it_prints_crds_an_aggregated_role_and_a_plugin_with_what_is_left_to_do() {
    let rules = [
        rule("", "nodes", "get"),
        rule("other.test", "things", "list"),
        rule("shipped.test", "parcels", "get"),
    ];
    let shipped = crd("shipped.test", "Parcel", "Cluster", free_form());
    let mut settings = asking(&rules);
    settings["manifest"]["crds"] = json!([shipped.to_string()]);
    settings["manifest"]["permissions"]["http"] = true.into();
    settings["manifest"]["permissions"]["remoteClusters"] = json!({"rules": [rules[0]]});

    let yaml = scaffold(&settings, &[]).success();

    let documents = parse_yaml(&yaml);
    assert_eq!(outline(&documents), ["CustomResourceDefinition", "ClusterRole", "Plugin"]);
    assert_eq!(documents[0], kept(&shipped));
    let mut read_crd = rule("apiextensions.k8s.io", "customresourcedefinitions", "get");
    read_crd["resourceNames"] = json!(["parcels.shipped.test"]);
    let events = [rule("", "events", "create patch")];
    assert_eq!(documents[1]["rules"], json!([&events, &rules[..], &[read_crd]].concat()));
    assert_eq!(documents[1]["metadata"]["labels"], json!({"pintle.dev/aggregate-to-host": "true"}));
    let permissions = json!({"rules": ([&rules[..], &events].concat()), "http": {"origins": []}, "remoteClusters": {"origins": [], "rules": [rules[0]]}});
    assert_eq!(documents[2]["metadata"], json!({"name": "rogue"}));
    assert_eq!(
        documents[2]["spec"],
        json!({"source": {"file": "rogue.wasm"}, "settings": settings, "permissions": permissions})
    );
    for note in [
        "does not limit them:\n#   nodes\n#   parcels.shipped.test\n",
        "would not limit:\n#   things.other.test\n",
        "# FILL IN: spec.permissions.http.origins",
        "# FILL IN: spec.permissions.remoteClusters.origins",
    ] {
        assert!(yaml.contains(note), "{note:?} is not in:\n{yaml}");
    }
}

#[test]
fn with_namespaces_only_cluster_scoped_kinds_are_in_a_cluster_role() {
    let rules = [rule("", "nodes", "get"), rule("", "secrets", "get"), rule("other.test", "things", "list")];

    let yaml = scaffold(&asking(&rules), &["-n", "a,b"]).success();

    let documents = parse_yaml(&yaml);
    assert_eq!(
        outline(&documents),
        ["ClusterRole", "Role a", "RoleBinding a", "Role b", "RoleBinding b", "Plugin"]
    );
    let namespaced = json!([rule("", "events", "create patch"), rules[1], rules[2]]);
    assert_eq!((&documents[0]["rules"], &documents[1]["rules"]), (&json!(rules[..1]), &namespaced));
    let host = json!([{"kind": "ServiceAccount", "namespace": "pintle-system", "name": "pintle"}]);
    assert_eq!(documents[2]["subjects"], host);
    assert_eq!(documents[5]["spec"]["permissions"]["namespaces"], json!(["a", "b"]));
    assert!(yaml.contains("needs a ClusterRole:\n#   things.other.test\n"), "{yaml}");
}

#[test]
fn crds_can_be_included_left_out_or_printed_alone_and_a_tenant_gets_none_unasked() {
    let shipped = crd("shipped.test", "Parcel", "Namespaced", free_form());
    let settings = json!({"manifest": {"crds": [shipped.to_string()]}});
    let kinds = |flags: &[&str]| {
        let printed = outline(&parse_yaml(&scaffold(&settings, flags).success()));
        ["CustomResourceDefinition", "Plugin"].map(|kind| printed.iter().any(|line| line == kind))
    };

    assert_eq!(kinds(&["-n", "a"]), [false, true]);
    assert_eq!(kinds(&["-n", "a", "--crds", "include"]), [true, true]);
    assert_eq!(kinds(&["--crds", "omit"]), [false, true]);
    assert_eq!(parse_yaml(&scaffold(&settings, &["-n", "a", "--crds", "only"]).success()), [kept(&shipped)]);
    let nothing = scaffold(&json!({}), &["--crds", "only"]);
    assert!(nothing.stderr.contains("ships no CRDs") && nothing.stdout.is_empty(), "{nothing}");
}

#[test]
fn a_crds_own_annotations_stay_unless_they_would_have_it_deleted() {
    let annotated = |annotations: Value| {
        let mut shipped = crd("shipped.test", "Parcel", "Namespaced", free_form());
        shipped["metadata"]["annotations"] = annotations;
        scaffold(&json!({"manifest": {"crds": [shipped.to_string()]}}), &[])
    };
    let argo = "argocd.argoproj.io/sync-options";

    let yaml = annotated(json!({"a": "b", argo: "Prune=true, ServerSideApply=true"})).success();

    let mut expected = keep_annotations();
    expected["a"] = "b".into();
    expected[argo] = "ServerSideApply=true,Prune=false,Delete=false".into();
    assert_eq!(parse_yaml(&yaml)[0]["metadata"]["annotations"], expected);
    annotated(json!("text")).failure(&["parcels.shipped.test", "annotations"]);
}

#[test]
fn a_cluster_that_answers_settles_which_kinds_are_namespaced() {
    let (rig, group) = (Rig::new(), format!("{}.test", unique("wide")));
    rig.cluster.apply_crds(vec![crd(&group, "Site", "Cluster", free_form())]);
    let rules = [
        rule(&group, "sites", READ),
        rule("rogue.test", "errands", READ),
        rule("", "events", "create patch"),
    ];
    let mut settings = asking(&rules);
    settings["manifest"]["kind"] = json!({"apiVersion": format!("{group}/v1"), "kind": "Site"});
    let mut command = rig.command(&["scaffold", "-n", "a", "--service-account", "b/tenant"]);

    let yaml = command.args(["--settings", &settings.to_string()]).arg(fixture("rogue")).finish().success();

    let documents = parse_yaml(&yaml);
    let for_host = ["ClusterRole", "Role a", "RoleBinding a", "Role b", "RoleBinding b"];
    let for_account = [
        "ClusterRole",
        "ClusterRoleBinding",
        "Role a",
        "RoleBinding a",
        "Role default",
        "RoleBinding default",
    ];
    assert_eq!(outline(&documents), [&for_host[..], &for_account, &["Plugin"]].concat());
    assert_eq!(documents[0]["rules"], json!([rule(&group, "sites", "list watch")]));
    assert_eq!(documents[3]["rules"][0]["resourceNames"], json!(["tenant"]));
    assert!(documents[5]["metadata"]["labels"].is_null(), "the account's role must not reach the host");
    assert!(!yaml.contains("taken to be"), "{yaml}");
}

#[test]
fn a_plugins_text_stays_text_for_kubectl() {
    let rig = Rig::new();
    let injected = "kind: Namespace\napiVersion: v1\nmetadata: {name: injected}\n";
    let breaks = ["\n", "\r", "\r\n", "\u{85}", "\u{2028}", "\u{2029}"];
    let escapes = breaks.iter().flat_map(|end| {
        let lines = format!("a\n---\n{injected}").replace('\n', end);
        [format!("first\n{lines}"), lines]
    });
    let scalars = "y|N|on|Off|~|null|0777|0o7|0x1f|0b1|1_000|1e3|1:30|.inf|2001-01-01|<<|=|*|*a|&a|!a|a: b|a #b|- a|? a|%a|@a|[a|{a|\
                   ---|...|'|\"|\\| a|a |\ta|\u{1b}[2J|\u{7f}|\u{feff}a|\u{ffff}|\n|\n a|a\n\n| a\nb|a\n\tb|";
    let mut texts: Vec<String> = scalars.split('|').map(Into::into).chain(escapes).collect();
    texts.push("long  and # wide: ".repeat(20));
    let mut shipped = crd("shipped.test", "Parcel", "Cluster", free_form());
    shipped["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["example"] = json!({"list": texts, "map": texts.iter().map(|text| (text.clone(), json!(text))).collect::<Value>()});
    let mut named = rule("", "secrets", "get");
    named["resourceNames"] = json!(["a: b", "a\u{2028}b", "no"]);
    let mut settings = asking(&[named]);
    settings["manifest"]["crds"] = json!([ascii(&shipped)]);

    let yaml = scaffold(&settings, &[]).success();

    let mut kubectl = rig.cluster.kubectl();
    kubectl.args(["create", "--dry-run=client", "--validate=false", "-o", "json", "-f", "-"]);
    let read = kubectl.finish_with(&yaml, DEADLINE).success();
    let read: Vec<Value> =
        serde_json::Deserializer::from_str(&read).into_iter().map(Result::unwrap).collect();
    assert_eq!(outline(&read), ["CustomResourceDefinition", "ClusterRole", "Plugin"]);
    assert_eq!(read[0]["spec"], shipped["spec"]);
    assert_eq!(read[1]["rules"][1]["resourceNames"], json!(["a: b", "a\u{2028}b", "no"]));
    assert_eq!(read[2]["spec"]["settings"], settings);
    assert_eq!(parse_yaml(&yaml)[0], kept(&shipped));
}

#[test]
fn a_plugin_cannot_ship_anything_but_crds_or_hide_a_wide_rule_behind_a_name() {
    let binding = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding"});
    let mut list = crd("shipped.test", "Parcel", "Cluster", free_form());
    list["items"] = json!([binding]);
    for (document, cause) in [(binding, "CustomResourceDefinition"), (list, "items")] {
        scaffold(&json!({"manifest": {"crds": [document.to_string()]}}), &[]).failure(&["crds", cause]);
    }
    let mut nameless = rule("", "secrets", "patch");
    nameless["resourceNames"] = json!([""]);
    scaffold(&asking(&[nameless]), &[]).failure(&["not valid as an object name"]);
}

#[test]
fn a_bad_flag_is_named() {
    scaffold(&json!({}), &["--service-account", "tenant"]).failure(&["--service-account", "NAMESPACE/NAME"]);
    scaffold(&json!({}), &["--name", "Not A Name"]).failure(&["--name", "lower-case"]);
}

//! The new writes in a preview: each is shown, read back, and changes nothing.

use super::*;

/// With the ConfigMaps `a`, `b` and `c`, the Deployment `d` and the Pod `pod`.
fn rig() -> Rig {
    let rig = Rig::new();
    for (name, team) in [("a", "red"), ("b", "red"), ("c", "blue")] {
        rig.lab.create(with(labelled(CONFIG_MAP, name, team), json!({"data": {"old": "1"}})));
    }
    add_deployment(&rig, "d");
    add_pod(&rig, "pod", "red");
    let rules = [
        rule("*", "*", "* update deletecollection"),
        rule("", "pods/eviction", "create"),
        rule("", "serviceaccounts/token", "create"),
    ];
    rig.apply("p", with_remote(&rig, rig.spec(&rules), &rules));
    rig
}

/// The lines about a pass that takes these steps, none of which may fail.
#[track_caller]
fn previewed(rig: &Rig, code: i32, steps: &[Value]) -> Vec<String> {
    let steps: Vec<_> = steps.iter().map(|step| with(json!({"orFail": true}), step.clone())).collect();
    rig.lab.apply(errand("e", json!({"steps": steps})));
    let contents = || [CONFIG_MAP, DEPLOYMENT, POD, EVENT].map(|kind| rig.lab.list(kind));
    let before = contents();
    let lines = diff(rig, code).into_iter().skip(1).collect();
    assert_eq!(contents(), before);
    lines
}

fn image(container: &str, image: &str) -> Value {
    let body = json!({"spec": {"template": {"spec": {"containers": [{"name": container, "image": image}]}}}});
    step("merge", DEPLOYMENT, "d", json!({"body": body, "options": {"strategic": true}}))
}

#[test]
fn updates_and_deleted_collections_build_on_the_passs_earlier_writes() {
    let rig = rig();
    let update = |name, data| json!({"do": "update", "name": name, "withLast": true, "body": {"data": data}});
    let steps = [
        json!({"do": "get", "name": "c"}),
        update("c", json!({"new": "1"})),
        update("c", json!({"new": "2"})),
        json!({"do": "get", "name": "c", "expect": ["/data", {"new": "2"}]}),
        json!({"do": "create", "body": labelled(CONFIG_MAP, "brief", "red")}),
        json!({"do": "create", "body": object(CONFIG_MAP, "made")}),
        update("made", json!({"new": "3"})),
        json!({"do": "merge", "name": "b", "body": {"metadata": {"labels": {"team": "spared"}}}}),
        json!({"do": "deleteCollection", "options": {"labelSelector": "team=red"}}),
        json!({"do": "list", "expect": ["", (["b", "c", "made"].map(|name| rig.lab.key(name)))]}),
        json!({"do": "list", "options": {"fieldSelector": "metadata.name=a"}, "expect": ["", []]}),
        json!({"do": "update", "remote": "remote", "name": "a", "body": labelled(CONFIG_MAP, "a", "red")}),
        json!({"do": "deleteCollection", "remote": "remote", "options": {"labelSelector": "team=blue"}}),
    ];
    let expected = [
        "- delete ConfigMap lab/a",
        "~ change ConfigMap lab/b",
        r#"~ metadata.labels.team: "red" -> "spared""#,
        "~ change ConfigMap lab/c",
        r#"+ data.new: "2""#,
        r#"- data.old: "1""#,
        "+ create ConfigMap lab/made",
        r#"+ data.new: "3""#,
        "~ change ConfigMap lab/a, in the cluster of Secret lab/remote",
        r#"- data.old: "1""#,
        "- delete ConfigMap lab/c, in the cluster of Secret lab/remote",
    ];
    assert_eq!(previewed(&rig, 1, &steps), expected);
}

#[test]
fn strategic_patches_add_up() {
    let rig = rig();
    let lines = previewed(&rig, 1, &[image("a", "new-a"), image("b", "brief"), image("b", "new-b")]);
    let changes =
        lines.iter().filter(|line| line.contains(".image: ")).map(|line| line.split_once(": ").unwrap().1);
    assert_eq!(changes.collect::<Vec<_>>(), [r#""a" -> "new-a""#, r#""b" -> "new-b""#], "{lines:#?}");
    assert_eq!(previewed(&rig, 0, &[image("a", "brief"), image("a", "a")]), [""; 0]);
}

#[test]
fn writes_to_subresources_are_shown_and_a_token_is_not() {
    let rig = rig();
    let [read, update] = scale_to("d", 3);
    let steps = [
        read.clone(),
        update,
        with(read, json!({"expect": ["/spec/replicas", 3]})),
        evict("pod"),
        request_token("default"),
    ];
    let expected = [
        "~ change Deployment/scale lab/d",
        "~ spec.replicas: 1 -> 3",
        "- delete Pod lab/pod",
        "+ create ServiceAccount/token lab/default",
        "+ spec: {}",
    ];
    assert_eq!(previewed(&rig, 1, &steps), expected);
}

#[test]
fn calls_that_would_change_nothing_show_nothing() {
    let rig = rig();
    let dry = |step| with(step, json!({"options": {"dryRun": true}}));
    let mut steps = vec![
        with(access_review("system:masters"), json!({"expect": ["/status/allowed", true]})),
        json!({"do": "eventOn", "name": "a"}),
        dry(json!({"do": "update", "name": "a", "body": {}})),
        dry(json!({"do": "deleteCollection"})),
        dry(evict("pod")),
        json!({"do": "get", "name": "a", "expect": ["/data/old", "1"]}),
    ];
    steps.extend([1, 5, 1].into_iter().flat_map(|replicas| scale_to("d", replicas)));
    assert_eq!(previewed(&rig, 0, &steps), [""; 0]);
}

#[test]
fn a_subresource_of_an_object_that_the_pass_has_made_or_deleted_follows_it() {
    let rig = rig();
    let spec = rig.lab.get(POD, "pod")["spec"].take();
    let steps = [
        step("create", POD, "", json!({"body": with(object(POD, "brief"), json!({"spec": spec}))})),
        evict("brief"),
    ];
    assert_eq!(previewed(&rig, 0, &steps), [""; 0]);

    let lines = previewed(
        &rig,
        1,
        &[
            json!({"do": "create", "kind": "ServiceAccount", "body": object(ACCOUNT, "new")}),
            request_token("new"),
        ],
    );
    assert_eq!(
        lines,
        ["+ create ServiceAccount lab/new", "+ create ServiceAccount/token lab/new", "+ spec: {}"]
    );

    let [read, _] = scale_to("d", 2);
    let lines = previewed(&rig, 2, &[step("delete", DEPLOYMENT, "d", json!({})), read]);
    assert!(lines.last().unwrap().contains("not found"), "{lines:?}");
}

//! Indexes whose values the plugin computes.

use pintle_tests::{Proxy, eventually};

use super::*;

fn indexing(rig: &Rig) -> Value {
    let indexed = with(watch(CONFIG_MAP, "none"), json!({"computedIndexes": ["colours", "words"]}));
    rig.spec_watching(&[rule("", "configmaps", "* deletecollection")], &[indexed])
}

fn worded(name: &str, words: &str) -> Value {
    with(object(CONFIG_MAP, name), json!({"data": {"words": words}}))
}

fn look_up(value: &str) -> Value {
    json!({"do": "list", "options": {"index": {"name": "words", "value": value}}})
}

/// A look-up that must find just these.
fn expect(rig: &Rig, value: &str, names: &[&str]) -> Value {
    let keys: Vec<_> = names.iter().map(|name| rig.lab.key(name)).collect();
    with(look_up(value), json!({"expect": ["", keys]}))
}

/// They start from the ConfigMap `old`, with the words `x y`.
fn writes_and_look_ups(rig: &Rig) -> Vec<Value> {
    let paged = json!({"options": {"limit": 1}});
    vec![
        json!({"do": "create", "body": worded("new", "x")}),
        with(expect(rig, "one:x", &["new", "old"]), paged.clone()),
        json!({"do": "merge", "name": "old", "body": {"data": {"words": "y z"}}}),
        with(expect(rig, "one:x", &["new"]), paged),
        expect(rig, "one:z", &["old"]),
        json!({"do": "delete", "name": "new"}),
        expect(rig, "one:x", &[]),
        json!({"do": "deleteCollection"}),
        expect(rig, "one:y", &[]),
    ]
}

#[test]
fn a_look_up_reflects_the_hosts_writes_at_once_and_has_its_own_revisions_values() {
    let rig = Rig::new();
    let proxy = Proxy::start(rig.cluster);
    let host = rig.host().proxy(&proxy).start();
    rig.lab.create(worded("old", "x y"));
    rig.install("p", indexing(&rig));
    let (neighbour, mut spec) = (
        rig.cluster.fresh_namespace(),
        spec_of(&rig, &[controller("f", FAVOUR)], &[rule("", "configmaps", "create")]),
    );
    spec["permissions"]["namespaces"] = json!([neighbour.name(), rig.lab.name()]);
    rig.install("neighbour", spec);
    let held = proxy.on(|request| request.is_watch() && request.path.ends_with("/configmaps")).hold_events();

    rig.replies(&host, &writes_and_look_ups(&rig)).iter().for_each(assert_ok);
    let write = json!({"do": "create", "namespace": rig.lab.name(), "body": worded("theirs", "x")});
    neighbour.create(with(object(FAVOUR, "f"), json!({"spec": {"steps": [write]}})));
    host.log.wait_pass(&neighbour.key("f"));
    let [_, other_index, unknown, live] = replies(
        &rig,
        &host,
        [
            expect(&rig, "one:x", &["theirs"]),
            with(look_up("one:x"), json!({"options": {"index": {"name": "colours"}}})),
            with(look_up("one:x"), json!({"options": {"index": {"name": "sizes"}}})),
            with(look_up("one:x"), json!({"options": {"live": true}})),
        ],
    );
    assert_eq!(other_index["ok"], json!([]));
    assert_refused(&unknown, "Invalid", r#"no computed index "sizes""#);
    assert_refused(&live, "Invalid", "a live list cannot use it");

    drop(held);
    rig.edit("p", json!({"settings": {"mark": "two"}}));
    rig.wait_running("p");
    replies(&rig, &host, [expect(&rig, "one:x", &[]), expect(&rig, "two:x", &["theirs"])]);
}

#[test]
fn an_object_on_which_the_code_fails_makes_only_its_namespace_unavailable_until_it_is_mended() {
    let rig = Rig::new();
    let (host, troubled) = (rig.host().start(), rig.cluster.fresh_namespace());
    rig.lab.create(worded("fine", "x"));
    troubled.create(worded("bystander", "x"));
    troubled.create(annotated(worded("flawed", "x"), json!({"index": "trap"})));
    let changes = json!({"permissions": {"namespaces": [rig.lab.name(), troubled.name()]}, "limits": {"timeout": "2s"}});
    rig.install("p", with(indexing(&rig), changes));
    // On a busy machine a pass that waits for the index may reach so short a time limit.
    let look_in = |namespace: &str| {
        let steps = json!({"steps": [with(look_up("one:x"), json!({"namespace": namespace}))]});
        eventually("a pass gets its reply", || {
            let key = rig.pass(&host, steps.clone())["key"].take();
            told(&host, |line| line["key"] == key).pop()
        })
    };
    let order =
        |order: Value| troubled.patch(CONFIG_MAP, "flawed", annotated(json!({}), json!({"index": order})));

    for (misdeed, cause) in [("trap", "was told to trap"), ("fail", "told to fail"), ("spin", "ran")] {
        order(misdeed.into());
        let refusal = eventually("the failure is reported", || {
            Some(look_in(troubled.name())).filter(|reply| holds(&reply["message"], cause))
        });
        assert_refused(&refusal, "Unavailable", &troubled.key("flawed"));
        assert_eq!(look_in(rig.lab.name())["ok"], json!([rig.lab.key("fine")]));
        assert_eq!(look_in("")["code"], "Unavailable");

        order(Value::Null);
        let found = eventually("the index answers", || look_in(troubled.name()).get("ok").cloned());
        assert_eq!(found, json!([troubled.key("bystander"), troubled.key("flawed")]));
    }
}

#[test]
fn a_previewed_look_up_reflects_the_passs_own_writes() {
    let rig = Rig::new();
    let old = rig.lab.create(worded("old", "x y"));
    rig.apply("p", indexing(&rig));
    rig.lab.create(errand("e", json!({"steps": writes_and_look_ups(&rig)})));

    assert_eq!(diff(&rig, 1), ["Errand lab/e", "- delete ConfigMap lab/old"]);
    assert_eq!(rig.lab.list(CONFIG_MAP), [old]);
}

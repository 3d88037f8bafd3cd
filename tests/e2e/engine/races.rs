//! Saves that meet another writer.

use pintle_tests::{Request, Value, json};

use super::{bench::*, script::*};

/// Creates `widget`, and runs `meddle` while the first patch of it that mentions `word` is on its way. Returns
/// the line that ends that pass.
#[track_caller]
fn race<T>(bench: &Bench, widget: Value, word: &'static str, meddle: impl FnOnce() -> T) -> (Value, T) {
    let name = widget["metadata"]["name"].as_str().unwrap().to_owned();
    let key = bench.key(&name);
    let is_it =
        move |request: &Request| request.name() == Some(&name) && request.json().to_string().contains(word);
    let held = bench.proxy.on(is_it).once().hold_request();
    bench.create(widget);
    held.wait_hit();
    let meddled = meddle();
    held.release();
    (bench.host.log.wait("the pass", |line| is_pass(line) && line["key"] == key), meddled)
}

#[test]
fn an_entry_that_another_writer_adds_to_any_list_survives() {
    let bench = Bench::start(json!({"filters": ["generationChanged"]}));
    let part = |name| json!({"name": name, "count": 1});
    for (list, ours, theirs) in
        [("parts", part("ours"), part("theirs")), ("rules", json!({"weight": 1}), json!({"weight": 2}))]
    {
        let widget = scripted(list, json!([{"set": {"status": {list: [ours]}}}]));
        let (pass, _) =
            race(&bench, widget, list, || bench.patch_status(WIDGET, list, json!({list: [theirs]})));

        assert_eq!(pass["message"], "pass done");
        let stored = bench.get(WIDGET, list)["status"][list].take();
        assert!(stored == json!([ours, theirs]) || stored == json!([theirs, ours]), "{stored}");
    }
}

#[test]
fn a_list_entry_that_both_writers_changed_is_a_conflict() {
    let bench = Bench::start(json!({"filters": ["generationChanged"]}));
    let rules = |weight| json!({"rules": [{"weight": weight}]});
    bench.reconciled(scripted("w", json!([{"set": {"status": rules(1)}}])));
    let held = bench.proxy.on(|request| request.is("patch", "widgets/status")).once().hold_request();
    bench.patch(WIDGET, "w", json!({"spec": {"steps": [{"set": {"status": rules(2)}}]}}));
    held.wait_hit();
    bench.patch_status(WIDGET, "w", rules(3));
    held.release();

    let failed = bench.host.log.wait_failed_pass(&bench.key("w"));
    assert!(failed["error"].to_string().contains("another writer has changed status.rules too"), "{failed}");
}

fn append(list: &Value, entry: Value) -> Value {
    list.as_array().into_iter().flatten().cloned().chain([entry]).collect()
}

#[test]
fn both_writers_finalizers_owners_and_conditions_survive() {
    // The filter keeps a second pass from mending what the first one lost.
    let bench = Bench::start(json!({"filters": ["generationChanged"]}));
    let steps = json!([{"addFinalizer": "example.com/ours"}, {"addOwner": owner(GADGET, "ours")}, {"condition": ["Ours", "Set"]}]);
    for held in ["finalizers", "ownerReferences", "conditions"] {
        let name = held.to_lowercase();
        let (pass, _) = race(&bench, scripted(&name, steps.clone()), held, || {
            let metadata = &bench.get(WIDGET, &name)["metadata"];
            let metadata = json!({
                "finalizers": append(&metadata["finalizers"], json!("example.com/theirs")),
                "ownerReferences": append(&metadata["ownerReferences"], owner(GADGET, "theirs")),
            });
            bench.patch(WIDGET, &name, json!({"metadata": metadata}));
            bench.patch_status(WIDGET, &name, json!({"conditions": [condition("Theirs", "Set")]}))
        });
        assert_eq!(pass["message"], "pass done");
        let stored = bench.get(WIDGET, &name);
        assert_eq!(finalizers(&stored), ["example.com/ours", "example.com/theirs"]);
        assert_eq!(sorted(&stored["metadata"]["ownerReferences"], Some("name")), ["ours", "theirs"]);
        assert_eq!(sorted(&stored["status"]["conditions"], Some("type")), ["Ours", "Theirs"]);
    }
}

#[test]
fn removing_a_finalizer_neither_erases_nor_restores_those_of_others() {
    let bench = Bench::start(json!({}));
    let mut widget = scripted("w", json!([{"removeFinalizer": "example.com/ours"}]));
    widget["metadata"]["finalizers"] = json!(["example.com/ours", "example.com/removed"]);
    let theirs = json!({"metadata": {"finalizers": ["example.com/ours", "example.com/added"]}});
    race(&bench, widget, "finalizers", || bench.patch(WIDGET, "w", theirs));
    assert_eq!(finalizers(&bench.get(WIDGET, "w")), ["example.com/added"]);
}

#[test]
fn a_condition_that_another_writer_changed_is_a_conflict_unless_owned_or_agreed() {
    let bench = Bench::start(json!({}));
    for (name, r#type, theirs, outcome) in [
        ("contested", "Shared", "Theirs", "pass failed"),
        ("agreed", "Shared", "Ours", "pass done"),
        ("owned", "Owned", "Theirs", "pass done"),
    ] {
        let widget = scripted(name, json!([{"condition": [r#type, "Ours"]}]));
        let (pass, _) = race(&bench, widget, "conditions", || {
            bench.patch_status(WIDGET, name, json!({"conditions": [condition(r#type, theirs)]}))
        });
        assert_eq!(pass["message"], outcome, "{pass}");
        assert_eq!(pass["error"].to_string().contains("Shared"), name == "contested");
        bench.wait_for(WIDGET, name, |widget| widget["status"]["conditions"][0]["reason"] == "Ours");
    }
}

#[test]
fn a_held_write_changes_nothing_and_revives_nothing_once_its_object_is_gone() {
    let bench = Bench::start(json!({}));
    let writes = [
        ("finalizers", json!({"addFinalizer": "example.com/ours"})),
        ("labels", json!({"set": labelled(json!({"a": "b"}))})),
        ("note", set_note("n")),
    ];
    for (word, step) in writes {
        for anew in [false, true] {
            let name = format!("{word}-{anew}");
            let (pass, successor) = race(&bench, scripted(&name, json!([step])), word, || {
                bench.delete(WIDGET, &name);
                anew.then(|| bench.create(widget(&name, json!({}))))
            });
            assert_eq!(pass["message"], "pass done");
            assert_eq!(bench.try_get(WIDGET, &name), successor);
        }
    }
}

#[test]
fn a_locked_save_follows_its_own_writes_but_no_one_elses() {
    let bench = Bench::start(json!({"filters": ["generationChanged"]}));
    let steps = json!(["lock", {"addFinalizer": "example.com/a"}, "save", {"set": labelled(json!({"a": "b"}))}, set_note("n")]);
    bench.reconciled(scripted("alone", steps.clone()));
    assert_eq!((bench.patches().len(), bench.host.log.count_message("pass failed")), (3, 0));

    let (pass, _) = race(&bench, scripted("raced", steps), "labels", || {
        bench.patch(WIDGET, "raced", annotated(json!({"unrelated": ""})))
    });
    assert_eq!((&pass["message"], &pass["writes"]), (&json!("pass failed"), &json!(1)));
    assert!(pass["error"].to_string().contains("modified"), "{pass}");
    bench.wait_for(WIDGET, "raced", |widget| widget["status"]["note"] == "n");
}

//! A new project with the types and crates that a kube-rs author would bring.

use pintle_tests::{Kind, json};

use super::{desk::Desk, trial::Trial};

const APP: Kind = ("example.com/v1", "App");
const DEPLOYMENT: Kind = ("apps/v1", "Deployment");

#[test]
fn kubes_types_and_the_usual_crates_work_and_crashes_explain_themselves() {
    let mut desk = Desk::new();
    desk.enter_ecosystem("apps");
    let trial = Trial::start(&desk, "--garbage-collector");
    let create = |name: &str, mishap: Option<&str>| {
        let mut spec = json!({"image": "web:1"});
        mishap.inspect(|mishap| spec["mishap"] = json!(mishap));
        trial
            .api
            .create(json!({"apiVersion": APP.0, "kind": APP.1, "metadata": {"name": name}, "spec": spec}))
    };
    trial.wait_line(&["warning: apps: it may read the system clock", "cx.now()"]);
    trial.wait_line(&["warning: apps: what it prints with println! is lost"]);

    let [one, other] = ["one", "other"].map(|name| {
        create(name, None);
        trial.api.wait_for(APP, name, |app| app["status"]["conditions"][0]["status"] == "True")
    });
    let drawn = |app: &serde_json::Value| {
        app["status"]["id"].as_str().unwrap().split('/').map(String::from).collect::<Vec<_>>()
    };
    assert!(drawn(&one).iter().zip(drawn(&other)).all(|(one, other)| *one != other), "{one} {other}");
    assert_eq!(one["metadata"]["finalizers"], json!(["example.com/farewell"]));
    assert_eq!(one["status"]["conditions"][0]["observedGeneration"], 1);
    let deployment = trial.api.get(DEPLOYMENT, "one");
    assert_eq!(deployment["spec"]["template"]["spec"]["containers"][0]["image"], "web:1");
    let owner = json!({"apiVersion": APP.0, "kind": APP.1, "name": "one", "uid": one["metadata"]["uid"], "controller": true});
    assert_eq!(deployment["metadata"]["ownerReferences"], json!([owner]));
    trial.wait_line(&["INFO", "default/one", "deployed", r#"\"generation\":1"#, r#"\"image\":\"web:1\""#]);
    trial.wait_line(&["default/one | ", "| patch Deployment default/one (no change) |"]);

    trial.api.delete(APP, "one");
    trial.wait_line(&["WARN", "farewell, one"]);
    trial.api.wait_gone(DEPLOYMENT, "one");

    for (mishap, told) in [
        ("Clock", "this build has no system clock: use `cx.now()`"),
        ("Panic", "is unlucky"),
        ("Recursion", ": stack overflow (call stack exhausted)"),
        ("LargeFrames", "stack overflow (out of bounds memory access)"),
        ("Terminal", "failed for good: keeping the app: it is past mending"),
        ("Causes", "failed: keeping the app: no login: no route"),
    ] {
        let name = mishap.to_lowercase();
        create(&name, Some(mishap));
        trial.wait_line(&[&format!("default/{name} | "), told]);
        trial.api.delete(APP, &name);
    }
    trial.wait_line(&["    in apps::descend (", " times)"]);
    assert_eq!(trial.process.stop().code(), Some(143));
    let log = trial.process.log.text();
    let after_panic: Vec<_> =
        log.lines().skip_while(|line| !line.contains("is unlucky")).map(str::trim).collect();
    assert_eq!(after_panic[1..3], ["in apps::suffer", "in apps::keep"], "{log}");

    // The panic's message has random numbers in it.
    let recording = log.lines().find(|line| line.contains("apps_default_panic_")).expect("it is listed");
    let replayed = desk.run(&format!("pintle replay {}", recording.trim())).success();
    assert!(replayed.contains("crashed in:\n    apps::suffer\n    apps::keep\n"), "{replayed}");
    assert!(
        replayed.contains("The same as recorded: failed: the plugin panicked at src/lib.rs"),
        "{replayed}"
    );
}

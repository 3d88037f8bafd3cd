//! Finding, explaining, pausing and waking single objects, and the logs that help with that.

mod explain;
mod failing;
mod logs;
mod pause;
mod replicas;

use pintle_tests::{Finish, Host, Value, eventually, json};

use crate::plugins::rig::*;

/// An Errand's spec that makes its passes end so.
fn ending(result: Value) -> Value {
    json!({"steps": [], "result": result.to_string()})
}

fn annotate(rig: &Rig, name: &str, annotation: &str, value: Value) {
    rig.lab.patch(ERRAND, name, json!({"metadata": {"annotations": {annotation: value}}}));
}

/// What `host` says of an Errand in the lab, from its one controller.
#[track_caller]
pub fn explained(rig: &Rig, host: &Host, name: &str) -> Value {
    let mut command =
        rig.command(&["explain", &format!("errand/{name}"), "-n", rig.lab.name(), "-o", "json"]);
    command.args(["--host", &host.url("")]).finish().json()["controllers"][0].take()
}

#[track_caller]
fn wait_state(rig: &Rig, host: &Host, name: &str, state: &str, phrase: &str) -> Value {
    let path = format!("/explain/errands.rogue.test/{}", rig.lab.key(name));
    let fits = |own: &Value| own["state"] == state && holds(&own["message"], phrase);
    eventually(&format!("{name} is {state}: {phrase}"), || {
        let response = host.get(&path);
        let all = (response.status == 200).then(|| response.json()["controllers"].take())?;
        all.as_array()?.iter().find(|own| own["plugin"] == rig.name("p")).cloned().filter(fits)
    })
}

#[track_caller]
pub fn wait_gauge(rig: &Rig, host: &Host, metric: &str, value: usize) {
    let line = format!("{metric}{{plugin=\"{}\"}} {value}\n", rig.name("p"));
    eventually(&line, || host.get("/metrics").body.contains(&line));
}

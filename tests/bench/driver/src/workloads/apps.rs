//! A controller with `reads`, `map` and lists by label, over Deployments and Pods.

use pintle_tests::{Value, eventually_within, json};

use super::{Stage, restart::GROWTH};
use crate::{
    apps::{Apps, OBJECTS_PER_APP},
    contender::{Contender, Running},
    lab::PATIENCE,
    table::{Row, count},
    usage,
};

pub fn run(stage: &Stage) -> Vec<Row> {
    let Stage { lab, plan, .. } = stage;
    let mut apps = Apps::new(lab);
    let [few, many] = [plan.objects, plan.objects * GROWTH].map(|objects| {
        apps.grow_to(objects / OBJECTS_PER_APP);
        stage.set_plugin("bench", spec(stage, 1));
        let host = start(stage, Contender::Pintle, &apps);
        stage.repeat(1, || [pass_micros(stage, &host, &apps)])
    });

    stage.set_plugin("bench", spec(stage, 16));
    let mut changed = 0;
    let [time, memory, cpu] = stage.in_turn(&Contender::ALL, |contender| {
        lab.collect_garbage();
        let (writes, started) = (lab.writes(), stage.settle());
        let running = start(stage, contender, &apps);
        let time = started.elapsed().as_secs_f64();
        stage.settle();
        assert_eq!(lab.writes(), writes, "{} wrote to converged objects", contender.name());
        let (memory, before) = (usage::peak_memory(&running), usage::cpu(&running));
        changed = apps.change();
        running.wait("it has written to each", || {
            std::thread::sleep(plan.settling / 20);
            lab.writes() >= writes + changed as f64
        });
        stage.settle();
        let cpu = usage::cpu(&running) - before;
        eventually_within(PATIENCE, "every Deployment has its summary", || apps.lacking() == 0);
        [time, memory, cpu]
    });
    let ([few], [many], objects) = (few, many, count(plan.objects * GROWTH));
    vec![
        Row::new(format!("Restart over {objects} Pods and Deployments: peak memory, MiB"), memory)
            .at_most(0.15),
        Row::new(format!("Restart over {objects} Pods and Deployments: time, s"), time).at_most(1.0),
        Row::new(format!("Wake {} of those by reads and map: CPU, s", count(changed)), cpu),
        Row::alone(format!("A pass that lists its Pods by label, among {objects}, µs"), many)
            .against(few.median(), &format!("that among {}", count(plan.objects)))
            .at_most(1.2),
    ]
}

pub fn spec(stage: &Stage, concurrency: u32) -> Value {
    let rules = json!([
        {"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["get", "list", "watch", "patch"]},
        {"apiGroups": [""], "resources": ["configmaps", "pods"], "verbs": ["get", "list", "watch"]},
    ]);
    json!({
        "source": {"file": stage.plan.programs.compiled("bench-apps.wasm").file_name().and_then(|name| name.to_str())},
        "permissions": {"rules": rules},
        "limits": {"writesPerSecond": 1_000_000, "concurrency": concurrency},
    })
}

pub fn start(stage: &Stage, contender: Contender, apps: &Apps) -> Running {
    let running = stage.start_for(contender, "apps", apps.count);
    running.wait_passes(apps.count);
    running
}

/// The mean over a pass for each Deployment, with nothing else going on.
fn pass_micros(stage: &Stage, host: &Running, apps: &Apps) -> f64 {
    stage.settle();
    let read = || ["pintle_pass_duration_seconds_sum", "pintle_passes_total"].map(|name| host.metric(name));
    let [seconds, passes] = read();
    apps.touch_settings();
    host.wait_passes(passes as usize + apps.count);
    let [seconds_now, passes_now] = read();
    (seconds_now - seconds) / (passes_now - passes) * 1e6
}

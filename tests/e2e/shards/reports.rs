//! What status, `explain` and the metrics say of shards.

use pintle_tests::{Finish, repository};
use regex::Regex;

use super::*;
use crate::operating::stage::errand;
use crate::rollouts::lab::command;

#[test]
fn status_sums_up_the_replicas_and_any_replica_explains_any_key() {
    let stage = sharded_stage();
    let builder = replica(stage.host(), 4);
    let replicas = [start_leader(&builder), builder.start()];
    wait_balanced(&stage, "errands", &replicas.each_ref(), 4);
    let names = replicas.each_ref().map(|replica| name_on(replica, &stage.lab, "stuck", 4));
    names.iter().for_each(|name| _ = stage.lab.create(errand(name, json!({"do": "fail"}))));

    let plugin = stage.wait_for("errands", |plugin| plugin["status"]["failing"]["count"] == 2);
    assert_eq!(plugin["status"]["failing"]["objects"].as_array().unwrap().len(), 2);
    let details = command(stage.cluster, "status").arg(stage.name("errands")).finish().success();
    assert!(details.contains("4, by key") && details.matches(" 2 on ").count() == 2, "{details}");
    assert!(
        command(stage.cluster, "status").finish().success().contains("2 failing, 4 shards on 2 replicas")
    );

    let explain = |replica: &Host, name: &str, format: &str| {
        let mut explain = command(stage.cluster, "explain");
        explain.args([
            &format!("configmap/{name}"),
            "-n",
            stage.lab.name(),
            "--host",
            &replica.url(""),
            "-o",
            format,
        ]);
        explain.finish().success()
    };
    let own = |replica: &Host, name: &str| {
        let all: Value = serde_json::from_str(&explain(replica, name, "json")).unwrap();
        all["controllers"]
            .as_array()
            .unwrap()
            .iter()
            .find(|own| own["plugin"] == stage.name("errands"))
            .unwrap()
            .clone()
    };
    let answers = names.each_ref().map(|name| replicas.each_ref().map(|replica| own(replica, name)));
    for (name, [first, second]) in names.iter().zip(&answers) {
        assert_eq!(first, second);
        assert_eq!(
            (&first["state"], &first["lastPass"]["error"]),
            (&json!("Failed"), &json!("told to fail"))
        );
        assert_eq!(first["shard"], shard(&stage.lab.key(name), 4));
        assert!(details.contains(first["replica"].as_str().unwrap()));
    }
    assert_ne!(answers[0][0]["replica"], answers[1][0]["replica"]);
    assert!(explain(&replicas[0], &names[1], "text").contains("Shard:"));

    replicas[1].kill();
    let orphan = own(&replicas[0], &names[1]);
    assert_eq!((&orphan["state"], &orphan["replica"]), (&json!("NoHost"), &answers[1][0]["replica"]));
}

#[test]
fn the_manual_names_the_metrics_of_shards_and_they_count_moves() {
    let stage = sharded_stage();
    let builder = replica(stage.host(), 2);
    let leader = start_leader(&builder);
    wait_balanced(&stage, "errands", &[&leader], 2);
    let other = builder.start();
    wait_balanced(&stage, "errands", &[&leader, &other], 2);

    let moved = owned(&other).pop_first().unwrap().to_string();
    let moves = |replica, event| {
        Scrape::of(replica).value("pintle_shard_moves_total", &[("shard", &moved), ("event", event)])
    };
    assert_eq!([moves(&leader, "taken"), moves(&leader, "released"), moves(&other, "taken")], [1.0; 3]);
    assert_eq!(Scrape::of(&other).value("pintle_shards", &[]), 2.0);
    let names = |text: &str, pattern| -> BTreeSet<String> {
        Regex::new(pattern).unwrap().find_iter(text).map(|name| name.as_str().into()).collect()
    };
    let manual = std::fs::read_to_string(repository().join("docs/shards.md")).unwrap();
    assert_eq!(
        names(&manual, r"pintle_shard\w*"),
        names(&leader.get("/metrics").body, r"(?m)^pintle_shard\w*")
    );
}

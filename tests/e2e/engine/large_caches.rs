//! A cache that is large enough to be packed and to have its labels indexed.

use pintle_tests::{Value, json};

use super::{bench::*, script::*};

const MAPS: usize = 300;

fn config_map(number: usize) -> Value {
    // The ones that are read back must fit in a log line.
    let lines = if [0, 9, MAPS - 1].contains(&number) { 50 } else { 2200 };
    let text = format!("ünïcode {number} \"quoted\"\n").repeat(lines);
    let labels = json!({"team": format!("t{}", number % 100), "tier": "all"});
    object(
        CONFIG_MAP,
        &format!("c{number:03}"),
        json!({"metadata": {"labels": labels}, "data": {"text": text}}),
    )
}

fn labelled_with(selector: &str) -> Value {
    list(CONFIG_MAP, json!([{"labels": selector}]))
}

#[test]
fn its_objects_read_back_whole_and_lists_by_label_follow_every_change() {
    let plan = Plan::new();
    (0..MAPS).for_each(|number| drop(plan.create(config_map(number))));
    let bench = plan.plugin("widget", json!({"watches": [marker_watch(CONFIG_MAP)]})).start();
    bench.host.log.wait_message("cache packed");
    bench.proxy.forget_requests();

    let [first, last, team] =
        bench.run([get(CONFIG_MAP, "c000"), get(CONFIG_MAP, "c299"), labelled_with("tier=all,team=t7")]);
    assert_eq!([&first["data"], &last["data"]], [&config_map(0)["data"], &config_map(299)["data"]]);
    assert_eq!(team, json!(["c007", "c107", "c207"]));

    bench.patch(CONFIG_MAP, "c008", labelled(json!({"team": "t7"})));
    bench.patch(CONFIG_MAP, "c007", labelled(json!({"team": null})));
    bench.patch(CONFIG_MAP, "c207", labelled(json!({"tier": "other"})));
    bench.delete(CONFIG_MAP, "c107");
    bench.settle(CONFIG_MAP);
    let [_, team, both, all] = bench.run([
        call(CONFIG_MAP, json!({"merge": ["c009", labelled(json!({"team": "t7"}))]})),
        labelled_with("team=t7"),
        labelled_with("team=t7,tier=all"),
        labelled_with("tier"),
    ]);
    assert_eq!([team, both], [json!(["c008", "c009", "c207"]), json!(["c008", "c009"])]);
    assert_eq!(all.as_array().unwrap().len(), MAPS - 1);
    assert_eq!(bench.proxy.count(|request| request.resource() == "configmaps" && !request.is_write()), 0);
    // Other tests list every namespace.
    assert_eq!(
        bench.request("DELETE", &format!("/api/v1/namespaces/{}/configmaps", bench.name()), None).status,
        200
    );
}

//! The cache that a revision's passes share.

use pintle_tests::{Cluster, Proxy, Value, eventually, json};

use super::listener::Listener;
use super::{CHORE, Desk, assert_refused, calling, get};

const HOUR: u64 = 3_600_000;

fn set(key: &str, value: &str, lifetime_ms: u64) -> Value {
    json!({"set": {"key": key, "value": value, "lifetimeMs": lifetime_ms}})
}

fn read<const N: usize>(desk: &Desk, keys: [&str; N]) -> [Value; N] {
    let results = desk.run(keys.map(|key| json!({"get": key})));
    results.map(|result| result.get("ok").expect("a read succeeds").clone())
}

#[test]
fn an_entry_reaches_other_passes_until_it_expires_is_removed_or_the_host_restarts() {
    let desk = Desk::new();
    let builder = desk.host(json!({}));
    let host = builder.start();
    desk.run([
        set("kept", "a", HOUR),
        set("brief", "b", 200),
        set("removed", "c", HOUR),
        json!({"remove": "removed"}),
    ]);

    eventually("the brief entry expires", || read(&desk, ["brief"]) == [Value::Null]);
    assert_eq!(read(&desk, ["kept", "removed"]), [json!("a"), Value::Null]);

    drop(host);
    desk.list(CHORE).iter().for_each(|chore| desk.delete(CHORE, chore["metadata"]["name"].as_str().unwrap()));
    let _host = builder.start();
    assert_eq!(read(&desk, ["kept"]), [Value::Null]);
}

#[test]
fn at_the_limit_the_least_recently_used_entry_goes_and_an_oversized_one_is_refused() {
    let desk = Desk::new();
    let _host = desk.host(json!({"limits": {"state": "4Ki"}})).start();
    let (large, oversized) = ("x".repeat(1500), "x".repeat(4096));

    let [.., refused] = desk.run([
        set("a", &large, HOUR),
        set("b", &large, HOUR),
        json!({"get": "a"}),
        set("c", &large, HOUR),
        set("d", &oversized, HOUR),
    ]);

    assert_refused(&refused, "Invalid", "spec.limits.state");
    assert_eq!(read(&desk, ["a", "b", "c", "d"]).map(|value| value.is_string()), [true, false, true, false]);
}

#[test]
fn a_lock_holds_back_passes_that_want_its_key_until_its_pass_ends() {
    let (desk, slow, marker) = (Desk::new(), Listener::ok(None), Listener::ok(None));
    let _host = desk.host(calling(&[&slow.origin, &marker.origin])).start();
    slow.hold();
    desk.order("holder", json!([{"lock": "k"}, {"lock": "k"}, get(&slow.origin), set("k", "filled", HOUR)]));
    slow.wait_calls(1);

    desk.order("waiter", json!([get(&marker.origin), {"lock": "k"}, {"get": "k"}]));
    marker.wait_calls(1);
    assert_eq!(
        desk.run([json!({"lock": "other"}), json!({"get": "k"})]),
        [json!({"ok": null}), json!({"ok": null})]
    );
    slow.release();

    assert_eq!(desk.results("waiter")[1..], [json!({"ok": null}), json!({"ok": "filled"})]);
}

#[test]
fn a_key_that_is_unlocked_is_free_while_the_pass_goes_on() {
    let (desk, slow) = (Desk::new(), Listener::ok(None));
    let _host = desk.host(calling(&[&slow.origin])).start();
    slow.hold();
    desk.order(
        "holder",
        json!([{"lock": "k"}, {"unlock": "k"}, get(&slow.origin), set("k", "filled", HOUR)]),
    );
    slow.wait_calls(1);

    assert_eq!(
        desk.run([json!({"lock": "k"}), json!({"get": "k"})]),
        [json!({"ok": null}), json!({"ok": null})]
    );
    slow.release();
}

#[test]
fn a_pass_that_ran_out_of_time_keeps_its_locks_until_its_write_is_answered() {
    let (desk, proxy) = (Desk::new(), Proxy::start(Cluster::shared()));
    let _host = desk.host(json!({"limits": {"timeout": "3s"}})).proxy(&proxy).start();
    let write = proxy.on(|request| request.is_write() && request.name() == Some("holder")).hold_request();
    desk.order("holder", json!([{"lock": "k"}]));
    write.wait_hit();

    // The second of these starts after the holder's time is up.
    for _ in 0..2 {
        let [refused] = desk.run([json!({"lock": "k"})]);
        assert_refused(&refused, "Unavailable", "spec.limits.timeout");
    }
    write.release();
    eventually("the lock is free", || desk.run([json!({"lock": "k"})]) == [json!({"ok": null})]);
}

#[test]
fn a_failed_pass_lets_go_of_its_locks() {
    let desk = Desk::new();
    let host = desk.host(json!({})).start();
    desk.order("failing", json!([{"lock": "k"}, {"fail": "on purpose"}]));
    host.log.wait_failed_pass(&desk.key("failing"));

    let [free, long] = desk.run([json!({"lock": "k"}), json!({"lock": "k".repeat(5000)})]);
    assert_eq!(free, json!({"ok": null}));
    assert_refused(&long, "Invalid", "at most 4096 bytes");
}

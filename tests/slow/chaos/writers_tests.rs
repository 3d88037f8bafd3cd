//! The check of who writes must be able to fail.

use pintle_tests::chaos::writers::Writers;
use pintle_tests::installation::shard;
use pintle_tests::{Value, json};

fn event(user: &str, id: &str, stage: &str, object: Value) -> Value {
    json!({"auditID": id, "stage": stage, "user": {"username": user}, "objectRef": object, "responseStatus": {"code": 200}})
}

fn claim(writers: &mut Writers, user: &str, of: u32, code: u16) {
    let lease = json!({"resource": "leases", "name": format!("pintle-shard-{}-of-{of}", shard("chaos-a/order1", of))});
    writers.observe(&event(user, user, "RequestReceived", lease.clone())).unwrap();
    let mut answer = event(user, user, "ResponseComplete", lease);
    answer["responseStatus"]["code"] = code.into();
    writers.observe(&answer).unwrap();
}

fn may_write(writers: &mut Writers, user: &str) -> bool {
    let child = json!({"resource": "configmaps", "namespace": "chaos-a", "name": "order1-x7k2p"});
    writers.observe(&event(user, "", "RequestReceived", child)).is_ok()
}

#[test]
fn only_the_last_to_have_written_a_keys_lease_may_write_for_it() {
    let writers = &mut Writers::new(true);
    assert!(!may_write(writers, "a"));
    claim(writers, "a", 8, 200);
    claim(writers, "b", 8, 409);
    assert!(may_write(writers, "a") && !may_write(writers, "b"));
    claim(writers, "b", 8, 200);
    assert!(may_write(writers, "b") && !may_write(writers, "a"));
    claim(writers, "c", 5, 200);
    assert!(may_write(writers, "c") && !may_write(writers, "b"));
}

#[test]
fn without_shards_a_replica_may_not_write_after_its_successor() {
    let writers = &mut Writers::new(false);
    assert!(may_write(writers, "a") && may_write(writers, "b") && !may_write(writers, "a"));
}

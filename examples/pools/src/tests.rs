use pintle_sdk::{prelude::*, testing::Cluster};
use serde_json::Value;

use crate::{Pools, pool::WORKERS_CREATED, v1, v2};

fn pool(spec: Value) -> Value {
    json!({"apiVersion": "pools.example.com/v1", "kind": "Pool", "metadata": {"namespace": "lab", "name": "a"}, "spec": spec})
}

fn status(cluster: &Cluster<Pools>) -> Value {
    json!(cluster.get::<v1::Pool>("lab", "a").unwrap().status)
}

#[test]
fn a_pool_keeps_its_workers_and_gives_up_the_unready_ones_first() {
    let mut cluster = Cluster::<Pools>::new();
    cluster.add_json::<v1::Worker>(json!({"metadata": {"namespace": "lab", "name": "stranger"}}));
    let pass = cluster.add_json::<v1::Pool>(pool(json!({"replicas": 2}))).reconcile_with("pool", "lab", "a");
    let [first, second] = [0, 1].map(|write| pass.writes[write].key.name.clone());
    assert_eq!(status(&cluster), json!({"replicas": 2, "readyReplicas": 0}));
    assert!(cluster.reconcile_with("pool", "lab", "a").writes.is_empty());
    assert_eq!(cluster.metric(&WORKERS_CREATED, &[]), Some(2.0));

    cluster.reconcile_with("worker", "lab", &second);
    let pass = cluster.add_json::<v1::Pool>(pool(json!({"replicas": 1}))).reconcile_with("pool", "lab", "a");
    assert_eq!(pass.writes, [&*format!("delete Worker lab/{first}"), "patch Pool lab/a status"]);
    assert_eq!(status(&cluster), json!({"replicas": 1, "readyReplicas": 1}));
}

#[test]
fn only_what_is_unset_is_defaulted() {
    let spec = |given| Cluster::<Pools>::new().admit::<v1::Pool>(pool(given)).result.unwrap()["spec"].take();
    assert_eq!(spec(json!({})), json!({"replicas": 1, "maintenance": "sun 03:00"}));
    assert_eq!(
        spec(json!({"replicas": 0, "newer": 1})),
        json!({"replicas": 0, "maintenance": "sun 03:00", "newer": 1})
    );
}

#[test]
fn a_bad_window_is_refused_unless_it_is_already_stored() {
    let mut cluster = Cluster::<Pools>::new();
    for text in ["", "tue", "Tue 03:00", "tue 3:00", "tue +3:00", "tue 24:00", "tue 03:60", "tue 03:00 "] {
        assert!(cluster.admit::<v1::Pool>(pool(json!({"maintenance": text}))).result.is_err(), "{text:?}");
    }
    let bad = pool(json!({"maintenance": "every tuesday"}));
    let message = r#"spec.maintenance: "every tuesday" is not a day and a time: use mon to sun and HH:MM, as in "tue 03:00""#;
    assert_eq!(cluster.admit::<v1::Pool>(bad.clone()).result.unwrap_err().to_string(), message);

    let edit = cluster.add_json::<v1::Pool>(bad.clone()).admit::<v1::Pool>(bad);
    assert!(edit.result.is_ok());
    assert_eq!(edit.warnings, [message]);
}

#[test]
fn a_v2_request_is_defaulted_and_validated_too() {
    let mut cluster = Cluster::<Pools>::new();
    let mut on =
        |day| cluster.admit::<v2::Pool>(pool(json!({"maintenance": {"day": day, "time": "23:59"}}))).result;
    assert!(on("someday").is_err());
    assert_eq!(
        on("mon").unwrap()["spec"],
        json!({"replicas": 1, "maintenance": {"day": "mon", "time": "23:59"}})
    );
    assert_eq!(cluster.get::<v1::Pool>("lab", "a").unwrap().spec.maintenance.unwrap(), "mon 23:59");
}

#[test]
fn any_stored_pool_survives_a_round_trip() {
    let cluster = Cluster::<Pools>::new();
    let as_v2 = cluster.convert::<v2::Pool>(pool(json!({"maintenance": "tue 03:00"}))).unwrap();
    assert_eq!(as_v2["spec"], json!({"maintenance": {"day": "tue", "time": "03:00"}}));

    let texts = ["tue 03:00", "every tuesday", "never", "", " ", "tue ", " a  b "];
    for spec in texts.map(|text| json!({"maintenance": text})).into_iter().chain([json!({"newer": false})]) {
        let as_v2 = cluster.convert::<v2::Pool>(pool(spec.clone())).unwrap();
        assert_eq!(cluster.convert::<v1::Pool>(as_v2).unwrap(), pool(spec));
    }
}

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Instant,
};

use proptest::prelude::*;
use serde_json::json;

use super::{index::Field, shelf::HOT_FOR, store::Store};
use crate::{
    cluster::{Object, Query, dictionary::Dictionary},
    json::path::Path,
    model::{Key, Kind},
};

/// One write to the server: the key, and the indexed values or `None` for a delete.
fn writes() -> impl Strategy<Value = Vec<(String, String, Option<Vec<String>>)>> {
    let values = prop::option::weighted(0.7, prop::collection::vec("x|xy|y", 0..3));
    prop::collection::vec(("a|a-b", "[12]", values), 1..25)
}

/// The watch events that those writes cause: each object, and whether it was deleted.
fn history(writes: Vec<(String, String, Option<Vec<String>>)>) -> Vec<(Arc<Object>, bool)> {
    let mut uids = BTreeMap::new();
    let events = writes.into_iter().zip(1u64..).filter_map(|((namespace, name, values), version)| {
        let key = Key::new(&namespace, &name);
        let uid = if values.is_some() { *uids.entry(key).or_insert(version) } else { uids.remove(&key)? };
        let labels = values.as_ref().and_then(|values| values.first()).map(|first| json!({"first": first, "all": ""}));
        let metadata = json!({"namespace": namespace, "name": name, "uid": uid.to_string(), "resourceVersion": version.to_string(), "labels": labels});
        let json = json!({"metadata": metadata, "refs": values}).to_string();
        Some((Arc::new(Object::parse(&json, &Kind::new("v1", "A"), false).unwrap()), values.is_none()))
    });
    events.collect()
}

fn texts(objects: impl Iterator<Item = Arc<Object>>) -> Vec<String> {
    objects.map(|object| object.json().into()).collect()
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn replies_and_events_in_any_order_never_go_back_and_indexes_equal_a_scan(
        writes in writes(),
        replies in prop::collection::vec(prop::collection::vec(any::<prop::sample::Index>(), 0..3), 25),
        (index_from, pack_from) in (0..10usize, 0..20usize),
    ) {
        let (history, path) = (history(writes), "refs".parse::<Path>().unwrap());
        let (mut store, mut server, mut floor) = (Store::default(), BTreeMap::new(), HashMap::new());
        for (step, ((event, deleted), replies)) in history.iter().zip(replies).enumerate() {
            if step == index_from {
                store.add_index(Field::Path(path.clone()));
                ["all", "first"].into_iter().for_each(|name| store.add_index(Field::Label(name.into())));
            }
            store.fill_indexes();
            if step == pack_from {
                store.shelf.adopt(Dictionary::train(&[]));
            }
            if step % 3 == 0 {
                store.shelf.pack(Instant::now() + HOT_FOR);
            }
            for (reply, deleted) in replies.iter().map(|reply| reply.get(&history)) {
                if *deleted { store.hide(&reply.key, reply.uid, u64::MAX) } else { store.put_listed(reply.clone()) };
                let known = floor.entry(reply.uid).or_insert(0);
                *known = if *deleted { u64::MAX } else { reply.version.max(*known) };
            }
            if *deleted { store.deleted(event.clone()) } else { store.put(Arc::new(Object::parse(event.json(), &Kind::new("v1", "A"), false).unwrap())) };
            if *deleted { server.remove(&event.key) } else { server.insert(event.key.clone(), event.clone()) };
            store.advance(event.version);

            prop_assert!(store.scan("", None).all(|held| held.version >= *floor.get(&held.uid).unwrap_or(&0)));
            for (namespace, value) in [("", "x"), ("a", "x"), ("a-b", "xy"), ("a", "y")].into_iter().filter(|_| step >= index_from) {
                let by_path = Query { namespace: namespace.into(), index: Some((path.clone(), value.into())), ..Query::default() };
                let by_labels = Query { index: None, labels: format!("all=,first={value}").parse().unwrap(), ..by_path.clone() };
                for query in [by_labels].into_iter().chain((!store.has_unfilled_index()).then_some(by_path)) {
                    prop_assert_eq!(texts(store.select(&query)), texts(store.scan("", None).filter(|object| query.matches(object))));
                }
            }
        }
        prop_assert_eq!(texts(store.scan("", None)), texts(server.values().cloned()));
        prop_assert_eq!(store.size().1, server.values().map(|object| object.size()).sum::<usize>());
    }
}

fn pod(number: usize, version: usize) -> Arc<Object> {
    let labels: BTreeMap<_, _> =
        (0..12).map(|label| (format!("label-{label}"), number.to_string())).collect();
    let metadata =
        json!({"name": format!("pod-{number}"), "resourceVersion": version.to_string(), "labels": labels});
    let json = json!({"metadata": metadata, "spec": {"image": "é".repeat(2500)}});
    Arc::new(Object::parse(&json.to_string(), &Kind::new("v1", "Pod"), false).unwrap())
}

#[test]
fn a_large_store_packs_what_is_cold_and_nobody_holds_and_gives_it_back_unchanged() {
    let (mut store, key) = (Store::default(), |number| pod(number, 0).key.clone());
    let count =
        (1..).find(|number| store.put_listed(pod(*number, 1)).is_some() && store.shelf.has_packing_to_do());
    assert!(count > Some(500));
    let samples = store.shelf.samples().unwrap();
    store.shelf.adopt(Dictionary::train(&Vec::from_iter(samples.iter().map(|pod| pod.json().as_bytes()))));
    drop(samples);
    // Each read of a packed one makes a new handle.
    let is_packed = |store: &Store, number| {
        !Arc::ptr_eq(&store.get(&key(number)).unwrap(), &store.get(&key(number)).unwrap())
    };
    let pack = |store: &mut Store, now| while store.shelf.pack(now).is_some_and(|due| due <= now) {};

    let held = store.get(&key(1));
    pack(&mut store, Instant::now());
    store.put(pod(2, 2));
    assert_eq!([1, 2, 3].map(|number| is_packed(&store, number)), [false, false, true]);
    assert_eq!(store.get(&key(3)).unwrap().json(), pod(3, 1).json());
    drop(held);
    pack(&mut store, Instant::now() + HOT_FOR);
    assert!(is_packed(&store, 1) && is_packed(&store, 2) && !store.shelf.has_packing_to_do());
}

#[test]
fn only_so_many_labels_are_indexed() {
    let mut store = Store::default();
    (0..100).for_each(|number| drop(store.put(pod(number, 1))));
    let labels = Vec::from_iter((0..12).map(|label| format!("label-{label}=7"))).join(",").parse().unwrap();
    let mut indexed = 0;
    while let Some(name) = store.unindexed_label(&labels) {
        store.add_index(Field::Label(name.into()));
        indexed += 1;
    }
    assert_eq!((indexed, store.select(&Query { labels, ..Query::default() }).count()), (8, 1));
}

#[test]
fn a_name_that_comes_and_goes_waits_to_be_packed_only_once() {
    let (mut store, mut held) = (Store::default(), Vec::new());
    store.shelf.adopt(Dictionary::train(&[]));
    for version in 1..100 {
        store.deleted(pod(1, version));
        held.extend(store.put(pod(1, version)));
    }
    store.shelf.pack(Instant::now() + HOT_FOR);
    assert_eq!(store.shelf.cooling.len(), 1);
}

//! Updates, dry runs, subresources and the other calls, against the native test cluster.

use std::cell::Cell;

use pintle_sdk::{
    ErrorCode, Kind,
    operator::Metric,
    prelude::*,
    testing::{Cluster, Pass},
};
use serde_json::Value;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Fleet {
    metadata: ObjectMeta,
    spec: Value,
    status: Value,
}
resource!(Fleet, "example.com/v1", "fleets");

const REVIEW: Kind = Kind::of("authorization.k8s.io/v1", "SubjectAccessReview", "subjectaccessreviews");
const SHIPS: Metric = Metric::gauge("ships", "Ships at sea").labels(&["sea"]);
const VOYAGES: Metric = Metric::counter("voyages", "Voyages begun");

type Script = fn(&Context) -> Result<()>;

thread_local! {
    static SCRIPT: Cell<Script> = Cell::new(|_| Ok(()));
}

struct Caller;

impl Controller for Caller {
    type Object = Fleet;

    fn describe(plugin: Manifest) -> Manifest {
        plugin
            .may::<Fleet>(&[Verb::Create, Verb::Update, Verb::Patch, Verb::Delete, Verb::DeleteCollection])
            .may_on(&Fleet::KIND, "status", &[Verb::Update])
            .may_on(&Fleet::KIND, "scale", &[Verb::Get, Verb::Update])
            .may_on(&Fleet::KIND, "eviction", &[Verb::Create])
            .may_on(&REVIEW, "", &[Verb::Create])
            .may::<ConfigMap>(&[Verb::Get, Verb::Patch])
            .events()
            .metric(&SHIPS)
            .metric(&VOYAGES)
    }

    fn reconcile(_: &mut Fleet, cx: &Context) -> Result<Action> {
        SCRIPT.get()(cx).map(|()| Action::Done)
    }
}

fn cluster() -> Cluster<Caller> {
    let mut cluster = Cluster::new();
    for (name, sea) in [("a", "red"), ("b", "red"), ("c", "black")] {
        let metadata = json!({"namespace": "lab", "name": name, "labels": {"sea": sea}});
        cluster.add_json::<Fleet>(
            json!({"metadata": metadata, "spec": {"replicas": 1}, "status": {"replicas": 1}}),
        );
    }
    cluster.add_json::<ConfigMap>(json!({"metadata": {"namespace": "lab", "name": "a"}}));
    cluster
}

#[track_caller]
fn run(cluster: &mut Cluster<Caller>, script: Script) -> Pass {
    SCRIPT.set(script);
    let pass = cluster.reconcile("lab", "a");
    assert_eq!(pass.result, Ok(Action::Done));
    pass
}

fn code<T>(result: Result<T>) -> Option<ErrorCode> {
    result.err().map(|error| error.code())
}

#[test]
fn an_update_replaces_the_version_that_was_read_and_leaves_status_to_its_subresource() {
    let pass = run(&mut cluster(), |cx| {
        let read = Fleet { spec: json!({"flag": "blue"}), status: json!({}), ..cx.get("b")?.unwrap() };
        let stored = cx.api().update(&read)?;
        assert_eq!((&stored.spec, &stored.status), (&read.spec, &json!({"replicas": 1})));
        assert_eq!(code(cx.api().update(&read)), Some(ErrorCode::Conflict));
        assert_eq!(code(cx.api().if_uid("another").update(&stored)), Some(ErrorCode::Conflict));
        assert_eq!(code(cx.api().update(&cx.get::<ConfigMap>("a")?.unwrap())), Some(ErrorCode::Forbidden));
        let stored = cx.api().subresource("status").update(&Fleet { status: json!({}), ..stored })?;
        assert_eq!(stored.status, json!({}));
        Ok(())
    });
    assert_eq!(pass.writes, ["update Fleet lab/b", "update Fleet lab/b status"]);
}

#[test]
fn a_dry_run_answers_and_stores_nothing() {
    let pass = run(&mut cluster(), |cx| {
        let (dry, mut fleet) = (cx.api::<Fleet>().dry_run(), cx.get::<Fleet>("b")?.unwrap());
        assert_eq!(dry.patch("b", &Patch::Merge(json!({"spec": {"replicas": 5}})))?.spec["replicas"], 5);
        dry.create(&Fleet { metadata: ObjectMeta::named("new"), ..Fleet::default() })?;
        dry.apply(&Fleet { metadata: ObjectMeta::named("new"), ..Fleet::default() })?;
        dry.update(&fleet)?;
        dry.create_subresource::<Value>("b", "eviction", &json!({}))?;
        assert!(dry.delete("b")?);
        dry.delete_collection()?;
        assert_eq!(code(dry.edit(&mut fleet, |fleet| fleet.spec = json!({}))), Some(ErrorCode::Invalid));
        assert_eq!(cx.api::<Fleet>().fields("spec.replicas=1").list()?.len(), 3);
        Ok(())
    });
    assert!(pass.writes.is_empty());
}

#[test]
fn a_collection_is_deleted_by_its_selectors_and_never_with_an_option_ignored() {
    let mut cluster = cluster();
    let pass = run(&mut cluster, |cx| {
        let api = || cx.api::<Fleet>();
        for refused in [
            api().index("spec.a", "b"),
            api().computed_index("a", "b"),
            api().if_uid("a"),
            api().all_namespaces(),
        ] {
            assert_eq!(code(refused.delete_collection()), Some(ErrorCode::Invalid));
        }
        api().labels("sea=red").fields("metadata.name!=a").delete_collection()
    });
    assert_eq!(pass.writes, ["deletecollection Fleet lab/*"]);
    assert_eq!(["a", "b", "c"].map(|name| cluster.get::<Fleet>("lab", name).is_some()), [true, false, true]);
}

#[test]
fn subresources_have_calls_of_their_own() {
    let mut cluster = cluster();
    let pass = run(&mut cluster, |cx| {
        let api = cx.api::<Fleet>();
        assert_eq!(code(cx.api::<Fleet>().subresource("scale").get("b")), Some(ErrorCode::Invalid));
        assert_eq!(api.get_subresource::<Value>("missing", "scale")?, None);
        let mut scale: Value = api.get_subresource("b", "scale")?.unwrap();
        scale["spec"]["replicas"] = 4.into();
        assert_eq!(api.update_subresource("b", "scale", &scale)?["spec"]["replicas"], 4);
        assert_eq!(
            code(api.create_subresource::<Value>("c", "token", &json!({}))),
            Some(ErrorCode::Forbidden)
        );
        api.create_subresource::<Value>("c", "eviction", &json!({})).map(drop)
    });
    assert_eq!(pass.writes, ["update Fleet lab/b scale", "create Fleet lab/c eviction"]);
    assert_eq!(cluster.get::<Fleet>("lab", "b").unwrap().spec["replicas"], 4);
    assert!(cluster.get::<Fleet>("lab", "c").is_none());
}

fn review(cx: &Context) -> Result<()> {
    assert_eq!(cx.untyped(&REVIEW).create(&Default::default())?["status"]["allowed"], true);
    Ok(())
}

#[test]
fn a_review_is_answered_by_the_test_and_is_no_write() {
    assert!(
        run(cluster().answer_create(|_| Ok(json!({"status": {"allowed": true}}))), review).writes.is_empty()
    );
}

#[test]
#[should_panic(expected = "give one with `answer_create`")]
fn a_review_with_no_answer_fails_the_test() {
    run(&mut cluster(), review);
}

#[test]
#[should_panic(expected = "cannot imitate a strategic merge patch with a list")]
fn a_strategic_merge_patch_is_imitated_only_without_lists() {
    run(&mut cluster(), |cx| {
        let patch = |metadata| Patch::Strategic(json!({"metadata": metadata}));
        assert_eq!(code(cx.api::<Fleet>().patch("a", &patch(json!({})))), Some(ErrorCode::Invalid));
        assert_eq!(
            cx.api::<ConfigMap>().patch("a", &patch(json!({"labels": {"a": "b"}})))?.label("a"),
            Some("b")
        );
        cx.api::<ConfigMap>().patch("a", &patch(json!({"finalizers": ["a"]}))).map(drop)
    });
}

#[test]
fn an_event_can_be_on_any_object_that_the_plugin_may_get() {
    let pass = run(&mut cluster(), |cx| {
        assert_eq!(code(cx.api::<Secret>().event("a", "Seen", "no")), Some(ErrorCode::Forbidden));
        cx.api::<ConfigMap>().warning("a", "Stale", "too old")
    });
    assert_eq!(pass.events, ["ConfigMap lab/a: Warning Stale: too old"]);
}

#[test]
fn a_metric_takes_only_what_fits_its_declaration() {
    let mut cluster = cluster();
    run(&mut cluster, |cx| {
        let [red, black] = ["red", "black"].map(|sea| cx.metric(&SHIPS).labels(&[sea]));
        let undeclared = cx.metric(&Metric::counter("storms", ""));
        let voyages = cx.metric(&VOYAGES);
        for misfit in [
            undeclared.add(1),
            cx.metric(&SHIPS).set(1),
            red.observe(1),
            red.set(f64::NAN),
            voyages.add(-1),
            voyages.set(1),
        ] {
            assert_eq!(code(misfit), Some(ErrorCode::Invalid));
        }
        [red.set(5), red.add(-1.5), black.set(1), black.remove()].into_iter().collect()
    });
    assert_eq!(["red", "black"].map(|sea| cluster.metric(&SHIPS, &[sea])), [Some(3.5), None]);
}

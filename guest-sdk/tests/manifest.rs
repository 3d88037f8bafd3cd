//! What `describe` returns.

use std::time::Duration;

use pintle_sdk::{
    __export::{Component, Package},
    operator::{Admission, Metric, Operation, Operator, Webhook},
    prelude::*,
    testing::Cluster,
};
use serde_json::Value;

fn describe<O: Operator>() -> Result<String, String> {
    struct Of<O>(O);

    impl<O: Operator> Package for Of<O> {
        type Plugin = O;
        const NAME: &str = "test";
        const VERSION: &str = "1";
    }

    Component::<Of<O>>::describe(b"{}".into()).map(|text| String::from_utf8(text).unwrap())
}

macro_rules! controller {
    ($name:ident, $describe:expr) => {
        struct $name;

        impl Controller for $name {
            type Object = ConfigMap;

            fn describe(plugin: Manifest) -> Manifest {
                ($describe as fn(Manifest) -> Manifest)(plugin)
            }

            fn reconcile(_: &mut ConfigMap, _: &Context) -> Result<Action> {
                Ok(Action::Done)
            }
        }
    };
}

macro_rules! operator {
    ($name:ident, $set_up:expr) => {
        struct $name;

        impl Operator for $name {
            fn set_up(plugin: Manifest) -> Manifest {
                ($set_up as fn(Manifest) -> Manifest)(plugin)
            }
        }
    };
}

fn no_values<T>(_: &T) -> Result<Vec<String>> {
    Ok(Vec::new())
}

fn allow(_: &Secret, _: &Admission) -> Result<()> {
    Ok(())
}

controller!(Plain, |plugin| plugin);

#[test]
fn a_plain_controller_has_nothing_of_an_operator() {
    let expected = json!({
        "name": "test",
        "version": "1",
        "kind": {"apiVersion": "v1", "kind": "ConfigMap"},
        "permissions": {"rules": [
            {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "list", "watch"]},
            {"apiGroups": [""], "resources": ["configmaps/status"], "verbs": ["patch"]},
        ]},
    });
    assert_eq!(describe::<Plain>(), Ok(expected.to_string()));
}

#[test]
fn watches_stay_with_their_controller_and_the_rest_is_shared() {
    const SEEN: Metric = Metric::histogram("seen", "Help", &[1.0]).labels(&["a"]);
    controller!(First, |plugin| plugin
        .computed_index("own", no_values::<ConfigMap>)
        .computed_index("other", no_values::<Secret>)
        .computed_filter::<ConfigMap>(|_, _, _| Ok(true))
        .labels("a=b")
        .reads::<Secret>()
        .resync(Duration::from_secs(5))
        .without_status()
        .needs_memory(200)
        .metric(&SEEN));
    controller!(Second, |plugin| plugin.without_status().edits().needs_memory(100).metric(&SEEN));
    operator!(Whole, |plugin| plugin
        .watches::<Secret>(Trigger::none())
        .controller::<First>("first")
        .controller::<Second>("second")
        .validates(Webhook::named("a").operations(&[Operation::Delete]).ignore_failures(), allow)
        .may::<Secret>(&[Verb::DeleteCollection, Verb::Update])
        .needs_timeout(Duration::from_secs(60))
        .reusable());

    let map = json!({"apiVersion": "v1", "kind": "ConfigMap"});
    let expected = json!({
        "name": "test",
        "version": "1",
        "controllers": [
            {
                "name": "first",
                "kind": {"apiVersion": "v1", "kind": "ConfigMap", "labelSelector": "a=b", "filters": [{"type": "computed"}]},
                "resync": "5000ms",
                "watches": [
                    {"apiVersion": "v1", "kind": "Secret", "trigger": {"type": "reads"}, "computedIndexes": ["other"]},
                    {
                        "apiVersion": "v1", "kind": "ConfigMap", "trigger": {"type": "none"}, "computedIndexes": ["own"],
                        "labelSelector": "a=b", "metadataOnly": false,
                    },
                ],
            },
            {"name": "second", "kind": map},
        ],
        "watches": [{"apiVersion": "v1", "kind": "Secret", "trigger": {"type": "none"}}],
        "webhooks": [{
            "name": "a", "mutating": false, "failurePolicy": "Ignore",
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["secrets"], "operations": ["DELETE"]}],
        }],
        "metrics": [{"name": "seen", "type": "histogram", "help": "Help", "labels": ["a"], "buckets": [1.0]}],
        "limits": {"memory": "200", "timeout": "60000ms"},
        "reusable": true,
        "permissions": {"rules": [
            {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "list", "watch", "patch"]},
            {"apiGroups": [""], "resources": ["secrets"], "verbs": ["get", "list", "watch", "update", "deletecollection"]},
        ]},
    });
    assert_eq!(describe::<Whole>().unwrap().parse::<Value>().unwrap(), expected);
}

#[test]
fn a_misplaced_declaration_is_refused_with_its_cause() {
    #[track_caller]
    fn assert_refused<O: Operator>(cause: &str) {
        let panic = std::panic::catch_unwind(|| drop(Cluster::<O>::new())).unwrap_err();
        let message = panic.downcast::<String>().unwrap();
        assert!(message.contains(cause), "{message}");
    }
    controller!(Nested, |plugin| plugin.controller::<Plain>("a"));
    controller!(OtherKind, |plugin| plugin.computed_filter::<Secret>(|_, _, _| Ok(true)));
    operator!(Empty, |plugin| plugin);
    operator!(Edits, |plugin| plugin.controller::<Plain>("a").edits());
    operator!(Owns, |plugin| plugin.controller::<Plain>("a").owns::<Secret>());
    operator!(Twice, |plugin| plugin.controller::<Plain>("a").controller::<Plain>("a"));
    operator!(TwoKinds, |plugin| plugin.converts(|_| Ok(Secret::default()), |_| Ok(ConfigMap::default())));

    assert_refused::<Nested>("export an Operator");
    assert_refused::<OtherKind>("a controller's own kind");
    assert_refused::<Empty>("needs a controller or a webhook");
    assert_refused::<Edits>("an Operator has no reconciled kind");
    assert_refused::<Owns>("must be Trigger::none");
    assert_refused::<Twice>(r#"the controller "a" is declared twice"#);
    assert_refused::<TwoKinds>("two versions of one kind");
}

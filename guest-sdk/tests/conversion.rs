//! Conversion between three versions, through types that know little of their objects.

use pintle_sdk::{
    __export::{Component, Package},
    __operator_bindings::exports::pintle::controller::webhooks::Guest,
    operator::Operator,
    prelude::*,
    testing::Cluster,
};
use serde_json::Value;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Disk<Size: Default + PartialEq> {
    metadata: ObjectMeta,
    #[serde(skip_serializing_if = "is_default")]
    size: Size,
    mounts: Option<Vec<Mount>>,
}

#[derive(Serialize, Deserialize)]
struct Mount {
    path: String,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Serialize, Deserialize)]
struct Versioned<const N: usize, Size: Default + PartialEq>(Disk<Size>);

impl<const N: usize, Size> Resource for Versioned<N, Size>
where
    Size: Default + PartialEq + Serialize + serde::de::DeserializeOwned,
{
    const KIND: pintle_sdk::Kind =
        pintle_sdk::Kind::of(["example.com/v1", "example.com/v2", "example.com/v3"][N - 1], "Disk", "disks");
}

type V1 = Versioned<1, String>;
type V2 = Versioned<2, u32>;
type V3 = Versioned<3, u32>;

struct Disks;

impl Operator for Disks {
    fn set_up(plugin: Manifest) -> Manifest {
        plugin
            .converts(to_number, to_text)
            .converts(leave_behind, |Versioned(disk): V3| Ok::<V2, _>(Versioned(disk)))
    }
}

impl Package for Disks {
    type Plugin = Self;
    const NAME: &str = "disks";
    const VERSION: &str = "1";
}

fn to_number(Versioned(Disk { mut metadata, size, mounts }): V1) -> Result<V2> {
    metadata.annotations.remove("v1-only");
    Ok(Versioned(Disk { metadata, size: if size.is_empty() { 0 } else { size.parse()? }, mounts }))
}

fn to_text(Versioned(Disk { metadata, size, mounts }): V2) -> Result<V1> {
    Ok(Versioned(Disk { metadata, size: size.to_string(), mounts }))
}

/// Starts from new metadata, and reverses the mounts.
fn leave_behind(Versioned(mut disk): V2) -> Result<V3> {
    disk.metadata = ObjectMeta::default().with_labels([("converted", "yes")]);
    disk.mounts.iter_mut().for_each(|mounts| mounts.reverse());
    Ok(Versioned(disk))
}

fn disk(version: &str, mut members: Value) -> Value {
    (members["apiVersion"], members["kind"]) = (format!("example.com/{version}").into(), "Disk".into());
    members["metadata"]["name"] = "a".into();
    members
}

#[test]
fn metadata_and_unknown_fields_survive_every_step() {
    let (first, second) = (json!({"path": "/a", "readOnly": false}), json!({"path": "/b", "mode": 7}));
    let old = json!({
        "metadata": {"labels": {"a": "b"}, "annotations": {"v1-only": ""}, "managedFields": [{"manager": "a"}]},
        "size": "5", "mounts": [first, second], "status": {"used": u64::MAX},
    });
    let new = json!({
        "metadata": {"labels": {"a": "b", "converted": "yes"}, "managedFields": [{"manager": "a"}]},
        "size": 5, "mounts": [second, first], "status": {"used": u64::MAX},
    });
    assert_eq!(Cluster::<Disks>::new().convert::<V3>(disk("v1", old)), Ok(disk("v3", new)));
}

#[test]
fn an_empty_field_that_the_type_knows_is_not_copied_in_its_old_form() {
    let converted = Cluster::<Disks>::new().convert::<V2>(disk("v1", json!({"size": "", "paused": false})));
    assert_eq!(converted, Ok(disk("v2", json!({"paused": false}))));
}

#[test]
fn a_review_is_answered_in_order_or_fails_with_the_object_named() {
    let answer = |objects: &[Value]| {
        let review =
            json!({"request": {"uid": "u", "desiredAPIVersion": "example.com/v2", "objects": objects}});
        let review = Component::<Disks>::convert("disks.example.com".into(), review.to_string().into());
        serde_json::from_slice::<Value>(&review.unwrap()).unwrap()["response"].take()
    };
    let sized = |version, size| disk(version, json!({"size": size}));
    assert_eq!(
        answer(&[sized("v1", json!("1")), sized("v2", json!(2)), sized("v3", json!(3))]),
        json!({"uid": "u", "result": {"status": "Success"}, "convertedObjects": ([1, 2, 3].map(|size| sized("v2", json!(size))))})
    );
    for (version, cause) in
        [("v1", "invalid digit found in string"), ("v9", "the plugin has no such conversion")]
    {
        let message = format!("cannot convert Disk a from example.com/{version} to example.com/v2: {cause}");
        assert_eq!(
            answer(&[sized(version, json!("big"))])["result"],
            json!({"status": "Failure", "message": message})
        );
    }
}

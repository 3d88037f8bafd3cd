//! What the leader's and the shards' Leases have in common.

use std::time::Duration;

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::cluster::Versions;

/// On a released Lease.
const RELEASE: &str = "pintle.dev/release";

/// What a holder leaves for the next.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Release {
    pub versions: Versions,
    /// How long before the release it stopped starting passes.
    pub drained_millis: u32,
}

/// A holder of an older release leaves the annotation in place, so it has to say whose it is.
#[derive(Serialize, Deserialize)]
struct Signed {
    transitions: Value,
    #[serde(flatten)]
    release: Release,
}

/// Empty for none.
pub fn holder(lease: &Value) -> &str {
    lease["spec"]["holderIdentity"].as_str().unwrap_or_default()
}

pub fn term(lease: &Value) -> Option<Duration> {
    lease["spec"]["leaseDurationSeconds"]
        .as_u64()
        .map(|seconds| Duration::from_secs(seconds.min(u32::MAX.into())))
}

pub fn seconds(term: Duration) -> u32 {
    term.as_secs_f64().ceil() as u32
}

/// One that holds JSON. `None` if it is absent or unreadable, either of which must lead to the careful course.
pub fn annotation<T: DeserializeOwned>(lease: &Value, name: &str) -> Option<T> {
    serde_json::from_str(lease["metadata"]["annotations"][name].as_str()?).ok()
}

/// Takes or renews it.
pub fn claim(lease: &mut Value, identity: &str, term: Duration) {
    let now = format!("{:.6}", jiff::Timestamp::now());
    let mut spec = json!({"renewTime": now, "leaseDurationSeconds": seconds(term)});
    if holder(lease) != identity {
        let transitions = lease["spec"]["leaseTransitions"].as_i64().map_or(0, |count| count + 1);
        json_patch::merge(
            &mut spec,
            &json!({"holderIdentity": identity, "acquireTime": now, "leaseTransitions": transitions}),
        );
    }
    json_patch::merge(lease, &json!({"spec": spec, "metadata": {"annotations": {RELEASE: null}}}));
}

pub fn release(lease: &mut Value, release: Release) {
    let signed =
        json!(Signed { transitions: lease["spec"]["leaseTransitions"].clone(), release }).to_string();
    let spec = json!({"holderIdentity": "", "leaseDurationSeconds": 1});
    json_patch::merge(lease, &json!({"spec": spec, "metadata": {"annotations": {RELEASE: signed}}}));
}

/// Empty unless its last holder released it.
pub fn released(lease: &Value) -> Release {
    let is_current =
        |signed: &Signed| holder(lease).is_empty() && signed.transitions == lease["spec"]["leaseTransitions"];
    annotation(lease, RELEASE).filter(is_current).map(|signed| signed.release).unwrap_or_default()
}

//! Keeps each TrustPolicy's status true.

use std::{convert::Infallible, sync::Arc};

use jiff::Timestamp;
use serde_json::json;
use tokio::sync::watch;

use crate::{
    cluster::{Action, Object, Objects, Resource, Write},
    model::{CallError, Code, from_value, plugin::FIELD_MANAGER, trust::TrustPolicyStatus},
    rollout::Host,
    util::backoff::Backoff,
};

/// A host whose roles are older than its binary is refused for good.
const RETRY: Backoff = Backoff::millis(1000, 600_000);

/// Each policy, with its problems.
pub type Reviews = Vec<(Arc<Object>, Arc<[String]>)>;

/// Only the leader writes. It writes once for each spec and each term, so hosts that differ do not fight.
pub async fn keep(
    host: &Host,
    resource: &Arc<Resource>,
    mut reviews: watch::Receiver<Reviews>,
) -> Infallible {
    let (mut leading, mut failures, mut written) = (host.leading.clone(), 0, Vec::new());
    drop(leading.wait_for(|leads| *leads).await);
    loop {
        let (all, mut failure) = (reviews.borrow_and_update().clone(), None);
        let id = |object: &Object| (object.uid, object.generation);
        written.retain(|own| all.iter().any(|(object, _)| id(object) == *own));
        for (object, problems) in all {
            if !written.contains(&id(&object)) {
                match write(host, resource, &object, &problems).await {
                    Ok(()) => written.push(id(&object)),
                    // A newer version is on its way.
                    Err(error) if error.code == Code::Conflict => {}
                    Err(error) => failure = Some(error),
                }
            }
        }
        failures = if failure.is_some() { failures + 1 } else { 0 };
        if let Some(error) = failure {
            tracing::warn!(%error, "cannot write a TrustPolicy's status; the CRDs or the host's roles may be out of date");
            drop(tokio::time::timeout(RETRY.after(failures), reviews.changed()).await);
        } else if reviews.changed().await.is_err() {
            return std::future::pending().await;
        }
    }
}

async fn write(
    host: &Host,
    resource: &Arc<Resource>,
    object: &Object,
    problems: &[String],
) -> Result<(), CallError> {
    // One that cannot be read is replaced.
    let old = object.member("status").ok().and_then(|status| from_value::<TrustPolicyStatus>(&status).ok());
    let (metadata, now) = (object.metadata(), format!("{:.0}", Timestamp::now()));
    let new = old.clone().unwrap_or_default().concluding(problems, object.generation, &now);
    if old.as_ref() == Some(&new) {
        return Ok(());
    }
    let write =
        Write::new(resource, &object.key, Action::merge("status"), json!({"status": new}), FIELD_MANAGER);
    host.client.write(write.at_version(&metadata.resource_version.0)?).await.map(drop)
}

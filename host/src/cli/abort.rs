use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde_json::json;

use super::{
    candidate::{Args, Rollout},
    output::print,
};
use crate::model::rollout::{ABORTED, PROMOTED};

const PATIENCE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(100);

/// Waits for the host's answer, since the rollout may have ended a moment before.
pub async fn main(args: Args) -> Result<()> {
    let rollout = Rollout::find(args, "being rolled out", |_, _| true).await?;
    let (name, revision, asked) = (&rollout.name, &rollout.candidate.record.revision, Instant::now());
    rollout.annotate(json!({ABORTED: revision, PROMOTED: null}), "pintle-abort").await?;
    while asked.elapsed() < PATIENCE {
        let status = rollout.status().await?;
        if status.active.as_ref().is_some_and(|active| active.revision == *revision) {
            // Left there, it would refuse a later return to this revision.
            rollout.annotate(json!({ABORTED: null}), "pintle-abort").await?;
            bail!(
                "revision {revision} has already taken over. To go back, restore the Plugin's earlier spec"
            );
        }
        if status
            .candidate
            .as_ref()
            .is_none_or(|own| own.record.revision != *revision || own.rolled_back.is_some())
        {
            return print(&format!("rolled back revision {revision} of {name}\n"));
        }
        if status.ready().is_some_and(|ready| ready.reason == "Suspended") {
            return print(&format!(
                "revision {revision} of {name} will be rolled back when the Plugin is resumed\n"
            ));
        }
        tokio::time::sleep(POLL).await;
    }
    bail!("the annotation {ABORTED} is set, but no host has acted on it yet; see `pintle status {name}`")
}

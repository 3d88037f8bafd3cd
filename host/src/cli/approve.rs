use anyhow::Result;
use serde_json::json;

use super::{
    candidate::{Args, Rollout},
    output::print,
};
use crate::model::rollout::APPROVED;

pub async fn main(args: Args) -> Result<()> {
    let rollout = Rollout::find(args, "awaiting approval", |reason, _| reason == "AwaitingApproval").await?;
    let Rollout { name, candidate, .. } = &rollout;
    let (revision, summary) = (&candidate.record.revision, candidate.preview.clone().unwrap_or_default());
    rollout.annotate(json!({APPROVED: revision}), "pintle-approve").await?;
    print(&format!("approved revision {revision} of {name}, previewed in {summary}\n"))
}

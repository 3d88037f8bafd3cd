use anyhow::Result;
use serde_json::json;

use super::{
    candidate::{Args, Rollout},
    output::print,
};
use crate::model::rollout::PROMOTED;

pub async fn main(args: Args) -> Result<()> {
    let rollout = Rollout::find(args, "at a step of its rollout", |_, candidate| candidate.step > 0).await?;
    let Rollout { name, candidate, .. } = &rollout;
    let (revision, step) = (&candidate.record.revision, candidate.step);
    rollout.annotate(json!({PROMOTED: format!("{revision}:{step}")}), "pintle-promote").await?;
    print(&format!("promoted revision {revision} of {name} past step {step}\n"))
}

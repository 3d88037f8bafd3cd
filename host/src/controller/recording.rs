//! A recorded pass or webhook call.

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    capability::Terms,
    model::{self, Key, plugin::Limits, revision::RevisionStatus, webhook::ReviewType},
    registry,
    sandbox::{Call, Operation, Outcome},
    seam::Exchange,
};

/// Goes up only with a change that an older reader would misread. Every earlier format stays readable.
/// A recording has the lowest that can hold it: 2 added `controller`, `review`, settings from Secrets and the calls
/// of contract 1.1.0.
const FORMAT: u64 = 2;
pub(super) const SUFFIX: &str = ".pass.json";

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Recording {
    pub(super) format: u64,
    pub plugin: String,
    pub revision: RevisionStatus,
    pub limits: Limits,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub controller: String,
    /// Present if it is of a webhook call and not of a pass.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<RecordedReview>,
    pub namespace: String,
    pub name: String,
    pub recorded_at: jiff::Timestamp,
    pub woken_by: String,
    pub calls: Vec<Exchange>,
    pub outcome: Outcome,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordedReview {
    pub r#type: ReviewType,
    pub name: String,
    /// Both are whole reviews, as JSON.
    pub request: String,
    pub response: Option<String>,
}

impl Recording {
    pub(super) fn new(
        terms: &Terms,
        revision: &RevisionStatus,
        key: &Key,
        woken_by: String,
        outcome: Outcome,
    ) -> Self {
        Self {
            format: FORMAT,
            plugin: terms.grant.plugin.clone(),
            revision: revision.clone(),
            limits: terms.limits.clone(),
            controller: String::new(),
            review: None,
            namespace: key.namespace().into(),
            name: key.name().into(),
            recorded_at: jiff::Timestamp::now(),
            woken_by,
            calls: Vec::new(),
            outcome,
        }
    }

    pub(super) fn in_lowest_format(self) -> Self {
        let is_new = |exchange: &Exchange| match &exchange.call {
            Call::Cluster(call) => matches!(
                call.operation,
                Operation::Update { .. } | Operation::DeleteCollection { .. } | Operation::Discover
            ),
            call => matches!(call, Call::EventOn(_) | Call::Metrics { .. }),
        };
        let fits_the_first = self.controller.is_empty()
            && self.review.is_none()
            && self.revision.settings_from.is_empty()
            && !self.calls.iter().any(is_new);
        Self { format: if fits_the_first { 1 } else { FORMAT }, ..self }
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let document: Value = serde_json::from_slice(bytes).context("it is not JSON")?;
        match document["format"].as_u64() {
            Some(1..=FORMAT) => Ok(model::from_value(&document)?),
            Some(other) => bail!("it has format {other}, and this version of Pintle reads up to {FORMAT}"),
            None => bail!("it has no `format`"),
        }
    }

    /// A failure that repeats replaces its own file, so that it cannot crowd out the others.
    pub(super) fn file_name(&self) -> String {
        let occasion = self.outcome.error().map_or_else(|| self.recorded_at.to_string(), Into::into);
        let source = self.review.as_ref().map_or(&self.controller, |review| &review.name);
        let digest = registry::digest(
            format!("{}{source} {}/{} {occasion}", self.revision.revision, self.namespace, self.name)
                .as_bytes(),
        );
        let parts = [&self.plugin, &self.namespace, &self.name].into_iter().filter(|part| !part.is_empty());
        let plain = |part: &String| {
            part.chars().take(63).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect::<String>()
        };
        format!(
            "{}_{}{SUFFIX}",
            parts.map(plain).collect::<Vec<_>>().join("_"),
            &digest["sha256:".len()..][..10]
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_opens_whole(stored: &[u8]) {
        let written_again =
            serde_json::to_value(Recording::parse(stored).unwrap().in_lowest_format()).unwrap();
        assert_eq!(written_again, serde_json::from_slice::<Value>(stored).unwrap());
    }

    /// The file has every kind of call, answer and field. Never edit it: add another for a new format.
    #[test]
    fn format_1_opens_whole() {
        assert_opens_whole(include_bytes!("recording_format_1.json"));
    }

    /// The file has every call and field that format 1 lacks. Never edit it either.
    #[test]
    fn format_2_opens_whole() {
        assert_opens_whole(include_bytes!("recording_format_2.json"));
    }
}

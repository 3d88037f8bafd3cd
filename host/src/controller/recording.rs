//! Recorded passes, and the directory that holds them within a size.

use std::{
    collections::VecDeque,
    path::{Path, PathBuf},
    sync::{
        Arc,
        mpsc::{self, SyncSender},
    },
};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Pass;
use crate::{
    capability::Terms,
    model::{self, Key, plugin::Limits, revision::RevisionStatus, webhook::ReviewType},
    registry,
    sandbox::{Call, Operation, Outcome, Seam},
    seam::{Exchange, Tape},
    util::{file, units::Size},
};

/// Goes up only with a change that an older reader would misread. Every earlier format stays readable.
/// A recording has the lowest that can hold it: 2 added `controller`, `review`, settings from Secrets and the calls
/// of contract 1.1.0.
const FORMAT: u64 = 2;
const SUFFIX: &str = ".pass.json";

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

    fn in_lowest_format(self) -> Self {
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
    fn file_name(&self) -> String {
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

pub struct Archive {
    keeps_all: bool,
    keeps_sensitive: bool,
    outbox: SyncSender<Recording>,
}

impl Archive {
    pub fn open(directory: &Path, limit: Size, keeps_all: bool, keeps_sensitive: bool) -> Result<Self> {
        let mut folder = Folder::open(directory, limit)
            .with_context(|| format!("cannot record in {}", directory.display()))?;
        let (outbox, recordings) = mpsc::sync_channel::<Recording>(32);
        let write = move || {
            for recording in recordings {
                let (plugin, key) = (&recording.plugin, Key::new(&recording.namespace, &recording.name));
                match folder.add(&recording) {
                    Ok(file) => tracing::debug!(plugin, %key, file = %file.display(), "pass recorded"),
                    Err(error) => {
                        tracing::warn!(plugin, %key, why = format!("{error:#}"), "pass not recorded")
                    }
                }
            }
        };
        std::thread::Builder::new().name("recorder".into()).spawn(write)?;
        Ok(Self { keeps_all, keeps_sensitive, outbox })
    }

    pub(super) fn tape(&self, seam: Arc<dyn Seam>, revision: &RevisionStatus) -> Arc<Tape> {
        let is_reused = seam.generation().is_some();
        let tape = Tape::new(seam, self.keeps_sensitive);
        // A reused instance may hold what an earlier pass read.
        if is_reused || !revision.settings_from.is_empty() {
            tape.mark_sensitive("the plugin has settings from Secrets or reused instances; --record-sensitive keeps such passes");
        }
        Arc::new(tape)
    }

    pub(super) fn keep(&self, tape: &Tape, pass: &Pass) {
        let (revision, controller) = (pass.reconciler.revision, &pass.reconciler.selected.name);
        self.keep_with(tape, pass.outcome.error().is_some(), || Recording {
            controller: controller.to_string(),
            ..Recording::new(
                &revision.terms,
                &revision.record,
                pass.key,
                pass.woken_by(),
                pass.outcome.clone(),
            )
        });
    }

    /// Never waits for the disk.
    pub(super) fn keep_with(&self, tape: &Tape, has_failed: bool, recording: impl FnOnce() -> Recording) {
        if !self.keeps_all && !has_failed {
            return;
        }
        let recording = recording();
        let (plugin, key) = (recording.plugin.clone(), Key::new(&recording.namespace, &recording.name));
        let sent = tape.finish().and_then(|calls| {
            self.outbox
                .try_send(Recording { calls, ..recording }.in_lowest_format())
                .map_err(|_| "the disk is not keeping up")
        });
        if let Err(why) = sent {
            tracing::info!(plugin, %key, why, "pass not recorded");
        }
    }
}

/// Removes only recordings, the oldest first.
struct Folder {
    directory: PathBuf,
    limit: Size,
    files: VecDeque<(PathBuf, u64)>,
}

impl Folder {
    fn open(directory: &Path, limit: Size) -> Result<Self> {
        std::fs::create_dir_all(directory)?;
        tempfile::tempfile_in(directory)?;
        let entries = std::fs::read_dir(directory)?
            .flatten()
            .filter(|entry| entry.file_name().to_string_lossy().ends_with(SUFFIX));
        let mut files: Vec<_> =
            entries.filter_map(|entry| Some((entry.path(), entry.metadata().ok()?))).collect();
        files.sort_by_key(|(_, metadata)| metadata.modified().ok());
        Ok(Self {
            directory: directory.into(),
            limit,
            files: files.into_iter().map(|(path, metadata)| (path, metadata.len())).collect(),
        })
    }

    fn add(&mut self, recording: &Recording) -> Result<PathBuf> {
        let (path, json) =
            (self.directory.join(recording.file_name()), serde_json::to_vec_pretty(recording)?);
        if json.len() > self.limit.bytes() {
            bail!("it is larger than --record-limit");
        }
        self.files.retain(|(known, _)| *known != path);
        let mut total = self.files.iter().map(|(_, size)| size).sum::<u64>() + json.len() as u64;
        while total > self.limit.0
            && let Some((oldest, size)) = self.files.pop_front()
        {
            std::fs::remove_file(oldest).ok();
            total -= size;
        }

        file::write_atomically(&path, 0o600, &[&json])?;
        self.files.push_back((path.clone(), json.len() as u64));
        Ok(path)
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

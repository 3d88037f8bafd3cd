//! The directory that holds recordings, within a size.

use std::{
    collections::VecDeque,
    path::{Path, PathBuf},
    sync::{
        Arc,
        mpsc::{self, SyncSender},
    },
};

use anyhow::{Context, Result, bail};
use tokio::sync::oneshot;

use super::{
    Pass,
    recording::{Recording, SUFFIX},
};
use crate::{
    model::{Key, revision::RevisionStatus},
    sandbox::Seam,
    seam::Tape,
    util::{file, units::Size},
};

pub struct Archive {
    keeps_all: bool,
    keeps_sensitive: bool,
    outbox: SyncSender<Errand>,
}

enum Errand {
    Keep(Box<Recording>),
    /// Is answered with the files that have been written so far.
    Report(oneshot::Sender<Vec<PathBuf>>),
}

/// Tells what an archive has written.
pub struct Receipt(SyncSender<Errand>);

impl Receipt {
    /// Waits for the recordings that are on their way to the disk.
    pub async fn files(self) -> Vec<PathBuf> {
        let (reply, files) = oneshot::channel();
        tokio::task::spawn_blocking(move || drop(self.0.send(Errand::Report(reply))));
        files.await.unwrap_or_default()
    }
}

impl Archive {
    pub fn open(directory: &Path, limit: Size, keeps_all: bool, keeps_sensitive: bool) -> Result<Self> {
        let mut folder = Folder::open(directory, limit)
            .with_context(|| format!("cannot record in {}", directory.display()))?;
        let (outbox, errands) = mpsc::sync_channel(32);
        let write = move || {
            for errand in errands {
                let recording = match errand {
                    Errand::Keep(recording) => recording,
                    Errand::Report(reply) => {
                        reply.send(folder.added()).ok();
                        continue;
                    }
                };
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

    pub fn receipt(&self) -> Receipt {
        Receipt(self.outbox.clone())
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
                .try_send(Errand::Keep(Recording { calls, ..recording }.in_lowest_format().into()))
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
    files: VecDeque<Stored>,
}

struct Stored {
    path: PathBuf,
    size: u64,
    is_ours: bool,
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
            files: files
                .into_iter()
                .map(|(path, metadata)| Stored { path, size: metadata.len(), is_ours: false })
                .collect(),
        })
    }

    /// Since it was opened.
    fn added(&self) -> Vec<PathBuf> {
        self.files.iter().filter(|file| file.is_ours).map(|file| file.path.clone()).collect()
    }

    fn add(&mut self, recording: &Recording) -> Result<PathBuf> {
        let (path, json) =
            (self.directory.join(recording.file_name()), serde_json::to_vec_pretty(recording)?);
        if json.len() > self.limit.bytes() {
            bail!("it is larger than --record-limit");
        }
        self.files.retain(|known| known.path != path);
        let mut total = self.files.iter().map(|file| file.size).sum::<u64>() + json.len() as u64;
        while total > self.limit.0
            && let Some(oldest) = self.files.pop_front()
        {
            std::fs::remove_file(oldest.path).ok();
            total -= oldest.size;
        }

        file::write_atomically(&path, 0o600, &[&json])?;
        self.files.push_back(Stored { path: path.clone(), size: json.len() as u64, is_ours: true });
        Ok(path)
    }
}

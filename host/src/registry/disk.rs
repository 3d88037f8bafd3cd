//! The on-disk cache. It holds native code, so it is private to the host's user and every entry is checksummed.
//!
//! An entry is `v1/SECTION/NAME`: the SHA-256 of its name and contents, then the contents. One that is missing or
//! damaged is simply made again.

use std::{
    fs::{self, DirBuilder, File},
    io::Read,
    os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, Result, bail};
use aws_lc_rs::digest::{self, SHA256, SHA256_OUTPUT_LEN};

use crate::util::file;

/// Past this, the entries used longest ago are removed.
const CAPACITY: u64 = 2 << 30;

#[derive(Debug, Clone, Copy)]
pub enum Section {
    /// Components as fetched, by digest.
    Components,
    /// Machine code, by digest and engine.
    Compiled,
    /// OCI manifests, by digest.
    Manifests,
    /// Signatures, by digest and origin. Never what was made of them.
    Signatures,
}

impl Section {
    const ALL: [Self; 4] = [Self::Components, Self::Compiled, Self::Manifests, Self::Signatures];

    fn name(self) -> &'static str {
        match self {
            Self::Components => "components",
            Self::Compiled => "compiled",
            Self::Manifests => "manifests",
            Self::Signatures => "signatures",
        }
    }
}

/// Its calls block.
#[derive(Clone)]
pub struct DiskCache {
    /// `None` if there is nowhere to keep things.
    root: Option<PathBuf>,
}

impl DiskCache {
    /// Keeps nothing.
    pub const NONE: Self = Self { root: None };

    /// Without a directory it uses the user's own, or does without if there is none that can be written.
    pub fn open(directory: Option<&Path>) -> Result<Self> {
        let Some(directory) = directory else {
            let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
            let base = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
            let opened =
                base.context("HOME is not set").and_then(|base| Self::open(Some(&base.join("pintle"))));
            return Ok(opened.unwrap_or_else(|error| {
                tracing::warn!(
                    error = format!("{error:#}"),
                    "running without a disk cache; pass --cache-dir to have one"
                );
                Self::NONE
            }));
        };
        // The directory given may be a shared volume. Only the one inside it has to be private.
        let root = directory.join("v1");
        let cannot = || format!("cannot use the cache directory {}", root.display());
        DirBuilder::new().recursive(true).mode(0o700).create(&root).with_context(cannot)?;
        let metadata = root.symlink_metadata().with_context(cannot)?;
        if !metadata.is_dir() || metadata.uid() != rustix::process::geteuid().as_raw() {
            bail!(
                "{}: it is not a directory that this user owns. Remove it, or pass another --cache-dir",
                cannot()
            );
        }
        if metadata.mode() & 0o077 != 0 {
            fs::set_permissions(&root, fs::Permissions::from_mode(0o700)).with_context(cannot)?;
        }
        // Others could have put code there. A volume's fsGroup also does this, so it is no reason to refuse.
        if metadata.mode() & 0o022 != 0 && fs::remove_dir_all(root.join(Section::Compiled.name())).is_ok() {
            tracing::warn!(directory = %root.display(), "the cache was writable by others; discarded its compiled code");
        }
        Ok(Self { root: Some(root) })
    }

    pub fn get(&self, section: Section, name: &str) -> Option<Vec<u8>> {
        let path = self.path(section, name)?;
        if !self.is_private() {
            return None;
        }
        // The checksum has no key, so only its owner vouches for native code. The rest is checked by digest.
        let is_safe = |file: &File| {
            !matches!(section, Section::Compiled) || file.metadata().is_ok_and(|entry| is_own(&entry))
        };
        let mut file = File::open(&path).ok().filter(is_safe)?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        if bytes
            .split_at_checked(SHA256_OUTPUT_LEN)
            .is_none_or(|(sum, contents)| sum != checksum(name, contents).as_ref())
        {
            tracing::warn!(file = %path.display(), "discarding a damaged cache entry");
            fs::remove_file(&path).ok();
            return None;
        }
        self.touch(section, name);
        bytes.drain(..SHA256_OUTPUT_LEN);
        Some(bytes)
    }

    /// A failure is only logged, since the host works without its cache.
    pub fn put(&self, section: Section, name: &str, contents: &[u8]) {
        let Some(path) = self.path(section, name) else { return };
        let write = || -> Result<()> {
            let directory = path.parent().context("an entry has a section")?;
            DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
            Ok(file::write_atomically(&path, 0o600, &[checksum(name, contents).as_ref(), contents])?)
        };
        match write() {
            Ok(()) => self.trim(),
            Err(error) => {
                tracing::warn!(file = %path.display(), error = format!("{error:#}"), "cannot write to the cache")
            }
        }
    }

    /// Marks an entry as in use.
    pub fn touch(&self, section: Section, name: &str) {
        if let Some(path) = self.path(section, name) {
            File::open(path).and_then(|file| file.set_modified(SystemTime::now())).ok();
        }
    }

    /// In a shared parent, someone could have swapped the directory since it was opened.
    fn is_private(&self) -> bool {
        let metadata = self.root.as_ref().and_then(|root| root.symlink_metadata().ok());
        metadata.is_some_and(|root| is_own(&root))
    }

    fn path(&self, section: Section, name: &str) -> Option<PathBuf> {
        Some(
            self.root
                .as_ref()?
                .join(section.name())
                .join(name.replace(|c: char| !c.is_ascii_alphanumeric(), "-")),
        )
    }

    fn trim(&self) {
        let sections =
            self.root.iter().flat_map(|root| Section::ALL.map(|section| root.join(section.name())));
        let entries = sections.filter_map(|section| fs::read_dir(section).ok()).flatten().flatten();
        let mut entries: Vec<_> =
            entries.filter_map(|entry| Some((entry.metadata().ok()?, entry.path()))).collect();
        entries.sort_by_key(|(metadata, _)| std::cmp::Reverse(metadata.modified().ok()));
        let mut kept = 0;
        for (metadata, path) in entries {
            kept += metadata.len();
            if kept > CAPACITY {
                fs::remove_file(path).ok();
            }
        }
    }
}

/// Whether only this user can have written it.
fn is_own(metadata: &fs::Metadata) -> bool {
    metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0
}

fn checksum(name: &str, contents: &[u8]) -> digest::Digest {
    let mut context = digest::Context::new(&SHA256);
    [name.as_bytes(), &[0], contents].iter().for_each(|part| context.update(part));
    context.finish()
}

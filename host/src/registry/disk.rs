//! The on-disk cache. It holds native code, so it is private to the host's user and every entry is checksummed.
//!
//! An entry is `v1/SECTION/NAME`: the SHA-256 of its name and contents, then the contents. Machine code has its
//! checksum last, so that its file can be mapped. An entry that is missing or damaged is simply made again.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Read},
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
        let path = self.path(section, name).filter(|_| self.is_private())?;
        let mut bytes = fs::read(&path).ok()?;
        let parts = bytes.split_at_checked(SHA256_OUTPUT_LEN);
        let is_whole = parts.is_some_and(|(sum, contents)| is_checksum(sum, name, contents));
        self.keep_if(is_whole, &path)?;
        bytes.drain(..SHA256_OUTPUT_LEN);
        Some(bytes)
    }

    /// The file that starts with this machine code, if it is whole.
    pub fn code(&self, name: &str) -> Option<PathBuf> {
        let path = self.code_path(name).filter(|_| self.is_private())?;
        let mut file = File::open(&path).ok()?;
        // The checksum has no key, so only its owner vouches for native code. The rest is checked by digest.
        let length = file.metadata().ok().filter(is_own)?.len();
        let mut stored = [0; SHA256_OUTPUT_LEN];
        let sum = checksum(name, (&mut file).take(length.saturating_sub(stored.len() as u64))).ok()?;
        self.keep_if(file.read_exact(&mut stored).is_ok() && sum.as_ref() == stored, &path)?;
        Some(path)
    }

    /// A failure is only logged, since the host works without its cache.
    pub fn put(&self, section: Section, name: &str, contents: &[u8]) {
        if let Some((path, sum)) = self.path(section, name).zip(checksum(name, contents).ok()) {
            self.write(&path, &[sum.as_ref(), contents]);
        }
    }

    pub fn put_code(&self, name: &str, code: &[u8]) {
        if let Some((path, sum)) = self.code_path(name).zip(checksum(name, code).ok()) {
            self.write(&path, &[code, sum.as_ref()]);
        }
    }

    /// Older hosts that share the directory would take it for a damaged entry of theirs, but for the suffix.
    fn code_path(&self, name: &str) -> Option<PathBuf> {
        self.path(Section::Compiled, &format!("{name}-mapped"))
    }

    fn keep_if(&self, is_whole: bool, path: &Path) -> Option<()> {
        if is_whole {
            touch(path);
        } else {
            tracing::warn!(file = %path.display(), "discarding a damaged cache entry");
            fs::remove_file(path).ok();
        }
        is_whole.then_some(())
    }

    fn write(&self, path: &Path, parts: &[&[u8]]) {
        let write = || -> Result<()> {
            let directory = path.parent().context("an entry has a section")?;
            DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
            Ok(file::write_atomically(path, 0o600, parts)?)
        };
        match write() {
            Ok(()) => self.trim(),
            Err(error) => {
                tracing::warn!(file = %path.display(), error = format!("{error:#}"), "cannot write to the cache")
            }
        }
    }

    /// Marks machine code as in use.
    pub fn touch_code(&self, name: &str) {
        self.code_path(name).iter().for_each(|path| touch(path));
    }

    /// Marks an entry as in use.
    pub fn touch(&self, section: Section, name: &str) {
        self.path(section, name).iter().for_each(|path| touch(path));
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

fn touch(path: &Path) {
    File::open(path).and_then(|file| file.set_modified(SystemTime::now())).ok();
}

fn is_checksum(sum: &[u8], name: &str, contents: &[u8]) -> bool {
    checksum(name, contents).is_ok_and(|own| own.as_ref() == sum)
}

/// It reads in pieces, since machine code can take hundreds of megabytes.
fn checksum(name: &str, mut contents: impl Read) -> io::Result<digest::Digest> {
    let (mut context, mut piece) = (digest::Context::new(&SHA256), vec![0; 64 << 10]);
    [name.as_bytes(), &[0]].iter().for_each(|part| context.update(part));
    loop {
        match contents.read(&mut piece)? {
            0 => return Ok(context.finish()),
            length => context.update(&piece[..length]),
        }
    }
}

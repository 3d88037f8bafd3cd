//! Components and manifests that are files.

use std::{
    fs::File,
    io::Read,
    os::unix::fs::MetadataExt,
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result, bail};

use crate::model::units::Size;

#[derive(Debug, thiserror::Error)]
#[error("{} is larger than the limit of {limit}", path.display())]
pub struct TooLarge {
    path: PathBuf,
    limit: Size,
}

/// Changes whenever the file does. `None` if it cannot be seen.
pub type Stamp = Option<[i64; 4]>;

pub fn stamp(path: &Path) -> Stamp {
    let metadata = path.metadata().ok()?;
    Some([metadata.ino() as i64, metadata.size() as i64, metadata.ctime(), metadata.ctime_nsec()])
}

/// Where a file's signatures are.
pub fn signature_path(path: &Path) -> PathBuf {
    path.with_added_extension("sigstore.json")
}

pub fn read(path: &Path, limit: Size) -> Result<Vec<u8>> {
    let cannot = || format!("cannot read {}", path.display());
    let metadata = path.metadata().with_context(cannot)?;
    // Opening a pipe would wait for ever.
    if !metadata.is_file() {
        bail!("{}: it is not a regular file", cannot());
    }
    let mut bytes = Vec::new();
    if metadata.len() <= limit.0 {
        File::open(path)
            .and_then(|file| file.take(limit.0 + 1).read_to_end(&mut bytes))
            .with_context(cannot)?;
    }
    if metadata.len().max(bytes.len() as u64) > limit.0 {
        bail!(TooLarge { path: path.into(), limit });
    }
    Ok(bytes)
}

/// The path of a `file` source. Links that the directory's owner put there are followed, as a mounted
/// ConfigMap needs.
pub fn below(directory: &Path, name: &str) -> Result<PathBuf> {
    if name.is_empty()
        || !Path::new(name).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
    {
        bail!("spec.source.file: {name:?} must be a relative path that stays below --plugin-dir");
    }
    Ok(directory.join(name))
}

//! Reading a file within a limit, noticing that it changed, and replacing it at once.

use std::{
    fs::{File, Permissions},
    io::{self, Read, Write},
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};

use super::units::Size;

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

/// For a login's files, which may be pipes, as in `--kubeconfig <(...)`.
pub fn read_stream(path: &Path, limit: Size) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit.0 + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit.0 {
        Err(io::Error::other(format!("it is larger than the limit of {limit}")))
    } else {
        Ok(bytes)
    }
}

/// Readers see the old contents or the new, never a part. The umask applies to `mode`.
pub fn write_atomically(path: &Path, mode: u32, parts: &[&[u8]]) -> io::Result<()> {
    let directory = path.parent().filter(|parent| *parent != "").unwrap_or(".".as_ref());
    let mut file =
        tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(directory)?;
    parts.iter().try_for_each(|part| file.write_all(part))?;
    file.persist(path)?;
    Ok(())
}

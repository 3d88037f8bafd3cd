//! Writes a built component.

use std::path::Path;

use anyhow::{Context, Result};

use crate::util::file;

/// A running host must never see half a file, and need not see an unchanged one at all.
pub fn write(path: &Path, component: &[u8]) -> Result<()> {
    if std::fs::read(path).is_ok_and(|old| old == component) {
        return Ok(());
    }
    let written = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    written
        .and_then(|()| file::write_atomically(path, 0o644, &[component]))
        .with_context(|| format!("cannot write {}", path.display()))
}

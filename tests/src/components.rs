//! The built plugins and fixtures.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::janitor::temp_dir;
use crate::paths::{built, target_dir};

/// The component built from `plugins/NAME`.
#[track_caller]
pub fn plugin(name: &str) -> PathBuf {
    built(target_dir().join(format!("plugins/{name}.wasm")))
}

/// The component built from `tests/fixtures/NAME`.
#[track_caller]
pub fn fixture(name: &str) -> PathBuf {
    built(target_dir().join(format!("fixtures/{name}.wasm")))
}

/// The same code as [`fixture`], built as a program.
#[track_caller]
pub fn native_fixture(name: &str) -> PathBuf {
    built(target_dir().join(format!("fixtures/{name}-native")))
}

/// The component built from `examples/NAME`.
#[track_caller]
pub fn example(name: &str) -> PathBuf {
    built(target_dir().join(format!("examples/{name}.wasm")))
}

/// A temporary file that can be replaced while a host runs it.
pub struct Swappable {
    path: PathBuf,
    dir: TempDir,
}

impl Swappable {
    /// A copy under the same file name, and so with the same plugin name.
    pub fn copy_of(original: impl AsRef<Path>) -> Swappable {
        let original = original.as_ref();
        Swappable::new(original.file_name().expect("a file has a name"), read(original))
    }

    pub fn new(file_name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Swappable {
        let dir = temp_dir();
        let file = Swappable { path: dir.path().join(file_name), dir };
        file.write(contents);
        file
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Atomically becomes a copy of `other`.
    pub fn replace_with(&self, other: impl AsRef<Path>) {
        self.write(read(other.as_ref()));
    }

    /// Atomically becomes `contents`.
    pub fn write(&self, contents: impl AsRef<[u8]>) {
        let staged = self.dir.path().join(".staged");
        fs::write(&staged, contents).expect("write a temporary file");
        fs::rename(staged, &self.path).expect("replace a temporary file");
    }
}

fn read(path: &Path) -> Vec<u8> {
    fs::read(path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
}

//! `pintle build` on Go operators. Each build links a program and runs its set-up, even with a warm cache.

mod layouts;
mod limits;
mod metal3;
mod new;
mod oldest;
mod reproducible;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use pintle_tests::installation::PLUGIN;
use pintle_tests::{Finish, Kind, Output, Value, parse_yaml, pintle_with_go, repository, temp_dir};
use tempfile::TempDir;

const CONFIG_MAP: Kind = ("v1", "ConfigMap");
/// Enough for Go, or for the host, to compile an operator with an empty cache on a busy machine.
const COMPILATION: Duration = Duration::from_secs(1200);

/// The contents of every file below `dir`, by its path within that.
fn files(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let (mut found, mut folders) = (BTreeMap::new(), vec![dir.to_owned()]);
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else {
                found.insert(path.strip_prefix(dir).unwrap().into(), fs::read(&path).unwrap());
            }
        }
    }
    found
}

/// Of `tests/go/NAME`, without what a build there has left.
fn copy_of(name: &str) -> TempDir {
    let (copy, originals) = (temp_dir(), files(&repository().join("tests/go").join(name)));
    for (path, contents) in originals.iter().filter(|(path, _)| !path.starts_with("target")) {
        let path = copy.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }
    copy
}

#[track_caller]
fn build(dir: &Path, flags: &[&str]) -> Output {
    pintle_with_go().arg("build").args(flags).current_dir(dir).finish_with("", COMPILATION)
}

/// The spec of the Plugin in what `pintle scaffold` has printed.
#[track_caller]
fn plugin_spec(scaffolded: &str) -> Value {
    let plugin = parse_yaml(scaffolded).into_iter().find(|document| document["kind"] == PLUGIN.1);
    plugin.expect("scaffold prints a Plugin")["spec"].take()
}

//! Where the repository, the build's products and the outside tools are.

use std::env;
use std::path::{Path, PathBuf};

/// The root of the repository.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the tests are in a folder of the repository")
}

/// `target/debug` or `target/release`, whichever holds the running program.
pub(crate) fn profile_dir() -> PathBuf {
    let mut dir = env::current_exe().expect("find the running program");
    dir.pop();
    if dir.ends_with("deps") || dir.ends_with("examples") {
        dir.pop();
    }
    dir
}

pub(crate) fn target_dir() -> PathBuf {
    profile_dir().parent().expect("a profile's folder is inside the target folder").to_owned()
}

/// Compiled code, shared so that each component is compiled once and not once for each test.
pub(crate) fn shared_cache_dir() -> PathBuf {
    target_dir().join("test-cache")
}

/// Passes `path` through if the build has made it.
#[track_caller]
pub(crate) fn built(path: PathBuf) -> PathBuf {
    assert!(path.is_file(), "{} is missing: `make plugins` builds it", path.display());
    path
}

/// An outside program, from `KUBEBUILDER_ASSETS` or else from `PATH`.
#[track_caller]
pub fn tool(name: &str) -> PathBuf {
    let assets = env::var_os("KUBEBUILDER_ASSETS").map(PathBuf::from);
    let path = env::var_os("PATH").unwrap_or_default();
    let mut candidates = assets.into_iter().chain(env::split_paths(&path)).map(|dir| dir.join(name));
    let Some(program) = candidates.find(|candidate| candidate.is_file()) else {
        panic!("{name} is in neither KUBEBUILDER_ASSETS nor PATH: `make test` and `make demo` install it");
    };
    program
}

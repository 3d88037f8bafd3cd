//! The `pintle` binary, cut off from the settings of whoever runs the tests.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::janitor::temp_dir;
use crate::paths::{built, profile_dir, repository, shared_cache_dir};

/// Variables that could lead the host to a real cluster, registry or collector.
const HIDDEN_PREFIXES: [&str; 6] = ["KUBE", "PINTLE_", "XDG_", "DOCKER_", "OTEL_", "RUST_LOG"];

/// The binary (`PINTLE_BIN`, or the one built beside this program) with a clean environment and an empty
/// home folder. Add arguments, then [`finish`](crate::Finish::finish) it.
#[track_caller]
pub fn pintle() -> Command {
    let binary = env::var_os("PINTLE_BIN").map(|path| repository().join(path));
    pintle_at(&built(binary.unwrap_or_else(|| profile_dir().join("pintle"))))
}

/// The same for another build.
pub fn pintle_at(binary: &Path) -> Command {
    let mut command = Command::new(binary);
    isolate(&mut command);
    command.env("PINTLE_CACHE_DIR", shared_cache_dir());

    // `pintle build` runs cargo, which looks for these under the home folder that was just replaced.
    let home = PathBuf::from(env::var_os("HOME").unwrap_or_default());
    for (variable, default) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
        command.env(variable, env::var_os(variable).unwrap_or_else(|| home.join(default).into()));
    }
    command
}

/// Hides the user's kubeconfig, credentials and proxies from `command`.
pub(crate) fn isolate(command: &mut Command) {
    for (variable, _) in env::vars_os() {
        let name = variable.to_string_lossy().to_uppercase();
        if name.ends_with("_PROXY") || HIDDEN_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
            command.env_remove(variable);
        }
    }
    command.env("HOME", temp_dir().keep());
}

//! The user's Go toolchain, for a `pintle` that has another home folder.

use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use crate::api::text;
use crate::{Finish, pintle};

/// Go derives these from the home folder. Its other settings are in the environment, or in the file `GOENV`.
const PLACES: [&str; 4] = ["GOENV", "GOPATH", "GOMODCACHE", "GOCACHE"];

/// [`pintle`], whose `go` has the user's settings, modules and build cache.
#[track_caller]
pub fn pintle_with_go() -> Command {
    static FOUND: LazyLock<Value> =
        LazyLock::new(|| Command::new("go").args(["env", "-json"]).args(PLACES).finish().json());
    let mut command = pintle();
    command.envs(PLACES.map(|name| (name, text(&FOUND, name))));
    command
}

//! Makes the files of a new release with that release's own binary. See `tests/released/README.md`.

mod recordings;
mod resources;

use std::fs;
use std::process::Command;

use pintle_tests::{Finish, Value, repository};

use super::lists;
use super::release::Release;

/// All that the compiler reads of the packages that use the SDK.
const SOURCES: [&str; 6] = [
    "plugins",
    "tests/fixtures",
    "tests/bench/plugin",
    "guest-sdk/tests",
    "host/template/project",
    ":(exclude,glob)**/*.md",
];

#[test]
#[ignore = "it writes a new release's files, and checks nothing"]
fn a_new_release() {
    let is_new = |release: &Release| !release.path("stored").exists();
    let release = Release::all().into_iter().find(is_new).expect("every release is frozen already");
    fs::create_dir(release.path("stored")).unwrap();

    let mut git = Command::new("git");
    git.current_dir(repository()).args(["archive", "-9", "--prefix=old/", "--output"]);
    git.arg(release.path("sdk/sources.tar.gz")).arg(&release.name).args(SOURCES);
    git.args([":(exclude,glob)plugins/*/crds/**", ":(exclude,glob)**/samples/**"]).finish().success();

    for (file, list) in lists::today(&release) {
        fs::write(release.path(file), list.iter().flat_map(|line| [line, "\n"]).collect::<String>()).unwrap();
    }
    save(&release, "witness/inspected.json", &release.inspected());
    recordings::freeze(&release);
    resources::freeze(&release);
}

fn save(release: &Release, file: &str, value: &Value) {
    fs::write(release.path(file), format!("{value:#}\n")).unwrap();
}

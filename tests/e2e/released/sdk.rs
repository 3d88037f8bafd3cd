//! A release's plugin sources compile on today's SDK.

use std::fs;
use std::path::Path;
use std::process::Command;

use pintle_tests::{Finish, json, repository, temp_dir};

use super::release::Release;
use crate::authoring::desk::{BUILD_TIME, target_dir};

/// Makes a workspace of the release's packages, in which `pintle-sdk` is today's.
fn unpack(release: &Release, workspace: &Path) {
    // With their old times, cargo could take the files for another release's, which it has checked already.
    let mut tar = Command::new("tar");
    tar.arg("-xmzf").arg(release.path("sdk/sources.tar.gz")).current_dir(workspace).finish().success();

    // JSON's escapes are also TOML's.
    let sdk = json!(repository().join("guest-sdk")).to_string();
    let write = |path, text: &str| {
        fs::write(workspace.join(path), text.replace("{{sdk-path}}", &sdk).replace("{{name}}", "site"))
            .unwrap()
    };
    let template = fs::read_to_string(workspace.join("old/host/template/project/Cargo.toml.in")).unwrap();
    write("old/host/template/project/Cargo.toml", template.split_once("[workspace]").unwrap().0);
    write("Cargo.toml", &release.text("sdk/workspace.toml"));
    // Pins the dependencies to those that the repository's build has fetched.
    fs::copy(repository().join("Cargo.lock"), workspace.join("Cargo.lock")).unwrap();
}

#[test]
fn the_plugins_fixtures_and_project_template_compile_with_their_tests() {
    for release in Release::all() {
        let workspace = temp_dir();
        unpack(&release, workspace.path());

        // The SDK has one implementation for components and another for native tests.
        for targets in ["--target=wasm32-unknown-unknown", "--tests"] {
            let mut cargo = Command::new("cargo");
            cargo.args(["check", "--workspace", "--offline", targets]).current_dir(&workspace);
            // `pintle build --quick` has compiled most procedural macros with this profile.
            cargo.arg("--profile=plugin-quick").arg("--target-dir").arg(target_dir());
            cargo.finish_with("", BUILD_TIME).success();
        }
    }
}

//! `pintle new`. The tutorial's test covers a project with its own copy of the SDK.

use std::fs;
use std::os::unix::fs::symlink;

use pintle_tests::{Finish, pintle, repository, temp_dir};

use super::{
    desk::{Desk, target_dir},
    site::assert_keeps_sites,
};

#[test]
fn a_project_on_a_given_sdk_builds_a_plugin_that_keeps_sites_and_is_the_same_from_any_folder() {
    let [one, other] = [(); 2].map(|()| {
        let mut desk = Desk::new();
        symlink(repository().join("guest-sdk"), desk.dir.join("the-sdk")).unwrap();
        desk.run("pintle new linked-site --sdk-path the-sdk").success();
        desk.enter("linked-site");
        assert!(!desk.dir.join("pintle-sdk").exists());
        desk.add_library_beside(r#"assert!(title != "?"); title.into()"#);
        let built = desk.run("pintle build");
        assert!(!built.stderr.contains("warning"), "{}", built.stderr);
        built.success();
        desk.dir.join("target/plugins/linked-site.wasm")
    });

    let component = fs::read(&one).unwrap();
    assert!(component == fs::read(other).unwrap(), "the two builds differ");
    let text = String::from_utf8_lossy(&component);
    assert!(text.contains("library-0.1.0/src/lib.rs"), "a panic still has its place");
    let desk = one.ancestors().nth(4).unwrap();
    for path in [desk, repository(), &target_dir(), "/registry/src".as_ref(), "/rustlib".as_ref()] {
        assert!(!text.contains(path.to_str().unwrap()), "it holds {}", path.display());
    }
    assert_keeps_sites(&one);
}

#[test]
fn an_sdk_path_with_quotes_and_backslashes_reaches_cargo_unchanged() {
    let mut desk = Desk::new();
    let sdk = desk.dir.join(r#"a "b" \c {{name}}"#);
    fs::create_dir(&sdk).unwrap();
    fs::write(sdk.join("Cargo.toml"), "[package]\nname = \"pintle-sdk\"\n[lib]\npath = \"lib.rs\"\n")
        .unwrap();
    pintle().args(["new", "site", "--sdk-path"]).arg(&sdk).current_dir(&desk.dir).finish().success();
    desk.enter("site");

    let metadata = desk.run("cargo metadata --no-deps --format-version 1").json();

    let dependencies = metadata["packages"][0]["dependencies"].as_array().unwrap();
    let dependency = dependencies.iter().find(|dependency| dependency["name"] == "pintle-sdk").unwrap();
    assert_eq!(dependency["path"], sdk.canonicalize().unwrap().to_str().unwrap());
}

#[test]
fn a_project_inside_another_cargo_workspace_stands_alone() {
    let mut desk = Desk::new();
    fs::write(desk.dir.join("Cargo.toml"), "[workspace]\n").unwrap();
    desk.run("pintle new site").success();
    desk.enter("site");

    let metadata = desk.run("cargo metadata --no-deps --format-version 1").json();

    assert_eq!(metadata["workspace_root"], desk.dir.canonicalize().unwrap().to_str().unwrap());
    assert_eq!(metadata["workspace_members"].as_array().unwrap().len(), 1);
}

#[test]
fn a_bad_name_or_sdk_path_is_refused_and_nothing_is_written() {
    let dir = temp_dir();
    let new = |args: &[&str]| pintle().arg("new").args(args).current_dir(dir.path()).finish();
    for name in ["", "Site", "9lives", "a/b", "..", "a.b", "a_b", "a-", "a\"b", &"a".repeat(64)] {
        new(&[name]).failure(&["cannot name a plugin", "lower-case"]);
    }
    new(&["serde"]).failure(&["cannot name a plugin", "a crate that plugins use"]);
    for name in ["vendor", "aux", "com1"] {
        new(&[name, "--lang", "go"]).failure(&["cannot name a plugin", "Go refuses it"]);
    }
    for path in [dir.path().join("absent"), repository().join("host")] {
        new(&["site", "--sdk-path", path.to_str().unwrap()]).failure(&["is not the SDK", "guest-sdk"]);
    }
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0);
}

#[test]
fn an_existing_directory_is_left_alone() {
    let dir = temp_dir();
    let manifest = dir.path().join("site/Cargo.toml");
    fs::create_dir(dir.path().join("site")).unwrap();
    fs::write(&manifest, "mine").unwrap();

    pintle().args(["new", "site"]).current_dir(dir.path()).finish().failure(&["site already exists"]);

    assert_eq!(fs::read_to_string(manifest).unwrap(), "mine");
}

//! Repositories that get their modules in other ways than from the module cache.

use std::fs;
use std::path::Path;
use std::process::Command;

use pintle_tests::Finish;

use super::{COMPILATION, build, copy_of};

const BUILT: &str = "Controllers: 19. Admission webhooks: 2. Conversions: 1";

fn go(dir: &Path, arguments: &[&str]) {
    Command::new("go").args(arguments).current_dir(dir).finish_with("", COMPILATION).success();
}

fn write(dir: &Path, path: &str, text: &str) {
    fs::create_dir_all(dir.join(path).parent().unwrap()).unwrap();
    fs::write(dir.join(path), text).unwrap();
}

#[test]
fn a_vendor_folder_is_enough() {
    let copy = copy_of("operator");
    go(copy.path(), &["mod", "vendor"]);

    let output = build(copy.path(), &[]);

    assert!(output.stderr.contains(BUILT), "{output}");
}

#[test]
fn a_workspace_builds_even_if_it_replaces_client_go_and_has_a_package_that_forgot_wasi() {
    let copy = copy_of("operator");
    let dir = copy.path();
    let replacement = "replace k8s.io/client-go => k8s.io/client-go v0.37.0";
    write(dir, "terminal/go.mod", &format!("module example.com/terminal\n\ngo 1.26.0\n\n{replacement}\n"));
    write(dir, "terminal/terminal.go", "package terminal\n\nvar Name = name\n");
    write(dir, "terminal/name_linux.go", "//go:build linux\n\npackage terminal\n\nconst name = \"tty\"\n");
    write(dir, "terminal/name_js.go", "package terminal\n\nimport \"syscall/js\"\n\nvar name = js.Null()\n");
    write(dir, "cmd/terminal.go", "package main\n\nimport _ \"example.com/terminal\"\n");
    go(dir, &["work", "init", ".", "./terminal"]);

    let output = build(dir, &[]);

    let warning = "example.com/terminal does not compile for WASI, so it is built with its files for linux";
    assert!(output.stderr.contains(warning) && output.stderr.contains(BUILT), "{output}");

    write(
        dir,
        "terminal/name_linux.go",
        "package terminal\n\nimport \"syscall\"\n\nvar name = syscall.Flock\n",
    );
    build(dir, &[]).failure(&["GOOS=wasip1", "# example.com/terminal", "undefined: name"]);
}

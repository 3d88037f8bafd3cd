//! Mistakes that end a Go build before anything is compiled. No module is downloaded.

use std::fs;
use std::process::Command;

use pintle_tests::{Finish, pintle, pintle_with_go, temp_dir};
use tempfile::TempDir;

const ROLE_PATH: &str = "config/rbac/role.yaml";
const ROLE: &str = "kind: ClusterRole\nrules: [{apiGroups: [''], resources: [configmaps], verbs: [list]}]\n";
const MANAGER: &str = "sigs.k8s.io/controller-runtime/pkg/manager";
const PLAIN_MAIN: &str = "package main\n\nfunc main() {}\n";
const TOO_OLD: &str = "a plugin needs controller-runtime 0.19 or later, and go.mod has v0.18.7";

/// A module with a role and no main package. Its controller-runtime is an empty stand-in, too old to build with.
struct Project(TempDir);

impl Project {
    fn new() -> Project {
        let go_mod = "module example.com/operator\ngo 1.22\nrequire sigs.k8s.io/controller-runtime v0.18.7\n\
                      replace sigs.k8s.io/controller-runtime => ./stand-in\n";
        Project(temp_dir())
            .with("go.mod", go_mod)
            .with("stand-in/go.mod", "module sigs.k8s.io/controller-runtime\n")
            .with("stand-in/pkg/manager/manager.go", "package manager\n")
            .with(ROLE_PATH, ROLE)
    }

    fn with(self, path: &str, text: &str) -> Project {
        let path = self.0.path().join("operator").join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
        self
    }

    fn with_manager_in(self, folder: &str) -> Project {
        self.with(
            &format!("{folder}/main.go"),
            &format!("package main\nimport _ {MANAGER:?}\nfunc main() {{}}\n"),
        )
    }

    fn build(&self) -> Command {
        let mut command = pintle_with_go();
        command.arg("build").current_dir(self.0.path().join("operator")).env("GOPROXY", "off");
        command
    }

    #[track_caller]
    fn fails(&self, flags: &[&str], phrases: &[&str]) -> String {
        let stderr = self.build().args(flags).finish().failure(phrases);
        assert!(!self.0.path().join("operator/target").exists(), "a failed build has left a folder");
        stderr
    }
}

#[test]
fn a_missing_role_is_asked_for() {
    let project = Project::new().with(ROLE_PATH, "kind: ServiceAccount\n");
    project.fails(&[], &["there is no role in config/rbac/role.yaml", "--rbac"]);

    fs::remove_file(project.0.path().join("operator").join(ROLE_PATH)).unwrap();
    project.fails(&[], &["there is no role in config/rbac/role.yaml", "--rbac"]);
}

#[test]
fn bad_yaml_is_named_by_its_file_and_line() {
    for path in
        [ROLE_PATH, "config/crd/bases/a.yaml", "config/webhook/manifests.yaml", "pintle.yaml", "PROJECT"]
    {
        Project::new().with(path, "name: a\nrules: b: c\n").fails(&[], &[path, "line 2"]);
    }
}

#[test]
fn a_misspelt_field_is_named() {
    Project::new()
        .with("pintle.yaml", "leaveout: [a]\n")
        .fails(&[], &["pintle.yaml", "unknown field `leaveout`"]);

    let role = ROLE.replace("verbs", "verb");
    Project::new().with(ROLE_PATH, &role).fails(&[], &[ROLE_PATH, "unknown field `verb`"]);
}

#[test]
fn a_path_that_holds_nothing_is_refused() {
    let project = Project::new().with("other/service.yaml", "kind: Service\n");
    for (flag, kind) in [
        ("--rbac", "ClusterRole or Role"),
        ("--crds", "CustomResourceDefinition"),
        ("--webhooks", "MutatingWebhookConfiguration"),
    ] {
        for path in ["other", "other/service.yaml"] {
            project.fails(&[flag, path], &[&format!("{flag} {path}: it holds no {kind}")]);
        }
        project.fails(&[flag, "absent.yaml"], &["absent.yaml", "no such file"]);
    }
    project.fails(&["--config", "absent.yaml"], &["absent.yaml", "no such file"]);
    project.fails(&["--file", "/etc/a=absent.txt"], &["absent.txt", "no such file"]);
}

#[test]
fn a_bad_name_is_refused_wherever_it_comes_from() {
    let phrases = ["Not_A_Name", "--name"];
    Project::new().fails(&["--name", "Not_A_Name"], &phrases);
    Project::new().with("pintle.yaml", "name: Not_A_Name\n").fails(&[], &phrases);

    let project = Project::new().with_manager_in("cmd").with("PROJECT", "projectName: Not_A_Name\n");
    project.fails(&[], &phrases);
    project.fails(&["--name", "a-name"], &[TOO_OLD]);
}

#[test]
fn a_module_with_no_manager_is_refused() {
    let phrases = ["no main package", MANAGER];
    Project::new().fails(&[], &phrases);
    Project::new().with("cmd/main.go", PLAIN_MAIN).fails(&[], &phrases);
}

#[test]
fn several_managers_need_a_choice() {
    let project = Project::new()
        .with_manager_in("cmd/east")
        .with_manager_in("cmd/west")
        .with("cmd/tool/main.go", PLAIN_MAIN);

    let stderr = project.fails(&[], &["several main packages", "--main: cmd/east, cmd/west"]);

    assert!(!stderr.contains("cmd/tool"), "{stderr}");
    for choice in ["cmd/east", "./cmd/west/main.go"] {
        project.fails(&["--main", choice], &[TOO_OLD]);
    }
}

#[test]
fn a_chosen_main_must_be_one_with_a_manager() {
    let project = Project::new()
        .with_manager_in("cmd")
        .with("api/api.go", "package api\n")
        .with("tool/main.go", PLAIN_MAIN);

    project.fails(&["--main", "api"], &["--main api: it is not a main package"]);
    project.fails(&["--main", "tool"], &[&format!("--main tool: it does not import {MANAGER}")]);
    project.fails(&["--main", "absent"], &["--main absent:", "not found"]);
}

#[test]
fn an_old_controller_runtime_is_refused_in_every_layout() {
    for folder in ["cmd", ".", "cmd/manager", "programs/operator"] {
        Project::new().with_manager_in(folder).fails(&[], &[TOO_OLD]);
    }
}

#[test]
fn a_missing_go_is_asked_for() {
    let (project, empty) = (Project::new().with_manager_in("cmd"), temp_dir());

    project.build().env("PATH", empty.path()).finish().failure(&["cannot run go", "Install Go"]);
}

#[test]
fn a_new_go_project_takes_no_sdk_path() {
    let (dir, mut new) = (temp_dir(), pintle());
    new.args(["new", "site", "--lang", "go", "--sdk-path"]).arg(pintle_tests::repository().join("guest-sdk"));

    new.current_dir(dir.path()).finish().failure(&["--sdk-path is for Rust"]);

    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0);
}

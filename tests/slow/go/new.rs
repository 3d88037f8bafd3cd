//! The steps that `pintle new --lang go` suggests.

use std::process::Command;

use pintle_tests::{Finish, Process, eventually, eventually_within, pintle, pintle_with_go, temp_dir, tool};

use super::{COMPILATION, files};

#[test]
fn a_new_project_passes_its_test_and_runs_under_dev() {
    let dir = temp_dir();
    pintle().args(["new", "my-site", "--lang", "go"]).current_dir(dir.path()).finish().success();
    let project = dir.path().join("my-site");
    assert!(project.join(".gitignore").is_file());
    for (path, contents) in files(&project) {
        assert!(!String::from_utf8_lossy(&contents).contains("project-name"), "{}", path.display());
    }

    // With these settings it shares Go's build cache with `make go-operator`.
    let mut test = Command::new("go");
    test.args(["test", "-trimpath", "-vet=off", "./..."]).env("CGO_ENABLED", "0").current_dir(&project);
    let results = test.finish_with("", COMPILATION).success();
    let has_passed =
        |line: &str| line.starts_with("ok") && line.contains("example.com/my-site/internal/controller");
    assert!(results.lines().any(has_passed), "{results}");

    let mut command = pintle_with_go();
    command.arg("dev").current_dir(&project).env("KUBEBUILDER_ASSETS", tool("etcd").parent().unwrap());
    let dev = Process::spawn(command);
    eventually_within(COMPILATION, "it has applied the sample", || {
        assert!(dev.is_running(), "`pintle dev` has ended");
        dev.log.text().contains("Applied Site default/hello")
    });
    dev.log.wait_text("ConfigMap default/hello-page");

    let cache = temp_dir();
    let read = |object: &str, path: &str| {
        let mut kubectl = Command::new(tool("kubectl"));
        kubectl
            .arg("--kubeconfig")
            .arg(project.join("target/dev/kubeconfig"))
            .arg("--cache-dir")
            .arg(cache.path());
        kubectl.args(["get", object, "-o", &format!("jsonpath={{{path}}}")]).finish().success()
    };
    assert_eq!(read("configmap/hello-page", ".data.title"), "Hello, world");
    assert_eq!(read("configmap/hello-page", ".metadata.ownerReferences[0].name"), "hello");
    eventually("the Site is ready", || read("site/hello", ".status.conditions[0].status") == "True");
    assert!(project.join("target/plugins/my-site.wasm").is_file());
    assert!(!dev.log.text().contains("warning:"), "{}", dev.log.text());
    assert!(dev.stop().success());
}

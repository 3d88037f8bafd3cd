//! `pintle dev`. The tutorial's test covers the throwaway cluster and the swap after a save.

use std::fs;

use pintle_tests::{Cluster, Finish, Process, eventually_within, pintle, repository, temp_dir};

use super::desk::{BUILD_TIME, Desk};

#[test]
fn in_a_named_context_it_tells_of_each_pass_follows_path_dependencies_and_outlives_bad_files() {
    // Its own cluster, since the plugin serves every namespace.
    let (cluster, mut desk) = (Cluster::start(), Desk::new());
    desk.run("pintle new elsewhere").success();
    desk.enter("elsewhere");
    desk.add_library_beside("title.into()");
    desk.kubeconfig = Some(cluster.kubeconfig().file().display().to_string());
    let context = cluster.kubeconfig().to_json()["current-context"].take();
    let dev = Process::spawn(desk.shell(&format!("pintle dev --context {context}")));
    let wait_for = |text: &str| {
        eventually_within(BUILD_TIME, text, || {
            assert!(dev.is_running(), "`pintle dev` has ended");
            dev.log.text().lines().find(|line| line.contains(text)).map(String::from)
        })
    };
    let first = wait_for(
        "default/hello | revisit | patch ConfigMap default/hello-page, patch Site default/hello status | ",
    );
    assert!(first.ends_with('s'), "it ends with the time taken: {first}");

    wait_for("| patch ConfigMap default/hello-page (no change) |");
    let wait_for_title = |title: &str| {
        eventually_within(BUILD_TIME, title, || {
            cluster.namespace("default").get(("v1", "ConfigMap"), "hello-page")["data"]["title"] == title
        })
    };
    desk.edit("../library/src/lib.rs", "title.into()", "title.to_uppercase()");
    wait_for_title("HELLO, WORLD");
    desk.edit("src/types.rs", "    namespaced,", "    namespaced,\n    deprecated,");
    assert!(wait_for("API server warning").contains("is deprecated"));

    let sample = desk.dir.join("samples/hello.yaml");
    let good = fs::read_to_string(&sample).unwrap();
    let code = fs::read(desk.dir.join("src/lib.rs")).unwrap();
    fs::write(desk.dir.join("src/lib.rs"), "not Rust").unwrap();
    wait_for("The last good build keeps running");
    fs::write(&sample, good.replace("title", "titel")).unwrap();
    assert!(wait_for("cannot apply").contains("titel"));
    fs::write(&sample, good.replace("Hello, world", "Still here")).unwrap();
    wait_for_title("STILL HERE");
    wait_for("default/hello | Site default/hello changed | patch ConfigMap default/hello-page, ");

    // A sample that needs a new field is applied once the CRD has it.
    fs::write(&sample, good.replace("Hello, world", "Coloured\n  colour: red")).unwrap();
    wait_for("colour");
    desk.edit("src/types.rs", "pub title: String,", "pub title: String,\n    pub colour: Option<String>,");
    fs::write(desk.dir.join("src/lib.rs"), code).unwrap();
    wait_for_title("COLOURED");

    fs::create_dir(desk.dir.join("crds")).unwrap();
    fs::copy(repository().join("tests/fixtures/caller/crd.yaml"), desk.dir.join("crds/chores.yaml")).unwrap();
    wait_for("Applied CustomResourceDefinition chores.test.pintle.dev");
    assert!(dev.stop().success());
}

#[test]
fn without_the_servers_it_says_where_to_get_them() {
    let empty = temp_dir();
    let mut dev = pintle();
    dev.arg("dev").current_dir(empty.path()).env("PATH", empty.path()).env_remove("KUBEBUILDER_ASSETS");
    dev.finish().failure(&["etcd", "conda-forge", "--context"]);
}

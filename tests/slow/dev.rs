//! `pintle dev` on the example operator.

use std::process::Command;
use std::time::Duration;

use pintle_tests::{DEADLINE, Finish, Process, eventually_within, pintle, repository, tool};

#[test]
fn webhooks_work_with_no_set_up() {
    let (project, mut command) = (repository().join("examples/pools"), pintle());
    command.arg("dev").arg(&project).env("KUBEBUILDER_ASSETS", tool("etcd").parent().unwrap());
    let dev = Process::spawn(command);
    eventually_within(Duration::from_secs(900), "it has applied the sample", || {
        assert!(dev.is_running(), "`pintle dev` has ended");
        dev.log.text().contains("Applied Pool default/web")
    });
    let kubectl = |arguments: &[&str], input: &str| {
        let mut kubectl = Command::new(tool("kubectl"));
        kubectl
            .arg("--kubeconfig")
            .arg(project.join("target/dev/kubeconfig"))
            .arg("--cache-dir")
            .arg(pintle_tests::temp_dir().keep());
        kubectl.args(arguments).finish_with(input, DEADLINE)
    };
    let read =
        kubectl(&["get", "pools.v2.pools.example.com", "web", "-o", "jsonpath={.spec.maintenance.day}"], "");
    assert_eq!(read.success(), "tue");
    let bad = "{apiVersion: pools.example.com/v1, kind: Pool, metadata: {name: bad}, spec: {maintenance: every tuesday}}";
    kubectl(&["apply", "-f", "-"], &format!("---\n{bad}")).failure(&["is not a day and a time"]);
    dev.log.wait_text("worker: default/web-");
    assert!(dev.stop().success());
}

//! `pintle test` with a command that only waits, so that the test itself can use the cluster.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use pintle_tests::{Api, Kubeconfig, Process, Value, eventually_within};

use super::desk::{BUILD_TIME, Desk};

pub struct Trial {
    pub process: Process,
    /// In the namespace `default`.
    pub api: Api,
}

impl Trial {
    pub fn start(desk: &Desk, flags: &str) -> Trial {
        let command = format!(r#"pintle test {flags} -- sh -c 'echo "cluster=$KUBECONFIG"; exec sleep 900'"#);
        let process = Process::spawn(desk.shell(&command));
        let file = eventually_within(BUILD_TIME, "the command runs", || {
            assert!(process.is_running(), "`pintle test` has ended");
            process.log.text().lines().find_map(|line| line.strip_prefix("cluster=").map(String::from))
        });
        let config: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
        let text = |pointer| config.pointer(pointer).and_then(Value::as_str).unwrap().to_owned();
        let ca = BASE64_STANDARD.decode(text("/clusters/0/cluster/certificate-authority-data")).unwrap();
        let kubeconfig = Kubeconfig {
            server: text("/clusters/0/cluster/server"),
            ca: String::from_utf8(ca).unwrap(),
            user: "admin".into(),
            token: text("/users/0/user/token"),
        };
        Trial { process, api: Api::new(&kubeconfig).namespace("default") }
    }

    /// The first line with all these.
    #[track_caller]
    pub fn wait_line(&self, parts: &[&str]) -> String {
        eventually_within(pintle_tests::DEADLINE, &parts.join(" "), || {
            let log = self.process.log.text();
            log.lines().find(|line| parts.iter().all(|part| line.contains(part))).map(String::from)
        })
    }
}

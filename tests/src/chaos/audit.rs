//! The replicas' lists and writes, as the API server received them.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;

use crate::{Value, json};

use super::{workload::NAMESPACES, writers::Writers};

pub struct Audit {
    log: BufReader<File>,
    /// The start of a line whose end is yet to come.
    line: String,
    pub writers: Writers,
}

impl Audit {
    /// Also returns the flags that make an API server write the log, in `dir`.
    pub fn new(dir: &Path, is_sharded: bool) -> (Audit, [String; 3]) {
        let (policy_file, log_file) = (dir.join("audit.json"), dir.join("audit.log"));
        let (replicas, writes) = (["system:serviceaccounts"], ["create", "update", "patch", "delete"]);
        // Logged on receipt, so that they are in order of arrival, with what was refused or never answered.
        let answered = ["ResponseComplete"];
        let leases = json!([{"group": "coordination.k8s.io", "resources": ["leases"]}]);
        let policy = json!({
            "apiVersion": "audit.k8s.io/v1",
            "kind": "Policy",
            "omitStages": ["ResponseStarted", "Panic"],
            "rules": [
                {"level": "Metadata", "userGroups": replicas, "verbs": ["list"], "omitStages": answered},
                {"level": "Metadata", "userGroups": replicas, "verbs": writes, "namespaces": NAMESPACES, "omitStages": answered},
                {"level": "Metadata", "userGroups": replicas, "verbs": ["update"], "resources": leases},
            ],
        });
        fs::write(&policy_file, policy.to_string()).expect("write the audit policy");
        let log = BufReader::new(File::create_new(&log_file).expect("create the audit log"));
        let flags = [
            format!("--audit-policy-file={}", policy_file.display()),
            format!("--audit-log-path={}", log_file.display()),
            // In megabytes. A rotation would leave the reader with the old file.
            "--audit-log-maxsize=1000000".into(),
        ];
        (Audit { log, line: String::new(), writers: Writers::new(is_sharded) }, flags)
    }

    /// Returns how many lists there were since the last call. Fails if two replicas wrote at once.
    pub fn read_on(&mut self) -> Result<usize, String> {
        let mut lists = 0;
        while self.log.read_line(&mut self.line).expect("read the audit log") > 0 && self.line.ends_with('\n')
        {
            let line = std::mem::take(&mut self.line);
            // A killed server may leave half a line, to which the next one appends.
            let line = &line[line.rfind(r#"{"kind":"Event""#).expect("an audit event")..];
            let event: Value = serde_json::from_str(line).expect("parse an audit event");
            if event["verb"] == "list" {
                lists += 1;
            } else if let Err(why) = self.writers.observe(&event) {
                return Err(format!("two replicas wrote at once: {why}, and then came {line}"));
            }
        }
        Ok(lists)
    }
}

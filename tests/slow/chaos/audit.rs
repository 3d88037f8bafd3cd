//! The replicas' lists and writes, as the API server received them.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;

use pintle_tests::{Value, json};

use super::workload::NAMESPACES;

pub struct Audit {
    log: BufReader<File>,
    /// The start of a line whose end is yet to come.
    line: String,
    writer: Option<String>,
    past_writers: HashSet<String>,
}

impl Audit {
    /// Also returns the flags that make an API server write the log, in `dir`.
    pub fn new(dir: &Path) -> (Audit, [String; 3]) {
        let (policy_file, log_file) = (dir.join("audit.json"), dir.join("audit.log"));
        let (replicas, writes) = (["system:serviceaccounts"], ["create", "update", "patch", "delete"]);
        let policy = json!({
            "apiVersion": "audit.k8s.io/v1",
            "kind": "Policy",
            // On receipt, so that the log is in order of arrival, and has what was refused or never answered.
            "omitStages": ["ResponseStarted", "ResponseComplete", "Panic"],
            "rules": [
                {"level": "Metadata", "userGroups": replicas, "verbs": ["list"]},
                {"level": "Metadata", "userGroups": replicas, "verbs": writes, "namespaces": NAMESPACES},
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
        (Audit { log, line: String::new(), writer: None, past_writers: HashSet::new() }, flags)
    }

    /// Returns how many lists there were since the last call. A process leads only once, so it is an error for one
    /// to write after another has taken over.
    pub fn read_on(&mut self) -> Result<usize, String> {
        let mut lists = 0;
        while self.log.read_line(&mut self.line).expect("read the audit log") > 0 && self.line.ends_with('\n')
        {
            let line = std::mem::take(&mut self.line);
            // A killed server may leave half a line, to which the next one appends.
            let line = &line[line.rfind(r#"{"kind":"Event""#).expect("an audit event")..];
            let event: Value = serde_json::from_str(line).expect("parse an audit event");
            let user = event["user"]["username"].as_str().expect("a request has a user");
            if event["verb"] == "list" {
                lists += 1;
            } else if self.past_writers.contains(user) {
                return Err(format!("two replicas wrote at once: after {:?} came {line}", self.writer));
            } else if self.writer.as_deref() != Some(user) {
                self.past_writers.extend(self.writer.replace(user.to_owned()));
            }
        }
        Ok(lists)
    }

    pub fn changes_of_writer(&self) -> usize {
        self.past_writers.len()
    }
}

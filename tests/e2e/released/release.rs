//! A release's frozen files, and how today's results are compared with them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use pintle_tests::{Finish, Value, json, repository, temp_dir};
use tempfile::TempDir;

pub struct Release {
    /// The released commit, which names its folder.
    pub name: String,
}

impl Release {
    pub fn all() -> Vec<Release> {
        let entries = fs::read_dir(repository().join("tests/released")).unwrap().map(Result::unwrap);
        let folders = entries.filter(|entry| entry.path().is_dir());
        let releases: Vec<_> =
            folders.map(|folder| Release { name: folder.file_name().into_string().unwrap() }).collect();
        assert!(!releases.is_empty(), "tests/released holds no release");
        releases
    }

    pub fn path(&self, file: impl AsRef<Path>) -> PathBuf {
        repository().join("tests/released").join(&self.name).join(file)
    }

    #[track_caller]
    pub fn text(&self, file: &str) -> String {
        match fs::read_to_string(self.path(file)) {
            Ok(text) if !text.is_empty() => text,
            other => panic!("release {} has no usable {file}: {other:?}", self.name),
        }
    }

    #[track_caller]
    pub fn json(&self, file: &str) -> Value {
        serde_json::from_str(&self.text(file)).unwrap()
    }

    /// A name that no other release uses in the shared cluster.
    pub fn scoped(&self, name: &str) -> String {
        format!("{}-{name}", self.name)
    }

    /// A copy of its disk cache, since a host writes to it.
    pub fn cache(&self) -> TempDir {
        let dir = temp_dir();
        Command::new("cp").arg("-R").arg(self.path("stored/cache/.")).arg(dir.path()).finish().success();
        dir
    }

    /// Asserts that there are no [`losses`].
    #[track_caller]
    pub fn assert_kept(&self, what: &str, released: &Value, today: &Value) {
        let losses = losses(what, released, today);
        assert!(losses.is_empty(), "changed since release {}:\n{}", self.name, losses.join("\n"));
    }
}

/// What `released` has and `today` has not. Objects may have gained members, and null means absent.
pub fn losses(at: &str, released: &Value, today: &Value) -> Vec<String> {
    match (released, today) {
        (Value::Object(members), Value::Object(_)) => members
            .iter()
            .flat_map(|(name, old)| losses(&format!("{at}.{name}"), old, &today[name]))
            .collect(),
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            (0..old.len()).flat_map(|n| losses(&format!("{at}[{n}]"), &old[n], &new[n])).collect()
        }
        _ if released == today => Vec::new(),
        _ => vec![format!("{at} was {released} and is {today}")],
    }
}

#[test]
fn only_a_new_member_is_no_loss() {
    let released = json!({"list": [{"a": 1}], "absent": null});
    let losses = |today| losses("", &released, &today);

    assert!(losses(json!({"list": [{"a": 1, "b": 2}], "c": 3})).is_empty());
    assert_eq!(losses(json!({"list": [{"a": 2}]})), [".list[0].a was 1 and is 2"]);
    assert_eq!(losses(json!({"list": [{}]})), [".list[0].a was 1 and is null"]);
    assert_eq!(losses(json!({"list": []})), [r#".list was [{"a":1}] and is []"#]);
    assert_eq!(losses(json!({"list": [{"a": 1}], "absent": 0})), [".absent was null and is 0"]);
}

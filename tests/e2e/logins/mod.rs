//! Each form of login is given to kubectl or crane, and then to Pintle.

mod certificates;
mod docker_configs;
mod kubeconfigs;
mod proxies;
mod pull_secrets;
mod registries;
mod renewal;
mod self_signed;
mod server;

use pintle_tests::Output;

/// What both programs must make of a form.
#[derive(Clone, Copy)]
enum Verdict<'a> {
    Accepted,
    /// With what Pintle's message holds.
    Refused(&'a [&'a str]),
    /// The other program refuses it only for how the file was saved.
    Forgiven,
}

/// Collects the forms that go wrong, so that one run shows them all.
#[derive(Default)]
struct Faults(Vec<String>);

impl Faults {
    fn compare(&mut self, form: &str, verdict: Verdict, theirs: &Output, ours: &Output) {
        if theirs.status.success() != matches!(verdict, Verdict::Accepted) {
            self.0.push(format!("{form}: the reference differs from the table: {}", theirs.stderr));
        }
        let fits = match verdict {
            Verdict::Refused(phrases) => {
                ours.status.code() == Some(1) && phrases.iter().all(|phrase| ours.stderr.contains(phrase))
            }
            _ => ours.status.success(),
        };
        if !fits || ours.stderr.contains("s3cret") {
            self.0.push(format!("{form}: {}: {}", ours.status, ours.stderr));
        }
    }

    #[track_caller]
    fn assert_none(self) {
        assert!(self.0.is_empty(), "{}", self.0.join("\n"));
    }
}

/// As an editor on Windows might save it.
fn as_saved(text: &str) -> String {
    format!("\u{feff}# a comment\r\n{} \r\n", text.replace('\n', " \r\n"))
}

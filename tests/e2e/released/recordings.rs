//! The passes that a release recorded.

use pintle_tests::{Finish, pintle};

use super::release::Release;

/// With no build named, the recorded one comes from the release's cache.
#[test]
fn a_good_pass_and_a_failed_one_replay_as_they_went() {
    for release in Release::all() {
        let cache = release.cache();
        for (name, phrase) in [("calls", "http.send"), ("abort", "gave up")] {
            let mut replay = pintle();
            replay.arg("replay").arg(release.path(format!("stored/{name}.pass.json")));

            let shown = replay.arg("--cache-dir").arg(cache.path()).finish().success();

            assert!(shown.contains(phrase) && shown.contains("the same revision"), "{shown}");
        }
    }
}

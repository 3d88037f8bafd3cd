//! The compiler's limit on processor time.

use std::process::Command;

use pintle_tests::{Finish, fixture, pintle, temp_dir};

use super::COMPILATION;

#[test]
fn a_compilation_past_its_processor_time_is_named_for_that() {
    let (cache, mut shell) = (temp_dir(), Command::new("sh"));
    // The compiler keeps a limit that is lower than its own.
    shell.args(["-c", r#"ulimit -S -t 8 && exec "$0" "$@""#]).arg(pintle().get_program());
    shell.arg("inspect").arg(fixture("orchard")).arg("--cache-dir").arg(cache.path());

    shell.finish_with("", COMPILATION).failure(&["more processor time than its limit"]);
}

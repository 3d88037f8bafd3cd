//! One suite for every way of running the operator.
//!
//! Each part asserts what should happen, and returns what it saw for comparison with the process. A part that fails
//! does not stop the others. `ORCHARD_PARTS=client,handlers` runs only those.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

use pintle_tests::{Cluster, json};

use super::site::Site;
use super::{Observed, chores, client, handlers, outside, trees, webhooks};

type Part = fn(&Site) -> Observed;

/// `handlers` is first, since the Secrets of `client` wake one of its controllers.
const PARTS: [(&str, Part); 9] = [
    ("handlers", handlers::each_change_wakes_the_right_keys),
    ("trees", trees::a_tree_is_planted_repaired_and_felled),
    ("webhooks", webhooks::trees_are_defaulted_validated_and_converted),
    ("results", chores::each_result_requeues_as_it_should),
    ("metrics", chores::metrics_add_up_over_passes),
    ("logs", chores::log_lines_keep_their_level_and_fields),
    ("client", client::each_call_gives_what_the_table_says),
    ("http", outside::http_follows_the_clients_tls_settings),
    ("process", outside::what_needs_a_process_fails_by_name_in_a_plugin),
];

/// For each part, what it saw, or nothing if it failed.
type Run = BTreeMap<&'static str, Option<Observed>>;

static NATIVE: LazyLock<Run> = LazyLock::new(|| run(&Site::native(&Cluster::start())));

fn run(site: &Site) -> Run {
    let chosen = std::env::var("ORCHARD_PARTS").ok();
    let is_chosen = |name| chosen.as_ref().is_none_or(|names| names.split(',').any(|own| own == name));
    let run_part = |(name, part): (&'static str, Part)| {
        let log = site.log().since_now();
        let seen = catch_unwind(AssertUnwindSafe(|| part(site))).ok();
        if seen.is_none() {
            eprintln!("---- the part {name:?} failed; the end of its log ----\n{}", log.tail(40));
        }
        (name, seen)
    };
    let run: Run = PARTS.into_iter().filter(|(name, _)| is_chosen(*name)).map(run_part).collect();
    assert!(!run.is_empty(), "ORCHARD_PARTS names no part");
    run
}

fn assert_same_as_native(reuse_instances: bool) {
    let plugin = run(&Site::plugin(&Cluster::start(), reuse_instances, &[]));
    let mut problems = Vec::new();
    for (part, seen) in &plugin {
        let (Some(native), Some(seen)) = (&NATIVE[part], seen) else {
            problems
                .push(format!("{part} failed as a {}", if seen.is_none() { "plugin" } else { "process" }));
            continue;
        };
        for name in native.keys().chain(seen.keys()).collect::<BTreeSet<_>>() {
            let (native, seen) = (json!(native.get(name)), json!(seen.get(name)));
            if native != seen {
                problems.push(format!("{part}: {name}\n  process: {native}\n  plugin:  {seen}"));
            }
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

#[test]
fn it_passes_as_a_native_process() {
    let failed: Vec<_> = NATIVE.iter().filter(|(_, seen)| seen.is_none()).map(|(part, _)| part).collect();
    assert!(failed.is_empty(), "these parts failed: {failed:?}");
}

#[test]
fn it_does_the_same_as_a_plugin_with_fresh_instances() {
    assert_same_as_native(false);
}

#[test]
fn it_does_the_same_as_a_plugin_with_reused_instances() {
    assert_same_as_native(true);
}

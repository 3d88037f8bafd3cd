//! `--shards` and `spec.sharding`.

mod changes;
mod faults;
mod moves;
mod reports;
mod rollouts;

use std::collections::BTreeSet;

use pintle_tests::installation::{Installation, shard};
use pintle_tests::{Api, Host, HostBuilder, Value, eventually, json};

use crate::operating::metrics::Scrape;
use crate::operating::stage::{ENDLESS_LEASE, Stage};
use crate::operator::passes_over;

/// With a Lease that never expires, so that every move is a release.
fn replica(host: HostBuilder, shards: u32) -> HostBuilder {
    host.arg("--leader-elect").arg("--lease-duration").arg(ENDLESS_LEASE).arg(format!("--shards={shards}"))
}

fn start_leader(replica: &HostBuilder) -> Host {
    let leader = replica.start();
    leader.log.wait_message("leading");
    leader
}

fn sharded_stage() -> Stage {
    let stage = Stage::new();
    stage.edit("errands", json!({"sharding": "key"}));
    stage
}

fn owned(replica: &Host) -> BTreeSet<u32> {
    Scrape::of(replica)
        .series("pintle_shard_owned")
        .iter()
        .map(|labels| labels["shard"].parse().unwrap())
        .collect()
}

/// Waits until these replicas have even shares of the shards, and the Plugin's status says so.
#[track_caller]
fn wait_balanced(pintle: &Installation, plugin: &str, replicas: &[&Host], shards: u32) -> Value {
    let shares = eventually("the shards are spread evenly", || {
        let mut shares: Vec<_> = replicas.iter().map(|replica| owned(replica).len() as u64).collect();
        shares.sort();
        (shares.iter().sum::<u64>() == u64::from(shards) && shares[shares.len() - 1] - shares[0] <= 1)
            .then_some(shares)
    });
    pintle.wait_for(plugin, |plugin| {
        let listed = plugin["status"]["sharding"]["replicas"].as_array().into_iter().flatten();
        let mut listed: Vec<_> = listed.filter_map(|replica| replica["shards"].as_u64()).collect();
        listed.sort();
        listed == shares
    })
}

/// Names that start with `prefix`, and whose keys are in these of `count` shards.
fn names_in<'a>(
    lab: &'a Api,
    prefix: &'a str,
    shards: BTreeSet<u32>,
    count: u32,
) -> impl Iterator<Item = String> + 'a {
    assert!(!shards.is_empty());
    let names = (0..).map(move |number| format!("{prefix}{number}"));
    names.filter(move |name| shards.contains(&shard(&lab.key(name), count)))
}

fn name_on(replica: &Host, lab: &Api, prefix: &str, count: u32) -> String {
    names_in(lab, prefix, owned(replica), count).next().unwrap()
}

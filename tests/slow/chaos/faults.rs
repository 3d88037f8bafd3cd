//! The faults. Each ends before `inject` returns. A sleep here is the length of a fault, never a wait for its effect.

use std::time::Duration;

use pintle_tests::{Reply, Request};
use rustix::process::Signal;

use super::{
    lab::{CONCURRENCY, Lab},
    replicas::Profile,
    workload::is_on_workload,
};

const OUTAGE: Duration = Duration::from_secs(15);
const STALL: Duration = Duration::from_secs(4);

#[derive(Debug, Clone, Copy)]
pub enum Fault {
    /// The API server is killed, and stays away for less than the Lease lasts.
    Outage,
    /// The same, until the leader has given up.
    OutageBeyondLease,
    ServerRestart,
    /// The leader is frozen for less than the Lease lasts.
    Stall,
    /// The same, until the standby has taken over.
    FreezeLeader,
    KillLeader,
    KillStandby,
    /// The leader cannot renew, while its other writes would still get through.
    CutOffFromLease,
    /// Each replica in turn gets SIGTERM, and is replaced by one of this profile.
    RollingUpdate(Profile),
    /// The server carries out writes, and the host gets a 504 or nothing.
    LostReplies,
    /// etcd drops the changes that the watches have yet to deliver.
    Compaction,
}

impl Fault {
    pub fn inject(self, lab: &mut Lab) {
        // A hasty leader can lose its Lease to a busy machine at any time.
        lab.wait_for_replicas();
        match self {
            Fault::Outage => outage(lab, |lab| lab.work_for(OUTAGE)),
            Fault::OutageBeyondLease => outage(lab, |lab| lab.wait_for_exit(lab.replicas.leader())),
            Fault::ServerRestart => lab.cluster.restart_api_server(),
            Fault::Stall => {
                let leader = lab.replicas.leader();
                leader.freeze();
                lab.work_for(STALL);
                leader.signal(Signal::CONT);
            }
            Fault::FreezeLeader => freeze_leader(lab),
            Fault::KillLeader => lab.replicas.kill(lab.replicas.leader().id()),
            Fault::KillStandby => lab.replicas.kill(lab.replicas.standby().id()),
            Fault::CutOffFromLease => {
                let leader = lab.replicas.leader();
                let _cut =
                    lab.proxy.on(leader.sends(|request| request.resource() == "leases")).drop_request();
                lab.wait_for_exit(leader);
            }
            Fault::RollingUpdate(profile) => {
                lab.replicas.profile = profile;
                for old in [lab.replicas.standby().id(), lab.replicas.leader().id()] {
                    lab.replicas.stop(old);
                    lab.wait_for_replicas();
                }
            }
            Fault::LostReplies => lose_replies(lab),
            Fault::Compaction => compact(lab),
        }
    }
}

fn outage(lab: &mut Lab, meanwhile: impl FnOnce(&Lab)) {
    lab.cluster.stop_api_server();
    meanwhile(lab);
    lab.cluster.start_api_server();
}

/// A write that had passed the fence may leave after the thaw, one for each pass, as "What fencing does not cover"
/// in docs/operating.md says. These are counted and dropped, so that the oracle need not excuse what they would do.
fn freeze_leader(lab: &mut Lab) {
    let (leader, standby) = (lab.replicas.leader(), lab.replicas.standby());
    leader.freeze();
    lab.wait("the standby takes over", || standby.leads());
    let is_late = leader.sends(|request| request.is_write() && is_on_workload(request));
    let late = lab.proxy.on(is_late).drop_request();
    leader.signal(Signal::CONT);
    lab.wait_for_exit(leader);
    assert!(late.hits().len() <= CONCURRENCY, "a thawed leader went on writing: {:#?}", late.hits());
    // The proxy may not have read all that the replica sent.
    lab.lasting_rules.push(late);
}

fn lose_replies(lab: &mut Lab) {
    let on = |verb, resource| lab.proxy.on(move |request| request.is(verb, resource));
    let losses =
        [("create", "configmaps"), ("delete", "configmaps"), ("patch", "orders"), ("patch", "orders/status")];
    let rules = losses.map(|(verb, resource)| {
        [
            on(verb, resource).times(2).drop_reply(),
            on(verb, resource).times(2).replace_reply(Reply::error(504)),
        ]
    });
    lab.wait("the replies are lost", || rules.iter().flatten().all(|rule| rule.hits().len() == 2));
}

fn compact(lab: &mut Lab) {
    let is_held = |request: &Request| request.is_watch() && is_on_workload(request);
    let held = lab.proxy.on(is_held).hold_events();
    lab.work_for(STALL);
    // The oracle needs that history too.
    let revision = lab.catch_up();
    lab.etcd.compact(revision);
    lab.proxy.forget_requests();
    lab.proxy.cut_watches(is_held);
    held.release();
    lab.wait("the ConfigMaps are listed again", || {
        lab.proxy.count(|request| request.is("list", "configmaps")) > 0
    });
}

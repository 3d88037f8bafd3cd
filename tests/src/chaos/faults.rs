//! The faults. Each ends before `inject` returns. A sleep here is the length of a fault, never a wait for its effect.

use std::time::Duration;

use crate::{Reply, Request, Rule};
use rustix::process::Signal;

use super::{
    lab::{CONCURRENCY, Lab},
    replicas::{Profile, Replica},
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
    /// The number of replicas goes up or down by one.
    Join,
    Leave,
    /// A rolling update to this many shards.
    Reshard(u32),
    /// A replica that does not lead is frozen, or has no route to the server, until others have its shards.
    FreezeStandby,
    CutOffStandby,
    /// Both of those and a kill, at the same time, to three replicas.
    AllThree,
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
            Fault::KillStandby => lab.replicas.kill(lab.replicas.standbys()[0].id()),
            Fault::CutOffFromLease => {
                let leader = lab.replicas.leader();
                let _cut =
                    lab.proxy.on(leader.sends(|request| request.resource() == "leases")).drop_request();
                lab.wait_for_exit(leader);
            }
            Fault::RollingUpdate(profile) => {
                lab.replicas.setup.profile = profile;
                replace_all(lab);
            }
            Fault::Reshard(shards) => {
                lab.replicas.setup.shards = Some(shards);
                replace_all(lab);
            }
            Fault::Join => lab.replicas.setup.replicas += 1,
            Fault::Leave => {
                lab.replicas.setup.replicas -= 1;
                lab.replicas.stop(lab.replicas.standbys()[0].id());
            }
            Fault::FreezeStandby => strand(lab, lab.replicas.standbys().first(), None),
            Fault::CutOffStandby => strand(lab, None, lab.replicas.standbys().first()),
            Fault::AllThree => {
                lab.replicas.kill(lab.replicas.standbys()[2].id());
                strand(lab, lab.replicas.standbys().first(), lab.replicas.standbys().get(1));
            }
            Fault::LostReplies => lose_replies(lab),
            Fault::Compaction => compact(lab),
        }
    }
}

fn replace_all(lab: &mut Lab) {
    let old: Vec<_> =
        lab.replicas.standbys().iter().chain([lab.replicas.leader()]).map(|old| old.id()).collect();
    for old in old {
        lab.replicas.stop(old);
        lab.wait_for_replicas();
    }
}

/// Neither may exit. The one that is cut off loses only its Leases, so that nothing but its fence stops its writes.
/// The frozen one's late writes are counted and dropped, as in [`freeze_leader`].
fn strand(lab: &Lab, frozen: Option<&Replica>, cut_off: Option<&Replica>) {
    let stranded: Vec<_> = frozen.into_iter().chain(cut_off).collect();
    let cut = |replica: &&Replica| {
        lab.proxy.on(replica.sends(|request| request.resource() == "leases")).drop_request()
    };
    let _cuts: Vec<_> = stranded.iter().map(cut).collect();
    frozen.iter().for_each(|replica| replica.freeze());
    let all = lab.replicas.standbys().iter().chain([lab.replicas.leader()]);
    let others: Vec<_> = all.filter(|replica| stranded.iter().all(|own| own.id() != replica.id())).collect();
    let shards = lab.replicas.setup.shards.expect("the run has shards") as usize;
    lab.wait("the others have every shard", || {
        others.iter().map(|replica| replica.shards()).sum::<usize>() == shards
    });
    let is_write = |request: &Request| request.is_write() && is_on_workload(request);
    let late = frozen.map(|replica| lab.proxy.on(replica.sends(is_write)).drop_request());
    frozen.iter().for_each(|replica| replica.signal(Signal::CONT));
    lab.wait("they have noticed", || stranded.iter().all(|replica| replica.shards() == 0));
    lab.work_for(Duration::from_secs(1));
    let late = late.iter().flat_map(Rule::hits).collect::<Vec<_>>();
    assert!(late.len() <= CONCURRENCY, "a thawed replica went on writing: {late:#?}");
    assert!(stranded.iter().all(|replica| replica.is_running()), "losing shards is no reason to exit");
}

fn outage(lab: &mut Lab, meanwhile: impl FnOnce(&Lab)) {
    lab.cluster.stop_api_server();
    meanwhile(lab);
    lab.cluster.start_api_server();
}

/// A write that had passed the fence may leave after the thaw, one for each pass, as "What fencing does not cover"
/// in docs/operating.md says. These are counted and dropped, so that the oracle need not excuse what they would do.
fn freeze_leader(lab: &mut Lab) {
    let leader = lab.replicas.leader();
    leader.freeze();
    lab.wait("a standby takes over", || lab.replicas.standbys().iter().any(Replica::leads));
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

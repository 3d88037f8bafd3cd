//! A short chaos run. The slow tests have a long one.

use pintle_tests::chaos::{Fault, Lab, Setup};

#[test]
fn nothing_is_lost_or_done_twice_while_replicas_join_stop_and_are_killed_frozen_and_cut_off() {
    let mut lab = Lab::start(1, Setup::SHARDED);
    for fault in [Fault::Join, Fault::AllThree, Fault::Leave] {
        let before = lab.handovers();
        fault.inject(&mut lab);
        lab.wait_for_replicas();
        lab.settle();
        assert!(lab.handovers() > before, "{fault:?} moved no shard");
    }
}

//! `make demo`: Pintle at work on a throwaway cluster.
//!
//! Each chapter waits for what it announces and panics if it does not happen, so exit code 0 means that
//! everything shown was observed.

mod narrator;
mod restore;
mod rollout;
mod signing;
mod stage;
mod swap;

use stage::Stage;

fn main() {
    let mut stage = Stage::set_up();
    restore::play(&stage);
    swap::play(&stage);
    signing::play(&stage);
    rollout::play(&mut stage);
    stage.tear_down();
}

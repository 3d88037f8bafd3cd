//! Previews, approvals, canaries and rollbacks.

mod canary;
mod diff;
mod dry_runs;
mod interruptions;
pub(crate) mod lab;
mod openstack;
mod preview;
mod promotion;
mod shadow;
mod shipped;
mod shortcuts;
mod status;

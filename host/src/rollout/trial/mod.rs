//! What a new revision goes through before it takes over: a preview, approval, and canary steps.

mod canary;
mod follower;
mod preview;
pub mod steps;

pub use canary::{Canary, Others};
pub use follower::Follower;
pub use preview::Preview;

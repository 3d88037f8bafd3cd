//! What a new revision goes through before it takes over: a preview, approval, and canary steps.

mod canary;
mod preview;
pub mod steps;

pub use canary::Canary;
pub use preview::Preview;

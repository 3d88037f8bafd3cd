//! Recording a pass, and replaying it.

pub mod replay;
pub mod tape;

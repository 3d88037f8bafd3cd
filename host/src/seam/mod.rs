//! What answers a plugin's calls: the real capabilities, a preview, a recording, or nothing.

mod inert;
mod live;
mod preview;
mod record;

pub use inert::Inert;
pub use live::Live;
pub use preview::{Preview, PreviewResult, PreviewRun, effects};
pub use record::{
    replay,
    tape::{Exchange, Tape},
};

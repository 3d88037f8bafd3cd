use super::{Archive, Pass};

/// Who hears of each pass, beside the log and the metrics.
#[derive(Default)]
pub struct PassHooks {
    pub archive: Option<Archive>,
    pub listener: Option<fn(&Pass)>,
}

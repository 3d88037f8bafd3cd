use crate::model::status::{Reason, Verdict};

/// How far something has got that takes several rounds. An error means that it failed, not that it is under way.
pub type Outcome<T = ()> = Result<Progress<T>, Verdict>;

#[derive(Debug, PartialEq)]
pub enum Progress<T = ()> {
    Ready(T),
    /// With what status says meanwhile.
    Pending(Verdict),
}

impl<T> Progress<T> {
    pub fn ready(self) -> Option<T> {
        if let Self::Ready(value) = self { Some(value) } else { None }
    }
}

pub fn loading<T>(what: impl std::fmt::Display) -> Outcome<T> {
    Ok(Progress::Pending(Reason::Loading.because(what)))
}

/// Pending on the host's own work, as opposed to an approval or a canary.
pub fn is_loading<T>(outcome: &Outcome<T>) -> bool {
    matches!(outcome, Ok(Progress::Pending(verdict)) if verdict.reason == Reason::Loading)
}

/// The value of a finished [`Outcome`]. Any other is returned from the calling function.
macro_rules! ready {
    ($outcome:expr) => {
        match $outcome? {
            Progress::Ready(value) => value,
            Progress::Pending(verdict) => return Ok(Progress::Pending(verdict)),
        }
    };
}
pub(super) use ready;

use std::time::Duration;

use serde::Deserialize;

use crate::util::{text::shorten, units::Span};

/// How a pass ended.
#[derive(Debug, Clone, PartialEq, serde::Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Done,
    RequeueAfter(Duration),
    /// With backoff, though nothing failed.
    Requeue,
    Failed(String),
    Terminal(String),
    /// The plugin trapped, panicked or ran into a limit.
    Crashed(String),
}

impl Outcome {
    pub fn error(&self) -> Option<&str> {
        match self {
            Self::Done | Self::RequeueAfter(_) | Self::Requeue => None,
            Self::Failed(error) | Self::Terminal(error) | Self::Crashed(error) => Some(error),
        }
    }

    pub fn map_error(self, change: impl FnOnce(&str) -> String) -> Self {
        match self {
            Self::Failed(error) => Self::Failed(change(&error)),
            Self::Terminal(error) => Self::Terminal(change(&error)),
            Self::Crashed(error) => Self::Crashed(change(&error)),
            Self::Done | Self::RequeueAfter(_) | Self::Requeue => self,
        }
    }

    /// Whether a replay that ended so ended as its recording did. A trap is told by its cause alone: the function that
    /// is named depends on the build, and which of its two stacks overflows first on the compiler.
    pub fn repeats(&self, recorded: &Self) -> bool {
        match (self.trap(), recorded.trap()) {
            (Some(own), Some(recorded)) => {
                own.contains(recorded)
                    || [own, recorded].iter().all(|cause| cause.starts_with("stack overflow"))
            }
            _ => self == recorded,
        }
    }

    fn trap(&self) -> Option<&str> {
        let Self::Crashed(error) = self else { return None };
        Some(error.strip_prefix("the plugin trapped")?.rsplit_once(": ")?.1)
    }

    pub(super) fn parse(json: &[u8]) -> Self {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase", deny_unknown_fields)]
        struct Result {
            requeue_after_ms: Option<u64>,
            requeue: bool,
            error: Option<String>,
            terminal: bool,
        }
        match serde_json::from_slice(json) {
            Ok(Result { error: Some(error), terminal: true, .. }) => Self::Terminal(shorten(&error, 4000)),
            Ok(Result { error: Some(error), .. }) => Self::Failed(shorten(&error, 4000)),
            Ok(Result { requeue_after_ms: Some(ms), .. }) => {
                Self::RequeueAfter(Duration::from_millis(ms).min(Span::LONGEST))
            }
            Ok(Result { requeue: true, .. }) => Self::Requeue,
            Ok(_) => Self::Done,
            Err(error) => Self::Crashed(shorten(&format!("the plugin's result is invalid: {error}"), 1000)),
        }
    }
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Done => f.write_str("done"),
            Self::RequeueAfter(delay) => write!(f, "again in {}", Span(*delay)),
            Self::Requeue => f.write_str("again with backoff"),
            Self::Failed(error) | Self::Crashed(error) => write!(f, "failed: {error}"),
            Self::Terminal(error) => write!(f, "failed for good: {error}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Outcome::Crashed;

    #[test]
    fn a_trap_repeats_one_that_the_first_release_recorded() {
        let recorded =
            Crashed("the plugin trapped in _ZN4site4walk17h0123456789abcdefE: call stack exhausted".into());
        let replayed = |cause: &str| Crashed(format!("the plugin trapped in site::walk: {cause}"));
        assert!(replayed("stack overflow (call stack exhausted)").repeats(&recorded));
        let [calls, data] = ["call stack exhausted", "out of bounds memory access"]
            .map(|stack| replayed(&format!("stack overflow ({stack})")));
        assert!(calls.repeats(&data));
        assert!(!replayed("integer divide by zero").repeats(&recorded));
    }
}

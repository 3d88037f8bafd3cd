//! How a new revision takes over: a Plugin's `spec.rollout` and `status.candidate`.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::{Position, Url};
use wildmatch::WildMatch;

use super::{
    FieldError, Key,
    revision::RevisionStatus,
    schema::{is_default, validation},
};
use crate::util::units::Span;

/// Holds the revision that may go ahead after its preview.
pub const APPROVED: &str = "pintle.dev/approved";
/// Holds `REVISION:STEP`, which ends the wait of the steps up to that one, or `REVISION` for all steps.
pub const PROMOTED: &str = "pintle.dev/promoted";
/// Holds the revision that is to be rolled back.
pub const ABORTED: &str = "pintle.dev/aborted";

/// Whether the value of [`PROMOTED`] covers this step, counted from 1.
pub fn promotes(annotation: &str, revision: &str, step: usize) -> bool {
    match annotation.split_once(':') {
        Some((named, last)) => named == revision && last.trim().parse().is_ok_and(|last: usize| step <= last),
        None => annotation == revision,
    }
}

/// How a new revision takes over. Omitted: at once. Going back to the previous revision is always at once.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Rollout {
    /// Dry-run it on every object, then wait until the annotation pintle.dev/approved holds its revision.
    #[serde(default, skip_serializing_if = "is_default")]
    pub preview: bool,
    /// HTTP requests that a preview or a shadow may really send, such as "GET *" or "POST */v3/auth/tokens". The pattern
    /// is matched against the URL without its query.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>", inner(pattern(r"^(\*|[A-Z]+) [!-~]+$")))]
    pub preview_http: Vec<HttpPattern>,
    /// Growing shares of the objects to try it on. After the last step it takes them all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100), extend("x-kubernetes-validations" = [
        {"rule": "self.map(step, step.percent).isSorted()", "message": "percents must not shrink"}
    ]))]
    pub steps: Vec<Step>,
    /// Roll back when it fails on more than this share of its objects. Default 5.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 100))]
    pub max_failure_percent: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = validation("has(self.hold) != (has(self.waitForPromotion) && self.waitForPromotion)", HOLD_OR_WAIT)))]
pub struct Step {
    /// The share of objects, chosen by a hash of namespace and name.
    #[schemars(range(min = 1, max = 100))]
    pub percent: u32,
    /// The least time to stay at this step. It also lasts until each of its objects has had a pass.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hold: Option<Span>,
    /// Instead of a hold: stay until `pintle promote`, or the annotation pintle.dev/promoted, ends the step.
    #[serde(default, skip_serializing_if = "is_default")]
    pub wait_for_promotion: bool,
}

const HOLD_OR_WAIT: &str = "a step needs either hold or waitForPromotion: true";

impl Rollout {
    pub fn max_failure_percent(&self) -> u32 {
        self.max_failure_percent.unwrap_or(5)
    }

    pub fn validate(&self) -> Result<(), FieldError> {
        let percents = || self.steps.iter().map(|step| step.percent);
        if !percents().all(|percent| (1..=100).contains(&percent)) || !percents().is_sorted() {
            return Err(FieldError::new(
                "spec.rollout.steps",
                "percents must be from 1 to 100, and must not shrink",
            ));
        }
        if self.steps.iter().any(|step| step.hold.is_some() == step.wait_for_promotion) {
            return Err(FieldError::new("spec.rollout.steps", HOLD_OR_WAIT));
        }
        if self.max_failure_percent() > 100 {
            return Err(FieldError::new("spec.rollout.maxFailurePercent", "must be at most 100"));
        }
        Ok(())
    }
}

/// Whether a canary of this share gets the key. A larger share keeps all that a smaller one had.
pub fn in_share(key: &Key, percent: u32) -> bool {
    // Fixed for ever, so that a rollout goes on with the same objects on another host or release.
    let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, key.to_string().as_bytes());
    digest.as_ref().first_chunk().is_some_and(|first| u32::from_be_bytes(*first) % 100 < percent)
}

/// A method, or `*`, and a pattern for URLs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct HttpPattern {
    method: String,
    url: String,
}

impl HttpPattern {
    pub fn allows(&self, method: &str, url: &Url) -> bool {
        (self.method == "*" || self.method == method)
            && WildMatch::new(&self.url).matches(&without_secrets(url))
    }
}

/// A URL without its credentials and query.
pub fn without_secrets(url: &Url) -> String {
    format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath])
}

#[derive(Debug, thiserror::Error)]
#[error(r#"{0:?} is not a method and a URL pattern, such as "GET *""#)]
pub struct InvalidPattern(String);

impl FromStr for HttpPattern {
    type Err = InvalidPattern;

    fn from_str(text: &str) -> Result<Self, InvalidPattern> {
        match text.split_whitespace().collect::<Vec<_>>()[..] {
            [method, url] if method == "*" || method.bytes().all(|byte| byte.is_ascii_uppercase()) => {
                Ok(Self { method: method.into(), url: url.into() })
            }
            _ => Err(InvalidPattern(text.into())),
        }
    }
}

impl TryFrom<String> for HttpPattern {
    type Error = InvalidPattern;

    fn try_from(text: String) -> Result<Self, InvalidPattern> {
        text.parse()
    }
}

impl From<HttpPattern> for String {
    fn from(pattern: HttpPattern) -> Self {
        format!("{} {}", pattern.method, pattern.url)
    }
}

/// A revision that is being previewed or tried, or that was rolled back.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Candidate {
    #[serde(flatten)]
    pub record: RevisionStatus,
    /// What its preview found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preview: Option<PreviewSummary>,
    /// The step that it is at, from 1. Omitted before the first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub step: u32,
    /// That step's share of the objects.
    #[serde(default, skip_serializing_if = "is_default")]
    pub percent: u32,
    /// When that step began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub step_started_at: Option<jiff::Timestamp>,
    /// How many of its objects were failing before it got them, and so do not count against it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failed_before: u32,
    /// What it has done since its first step.
    #[serde(default)]
    pub figures: Figures,
    /// What the active revision has done in the same time.
    #[serde(default)]
    pub active_figures: Figures,
    /// Present if it was rolled back. It is tried again when the spec changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rolled_back: Option<RolledBack>,
}

impl Candidate {
    pub fn new(record: RevisionStatus) -> Self {
        let figures = Figures::default();
        Self {
            record,
            preview: None,
            step: 0,
            percent: 0,
            step_started_at: None,
            failed_before: 0,
            figures,
            active_figures: figures,
            rolled_back: None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RolledBack {
    /// The generation of the spec that was rolled back.
    pub generation: i64,
    /// Why.
    pub message: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Figures {
    /// Passes run.
    pub passes: i64,
    /// Passes that failed.
    pub failures: i64,
    /// Writes to clusters.
    pub writes: i64,
}

impl Figures {
    /// These figures, and what was done between two readings of a counter.
    pub fn plus(self, from: Self, to: Self) -> Self {
        Self {
            passes: self.passes + to.passes - from.passes,
            failures: self.failures + to.failures - from.failures,
            writes: self.writes + to.writes - from.writes,
        }
    }
}

/// Counts and field paths, never values. `pintle diff` shows those.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PreviewSummary {
    /// Passes run, one for each key.
    pub passes: u32,
    /// Objects that it would create.
    pub creates: u32,
    /// Objects that it would change.
    pub changes: u32,
    /// Objects that it would delete.
    pub deletes: u32,
    /// Passes that failed.
    pub errors: u32,
    /// Passes cut short by an HTTP request that a preview may not send. What they would go on to do is unknown.
    pub incomplete: u32,
    /// The commonest effects.
    pub effects: Vec<EffectCount>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EffectCount {
    /// create, change or delete.
    pub action: String,
    /// The kind of the objects.
    pub kind: String,
    /// The field, for a change.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub path: String,
    /// How many objects.
    pub count: u32,
}

impl fmt::Display for PreviewSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { passes, creates, changes, deletes, errors, incomplete, .. } = self;
        write!(
            f,
            "{passes} passes: {creates} to create, {changes} to change, {deletes} to delete, {errors} failed, {incomplete} incomplete"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_are_even_nested_and_fixed() {
        let keys: Vec<_> = (0..10_000).map(|number| Key::new("lab", &format!("w{number}"))).collect();
        let count = |percent| keys.iter().filter(|key| in_share(key, percent)).count();
        assert!((900..1100).contains(&count(10)) && count(0) == 0 && count(100) == keys.len());
        assert!(keys.iter().all(|key| !in_share(key, 10) || in_share(key, 50)));
        // The SHA-256 of "abc" starts with ba7816bf, which is 19 more than a multiple of 100.
        assert!(in_share(&Key::new("", "abc"), 20) && !in_share(&Key::new("", "abc"), 19));
    }

    #[test]
    fn a_query_cannot_make_a_url_fit_a_pattern() {
        let allows = |method, url: &str| {
            "POST */v3/auth/tokens".parse::<HttpPattern>().unwrap().allows(method, &url.parse().unwrap())
        };
        assert!(allows("POST", "https://cloud.example:5000/v3/auth/tokens?nocatalog"));
        assert!(!allows("DELETE", "https://cloud.example/v3/auth/tokens"));
        assert!(!allows("POST", "https://cloud.example/servers?x=/v3/auth/tokens"));
        assert!(!allows("POST", "https://cloud.example/servers#/v3/auth/tokens"));
    }
}

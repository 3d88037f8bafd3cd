//! One request, on its way to the revision that answers it.

use std::{
    fmt::Display,
    time::{Duration, Instant},
};

use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::watch;

use crate::{
    controller::Question,
    model::{Key, stats::ReviewResult, webhook::ReviewType},
    rollout::webhooks::{Served, Serving},
    util::text::shorten,
};

/// For a revision that is about to be there. A request that is to be ignored on failure should not wait long.
const AWAIT_LOADING: Duration = Duration::from_secs(5);

/// With the whole review to send.
pub type Reviewed = Result<(ReviewResult, String), Failure>;

/// The API server goes on by the webhook's failure policy.
pub struct Failure {
    pub status: StatusCode,
    pub message: String,
}

impl Failure {
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        Self { status, message: shorten(&message.to_string(), 2000) }
    }

    pub fn malformed(why: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, format!("the review is malformed: {why}"))
    }

    /// The API server shows the message of no other status.
    pub fn of_plugin(why: impl Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, why)
    }
}

pub struct Call {
    pub r#type: ReviewType,
    pub name: String,
    pub served: watch::Receiver<Served>,
    pub deadline: Instant,
}

impl Call {
    /// What `pick` finds among the revisions, now or once they have loaded.
    pub async fn find<T>(&self, pick: impl Fn(&Served) -> Option<T>) -> Option<T> {
        let mut served = self.served.clone();
        let settled = served.wait_for(|served| !served.is_loading || pick(served).is_some());
        drop(
            tokio::time::timeout_at(self.deadline.min(Instant::now() + AWAIT_LOADING).into(), settled).await,
        );
        pick(&served.borrow())
    }

    /// Returns the `response` of the plugin's review.
    pub async fn ask(
        &self,
        serving: &Serving,
        key: Key,
        is_secret: bool,
        review: &str,
    ) -> Result<Box<RawValue>, Failure> {
        #[derive(Deserialize)]
        struct Reply {
            response: Box<RawValue>,
        }

        let question = Question {
            r#type: self.r#type,
            name: &self.name,
            key,
            is_secret,
            review,
            deadline: self.deadline,
        };
        let reply =
            serving.webhooks.ask(serving.bound.as_ref(), question).await.map_err(Failure::of_plugin)?;
        let reply = serde_json::from_str::<Reply>(&reply);
        reply
            .map(|reply| reply.response)
            .map_err(|_| Failure::of_plugin("the plugin's review is not a JSON object with a `response`"))
    }
}

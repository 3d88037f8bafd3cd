//! Slow work behind a quick poll. It lets a supervisor decide everything in one function that never waits, so
//! a narrowed grant is acted on at once, however long a fetch or a compilation is taking.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures::FutureExt;
use tokio::sync::{Notify, oneshot};
use tokio_util::task::AbortOnDropHandle;

use crate::model::{
    backoff::Backoff,
    status::{Reason, Verdict},
};

type Attempt<T> = (oneshot::Receiver<Result<T, Verdict>>, AbortOnDropHandle<()>);

pub struct Effort<K, T> {
    /// Told when an attempt ends.
    bell: Arc<Notify>,
    input: Option<K>,
    attempt: Option<Attempt<T>>,
    result: Option<Result<T, Verdict>>,
    failures: u32,
    again_at: Option<Instant>,
    refresh: Option<Duration>,
}

impl<K: PartialEq, T: Clone + Send + 'static> Effort<K, T> {
    pub fn new(bell: &Arc<Notify>) -> Self {
        Self {
            bell: bell.clone(),
            input: None,
            attempt: None,
            result: None,
            failures: 0,
            again_at: None,
            refresh: None,
        }
    }

    /// Does the work again this long after each success.
    pub fn refreshing(self, period: Duration) -> Self {
        Self { refresh: Some(period), ..self }
    }

    pub fn reset(&mut self) {
        *self = Self { refresh: self.refresh, ..Self::new(&self.bell) };
    }

    /// The latest result for `input`, or `None` during the first attempt. Failures are retried with backoff.
    pub fn poll<F>(&mut self, input: K, work: impl FnOnce() -> F) -> Option<Result<T, Verdict>>
    where
        F: Future<Output = Result<T, Verdict>> + Send + 'static,
    {
        if self.input.as_ref() != Some(&input) {
            self.reset();
            (self.input, self.again_at) = (Some(input), Some(Instant::now()));
        }
        if let Some(ended) = self.attempt.as_mut().and_then(|(result, _)| result.now_or_never()) {
            let result = ended
                .unwrap_or_else(|_| Err(Reason::Degraded.because("an internal task failed; see the log")));
            self.failures = if result.is_ok() { 0 } else { self.failures + 1 };
            let wait = result
                .as_ref()
                .err()
                .map(|verdict| backoff(verdict.reason).after(self.failures))
                .or(self.refresh);
            (self.attempt, self.result, self.again_at) =
                (None, Some(result), wait.map(|wait| Instant::now() + wait));
        }
        if self.again_at.take_if(|due| *due <= Instant::now()).is_some() {
            let ((done, result), bell, work) = (oneshot::channel(), self.bell.clone(), work());
            let task = tokio::spawn(async move {
                drop(done.send(work.await));
                bell.notify_one();
            });
            self.attempt = Some((result, AbortOnDropHandle::new(task)));
        }
        self.result.clone()
    }
}

fn backoff(reason: Reason) -> Backoff {
    match reason {
        // Only a compiler that ran out of time or memory would do better a second time.
        Reason::InvalidPlugin => Backoff::millis(60_000, 3_600_000),
        Reason::FetchFailed | Reason::Untrusted => Backoff::millis(1000, 60_000),
        _ => Backoff::millis(500, 5000),
    }
}

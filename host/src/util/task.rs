//! Slow work behind a quick poll. It lets a supervisor decide everything in one function that never waits, so
//! a narrowed grant is acted on at once, however long a fetch or a compilation is taking.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::FutureExt;
use tokio::{
    sync::{Notify, oneshot},
    time::Instant,
};
use tokio_util::task::AbortOnDropHandle;

use super::backoff::Backoff;

/// An error after which the work is tried again.
pub trait Retried: Clone + Send + 'static {
    fn backoff(&self) -> Backoff;

    /// Stands for an attempt that panicked.
    fn crashed() -> Self;
}

type Attempt<T, E> = (oneshot::Receiver<Result<T, E>>, AbortOnDropHandle<()>);

pub struct BackgroundTask<K, T, E> {
    /// Told when an attempt ends.
    notify: Arc<Notify>,
    input: Option<K>,
    attempt: Option<Attempt<T, E>>,
    result: Option<Result<T, E>>,
    failures: u32,
    again_at: Option<Instant>,
    refresh: Option<Duration>,
}

impl<K: PartialEq, T: Clone + Send + 'static, E: Retried> BackgroundTask<K, T, E> {
    pub fn new(notify: &Arc<Notify>) -> Self {
        Self {
            notify: notify.clone(),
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
        *self = Self { refresh: self.refresh, ..Self::new(&self.notify) };
    }

    /// The latest result for `input`, or `None` during the first attempt. Failures are retried with backoff.
    pub fn poll<F>(&mut self, input: K, work: impl FnOnce() -> F) -> Option<Result<T, E>>
    where
        F: Future<Output = Result<T, E>> + Send + 'static,
    {
        if self.input.as_ref() != Some(&input) {
            self.reset();
            (self.input, self.again_at) = (Some(input), Some(Instant::now()));
        }
        if let Some(ended) = self.attempt.as_mut().and_then(|(result, _)| result.now_or_never()) {
            self.take(ended.unwrap_or_else(|_| Err(E::crashed())));
        }
        if self.again_at.take_if(|due| *due <= Instant::now()).is_some() {
            let mut work = Box::pin(
                AssertUnwindSafe(work())
                    .catch_unwind()
                    .map(|ended| ended.unwrap_or_else(|_| Err(E::crashed()))),
            );
            // A refresh that is answered from memory needs no task, and wakes no one.
            if matches!(self.result, Some(Ok(_)))
                && let Some(result) = work.as_mut().now_or_never()
            {
                self.take(result);
                return self.result.clone();
            }
            let ((done, result), notify) = (oneshot::channel(), self.notify.clone());
            let task = tokio::spawn(async move {
                drop(done.send(work.await));
                notify.notify_one();
            });
            self.attempt = Some((result, AbortOnDropHandle::new(task)));
        }
        self.result.clone()
    }

    fn take(&mut self, result: Result<T, E>) {
        self.failures = if result.is_ok() { 0 } else { self.failures + 1 };
        let wait = result.as_ref().err().map(|error| error.backoff().after(self.failures)).or(self.refresh);
        (self.attempt, self.result, self.again_at) =
            (None, Some(result), wait.map(|wait| Instant::now() + wait));
    }
}

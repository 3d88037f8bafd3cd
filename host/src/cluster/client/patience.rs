use crate::{
    model::{CallError, Code},
    util::backoff::Backoff,
};

const RETRY: Backoff = Backoff::millis(250, 5000);

/// For what the host cannot start without: waits out throttling and outages, and fails only on a refusal.
pub async fn once_available<T, F: Future<Output = Result<T, CallError>>>(
    what: &str,
    attempt: impl Fn() -> F,
) -> Result<T, CallError> {
    let mut failures = 0;
    loop {
        match attempt().await {
            Err(error) if error.code == Code::Unavailable => {
                failures += 1;
                tracing::warn!(what, %error, "waiting for the API server");
                tokio::time::sleep(RETRY.after(failures).max(error.retry_after.unwrap_or_default())).await;
            }
            result => return result,
        }
    }
}

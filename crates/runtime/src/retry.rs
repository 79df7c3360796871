use std::time::Duration;

use anyhow::Result;
use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// An attempt that lasted this long was working, so its failure starts a new outage.
const STEADY: Duration = Duration::from_secs(5);
const LOG_AGAIN_AFTER: Duration = Duration::from_secs(30);

/// The error of a call that [`within`] gave up on.
#[derive(Debug, thiserror::Error)]
#[error("{server} did not answer within {limit:?}")]
pub struct TimedOut {
    pub server: String,
    limit: Duration,
}

/// The one retry policy: runs `attempt` until it succeeds, or returns `None` on shutdown.
///
/// An attempt in progress is never cancelled, so that it can finish its batch.
pub async fn keep_trying<T, F>(
    what: &str,
    shutdown: &CancellationToken,
    mut attempt: impl FnMut() -> F,
) -> Option<T>
where
    F: Future<Output = Result<T>>,
{
    let policy = ExponentialBuilder::new()
        .with_min_delay(FIRST_PAUSE)
        .with_max_delay(LONGEST_PAUSE)
        .with_jitter()
        .without_max_times();
    let mut pauses = policy.build();
    let mut logged: Option<(String, Instant)> = None;
    while !shutdown.is_cancelled() {
        let started = Instant::now();
        // Boxed: a debug build copies a role's large future into every frame above it.
        let error = match Box::pin(attempt()).await {
            Ok(value) => return Some(value),
            Err(error) => crate::explain(&error),
        };
        if started.elapsed() > STEADY {
            pauses = policy.build();
        }
        if logged.as_ref().is_none_or(|(last, at)| *last != error || at.elapsed() > LOG_AGAIN_AFTER)
        {
            tracing::warn!(error, "{what} failed and will be tried again");
            logged = Some((error, Instant::now()));
        }
        shutdown.run_until_cancelled(sleep(pauses.next().unwrap_or(LONGEST_PAUSE))).await;
    }
    None
}

/// Gives up on a call to `server` after `limit`: a half-open link never fails by itself.
pub async fn within<T, E>(
    limit: Duration,
    server: &str,
    call: impl Future<Output = Result<T, E>>,
) -> Result<T>
where
    E: Into<anyhow::Error>,
{
    match timeout(limit, call).await {
        Ok(result) => result.map_err(Into::into),
        Err(_) => Err(TimedOut { server: server.to_owned(), limit }.into()),
    }
}

//! The latest status, which every page and scraper shares.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rowrelay_diagnosis::{Setup, Status};
use tokio::time::timeout;

use super::Console;

/// However many pages and scrapers there are, the servers are asked no more often.
const LIFETIME: Duration = Duration::from_secs(1);
/// A status asks every store, so with many sinks it is kept for longer.
const LIFETIME_PER_SINK: Duration = Duration::from_millis(15);
/// A page is answered this soon, so that it can tell a silent server from a silent Rowrelay.
const PAGE_WAITS: Duration = Duration::from_secs(1);
/// A status is out of date once the next has taken this much longer than it did itself.
const OVERDUE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Latest {
    /// The last one for which MySQL said which tables match. Its lock is the turn to ask the servers.
    setup: Arc<tokio::sync::Mutex<Option<Setup>>>,
    gathered: Mutex<Option<Gathered>>,
}

struct Gathered {
    status: Arc<Status>,
    expiry: Instant,
    took: Duration,
}

impl Console {
    /// Waits for a new status if the latest has expired.
    pub(crate) async fn status(self: &Arc<Self>) -> Result<Arc<Status>> {
        let mut known = self.latest.setup.clone().lock_owned().await;
        if let Some(status) = self.latest.valid_until(|gathered| gathered.expiry) {
            return Ok(status);
        }
        let console = self.clone();
        // It goes on when the caller gives up, so that the next one finds it done.
        tokio::spawn(async move { console.gather(&mut known).await }).await?
    }

    /// Makes do with the latest status while a new one is being gathered.
    pub(crate) async fn status_at_once(self: &Arc<Self>) -> Result<Arc<Status>> {
        timeout(PAGE_WAITS, self.status()).await.unwrap_or_else(|_| {
            let status = self.latest.valid_until(|it| it.expiry + it.took + OVERDUE);
            status.context("Rowrelay is running, and is waiting for its servers to answer.")
        })
    }

    async fn gather(&self, known: &mut Option<Setup>) -> Result<Arc<Status>> {
        let (started, fresh) = (Instant::now(), (self.subject.setup)().await?);
        let setup = match known.take().filter(|_| fresh.discovery_error.is_some()) {
            Some(earlier) => Setup { discovery_error: fresh.discovery_error, ..earlier },
            None => fresh,
        };
        let status = Arc::new(Status::gather(known.insert(setup)).await);
        let expiry = Instant::now() + LIFETIME.max(LIFETIME_PER_SINK * status.sinks.len() as u32);
        let gathered = Gathered { status: status.clone(), expiry, took: started.elapsed() };
        *self.latest.gathered.lock().unwrap_or_else(PoisonError::into_inner) = Some(gathered);
        Ok(status)
    }
}

impl Latest {
    fn valid_until(&self, end: impl Fn(&Gathered) -> Instant) -> Option<Arc<Status>> {
        let gathered = self.gathered.lock().unwrap_or_else(PoisonError::into_inner);
        gathered.as_ref().filter(|it| Instant::now() < end(it)).map(|it| it.status.clone())
    }
}

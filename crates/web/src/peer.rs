use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

/// How long a client may take to read an answer and begin its next request.
const ANSWER_LIMIT: Duration = Duration::from_secs(30);
/// A client that was heard this recently is taken to be working, and is not closed to make room.
const BRIEF_SILENCE: Duration = Duration::from_millis(250);

/// The client at the other end of one connection, and how long the server has waited for it.
pub(crate) struct Peer {
    /// This is `None` while the server works on a request.
    awaited_since: Mutex<Option<Instant>>,
    evicted: Notify,
}

/// The peers of one server.
#[derive(Default)]
pub(crate) struct Peers(Mutex<Vec<Weak<Peer>>>);

impl Peer {
    /// Records that the next move is the client's, from now.
    pub(crate) fn start_waiting(&self) {
        *self.awaited_since() = Some(Instant::now());
    }

    /// Records that the next move is the server's, so that the connection stays open.
    pub(crate) fn stop_waiting(&self) {
        *self.awaited_since() = None;
    }

    /// Ends when the connection should be closed.
    pub(crate) async fn given_up(&self) {
        loop {
            let limit = tokio::select! {
                () = self.evicted.notified() => BRIEF_SILENCE,
                () = sleep(ANSWER_LIMIT.saturating_sub(self.silence())) => ANSWER_LIMIT,
            };
            // A request may have arrived in the meantime.
            if self.silence() >= limit {
                return;
            }
        }
    }

    fn silence(&self) -> Duration {
        self.awaited_since().map_or(Duration::ZERO, |since| since.elapsed())
    }

    fn awaited_since(&self) -> MutexGuard<'_, Option<Instant>> {
        self.awaited_since.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Peers {
    pub(crate) fn add(&self) -> Arc<Peer> {
        let awaited_since = Mutex::new(Some(Instant::now()));
        let peer = Arc::new(Peer { awaited_since, evicted: Notify::new() });
        let mut peers = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if peers.len() == peers.capacity() {
            peers.retain(|peer| peer.strong_count() > 0);
        }
        peers.push(Arc::downgrade(&peer));
        peer
    }

    /// Asks the connection that has been silent longest to close.
    pub(crate) fn evict_one(&self) {
        let peers = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let awaited = peers.iter().filter_map(Weak::upgrade).filter_map(|peer| {
            let since = (*peer.awaited_since())?;
            Some((since, peer))
        });
        if let Some((_, peer)) = awaited.min_by_key(|(since, _)| *since) {
            peer.evicted.notify_one();
        }
    }
}

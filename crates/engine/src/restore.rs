//! Notices a table that was restored by itself, which leaves no trace in the outbox and perhaps none
//! in the binlog.
//!
//! Its time of creation changes, but most `ALTER`s change that too. So the store is only compared
//! with it, and nothing is withheld or reported unless rows differ.

use std::time::{Duration, Instant};

use anyhow::Result;
use rowrelay_mysql::memos::{self, Kind};

use crate::{Mirror, Sink};

const LOOK_EVERY: Duration = Duration::from_secs(10);
const SHORTEST_PAUSE_SECONDS: u64 = 5;

/// What is known of a table's last restore or change of definition.
#[derive(Clone, Copy, Default)]
pub(crate) struct Replacement {
    /// Tells one from the next.
    pub created: Option<u64>,
    looked: Option<Instant>,
    seconds_before_look: Option<u64>,
}

impl Replacement {
    /// Looks again, unless it did so a moment ago.
    pub async fn update(&mut self, mirror: &Mirror) -> Result<()> {
        if self.looked.is_some_and(|at| at.elapsed() < LOOK_EVERY) {
            return Ok(());
        }
        let (database, sink) = (mirror.database(), mirror.name().as_str());
        let created = mirror.table.created_at().await?;
        let known = memos::find(database, Kind::Created, sink).await?.map(|memo| memo.value);
        if let Some(created) = created.filter(|&created| known != Some(created)) {
            if known.is_some() {
                tracing::info!(
                    sink,
                    "the table was restored or altered, so the store will be compared with it"
                );
                memos::note(database, Kind::Replaced, sink, "").await?;
            }
            memos::set(database, Kind::Created, sink, created).await?;
        }
        let replaced = memos::find(database, Kind::Replaced, sink).await?;
        let seconds_before_look = replaced.map(|memo| memo.seconds_ago);
        *self = Replacement { created, looked: Some(Instant::now()), seconds_before_look };
        Ok(())
    }

    /// How long after the replacement the store was last compared. Zero if it has not been since.
    pub fn seconds_until_check(&self, checked_seconds_ago: u64) -> Option<u64> {
        let ago = self.seconds_before_look? + self.looked?.elapsed().as_secs();
        Some(ago.saturating_sub(checked_seconds_ago))
    }

    /// A restore may go on filling the table for long, so it is compared at growing intervals.
    pub fn pause_seconds(&self, checked_seconds_ago: u64) -> Option<u64> {
        Some(SHORTEST_PAUSE_SECONDS.max(3 * self.seconds_until_check(checked_seconds_ago)?))
    }
}

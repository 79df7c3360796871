//! Keeps the listing of the shards for as long as it is safe to read by.
//!
//! Describing a thousand shards for every change would cost too much. Whenever a shard is added,
//! altered or dropped, the binlog reader asks for a reconcile, so a listing is dropped as soon as
//! any reconcile is asked for or begun. A refresh looks at that after it has drawn its version. If
//! its listing is out of date all the same, that reconcile begins later, and overrules what it writes.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use rowrelay_mysql::{errno, error_number};
use rowrelay_state::reconciles;

use crate::Shards;
use crate::listing::Listing;

const LIFETIME: Duration = Duration::from_secs(1);
/// With very many shards, listing them for no reason may take this small a share of the time.
const SHARE: u32 = 20;

#[derive(Default)]
pub(crate) struct Cache {
    last: Mutex<Option<Cached>>,
    /// Those who need a new listing at the same moment share one.
    turn: tokio::sync::Mutex<()>,
}

struct Cached {
    listing: Arc<Listing>,
    /// It was read before the shards were. `None` makes the next read list them again.
    tally: Option<u64>,
    until: Instant,
}

impl Cache {
    /// Returns the last listing, however old it is.
    pub fn last(&self) -> Option<Arc<Listing>> {
        self.lock().as_ref().map(|cached| cached.listing.clone())
    }

    pub fn expire(&self) {
        self.lock().iter_mut().for_each(|cached| cached.tally = None);
    }

    fn lock(&self) -> MutexGuard<'_, Option<Cached>> {
        self.last.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Shards {
    pub(crate) async fn listing(&self) -> Result<Arc<Listing>> {
        let tally = match reconciles::tally(&self.database).await {
            // A preview needs none of Rowrelay's own tables.
            Err(error)
                if matches!(
                    error_number(&error),
                    Some(errno::NO_SUCH_TABLE | errno::TABLE_DENIED)
                ) =>
            {
                None
            }
            tally => Some(tally?),
        };
        let (_turn, asked) = (self.cache.turn.lock().await, Instant::now());
        if let Some(cached) = &*self.cache.lock()
            && (tally.is_some() && cached.tally == tally && asked < cached.until)
        {
            return Ok(cached.listing.clone());
        }
        let listing = Arc::new(self.list().await?);
        let until = asked + LIFETIME.max(asked.elapsed() * SHARE);
        *self.cache.lock() = Some(Cached { listing: listing.clone(), tally, until });
        Ok(listing)
    }

    /// Has the shards listed again after a failure, and says whether a change to one was its cause.
    pub(crate) fn expire_on(&self, error: &anyhow::Error) -> bool {
        use errno::{
            NO_SUCH_COLUMN, NO_SUCH_DATABASE, NO_SUCH_INDEX, NO_SUCH_TABLE, TABLE_REBUILT,
        };
        let has_changed = matches!(
            error_number(error),
            Some(NO_SUCH_COLUMN | NO_SUCH_DATABASE | NO_SUCH_INDEX | NO_SUCH_TABLE | TABLE_REBUILT)
        );
        self.cache.expire();
        has_changed
    }
}

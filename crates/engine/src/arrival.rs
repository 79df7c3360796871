//! Lets a writer wait until readers can see its write.
//!
//! It asks the store itself, so it does not matter which process applies the changes. Equal content
//! is not enough: a write that undoes a change still on its way looks as if it had arrived.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use rowrelay_change::{Key, SinkKind, Version};
use rowrelay_mysql::versions;
use tokio::sync::Mutex;

use crate::delivery::Pause;
use crate::mirror::keys_of;
use crate::{Difference, Mirror, Sink, Transport, refresh};

/// Most writes arrive within this time, and so need no barrier.
const USUAL_DELAY: Duration = Duration::from_millis(50);

/// How to tell that no earlier change to a write's rows is still to come.
#[derive(Clone, Copy)]
pub enum Earlier {
    /// The keys are new.
    None,
    /// The write travels with this version.
    Below(Version),
    /// Everything that is on its way to the sink must be waited for.
    Unknown,
}

/// Watches one store for the writes of this process.
pub struct Arrivals {
    mirror: Mirror,
    transport: Arc<dyn Transport>,
    /// All that was committed before this moment is known to be in the store.
    delivered: Mutex<Instant>,
}

impl Arrivals {
    pub fn new(mirror: Mirror, transport: Arc<dyn Transport>) -> Arrivals {
        Arrivals { mirror, transport, delivered: Mutex::new(Instant::now()) }
    }

    pub fn kind(&self) -> SinkKind {
        self.mirror.name().kind()
    }

    /// Waits until the store shows these rows as they are now, or newer. Has no time limit.
    pub async fn wait(&self, mut keys: Vec<Key>, earlier: Earlier) -> Result<()> {
        let (mirror, mut pause) = (&self.mirror, Pause::new());
        match earlier {
            Earlier::None => {}
            Earlier::Below(version) => self.await_version(&keys, version).await?,
            Earlier::Unknown => self.await_delivery().await?,
        }
        let (schema, counter) =
            tokio::try_join!(mirror.projection.schema(), versions::next(mirror.database()))?;
        let mut first_seen = HashMap::new();
        loop {
            let mut differences = mirror.compare(&schema, keys).await?;
            // A row that never stops changing may never be caught equal, so a later change will do.
            // A high version that stands still is no such change, and may be another writer's.
            differences.retain(|Difference { key, version, .. }| {
                *first_seen.entry(key.clone()).or_insert(*version) == *version || *version < counter
            });
            if differences.is_empty() {
                return mirror.store.reveal().await;
            }
            keys = keys_of(&differences);
            pause.take().await;
        }
    }

    /// For a reader that has met rows which cannot be Rowrelay's. Those that differ from MySQL are
    /// left for the supervisor, which writes them again within seconds.
    pub async fn heal(&self, keys: Vec<Key>) -> Result<()> {
        let mirror = &self.mirror;
        let differences = mirror.compare(&mirror.projection.schema().await?, keys).await?;
        refresh::put_off(mirror, versions::next(mirror.database()).await?, keys_of(&differences))
            .await
    }

    /// A store that skips the write never gets its version, and then only the queue can tell.
    async fn await_version(&self, keys: &[Key], version: Version) -> Result<()> {
        let (mirror, mut pause, began) = (&self.mirror, Pause::new(), Instant::now());
        while mirror.store.read(keys).await?.iter().any(|held| held.version < version) {
            if began.elapsed() > USUAL_DELAY
                && mirror.may_skip(&*mirror.projection.schema_for(&[]).await?)
            {
                return self.await_delivery().await;
            }
            pause.take().await;
        }
        Ok(())
    }

    /// Each round sends a barrier through the queue, so the writers that wait together share one.
    async fn await_delivery(&self) -> Result<()> {
        let asked = Instant::now();
        let mut delivered = self.delivered.lock().await;
        if *delivered <= asked {
            let began = Instant::now();
            self.mirror.await_delivery(self.transport.as_ref()).await?;
            *delivered = began;
        }
        Ok(())
    }
}

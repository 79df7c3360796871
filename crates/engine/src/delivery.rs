//! Waits for everything that is on its way to a sink, hop by hop.

use std::time::Duration;

use anyhow::{Result, ensure};
use rowrelay_broker::Broker;
use rowrelay_change::Capture;
use rowrelay_mysql::{Lease, checkpoint, feeds, versions};

use crate::{Mirror, Sink};

/// The pause between two looks at a condition. It grows, as most are met at once.
pub(crate) struct Pause(Duration);

impl Pause {
    const FIRST: Duration = Duration::from_millis(2);
    const LONGEST: Duration = Duration::from_millis(100);

    pub fn new() -> Pause {
        Pause(Pause::FIRST)
    }

    pub async fn take(&mut self) {
        tokio::time::sleep(self.0).await;
        self.0 = Pause::LONGEST.min(self.0 * 3 / 2);
    }
}

impl Mirror {
    /// Waits until every change committed so far has been applied or parked. Fails if a hop that
    /// holds one is not running, and has no time limit of its own.
    pub(crate) async fn await_delivery(&self, broker: &Broker) -> Result<()> {
        let (database, sink) = (self.database(), self.name());
        let mut pause = Pause::new();
        // The binlog first, because its reader puts refreshes in the outbox.
        if self.is_fed_by_binlog().await? {
            let call = checkpoint::call(database).await?;
            while !call.is_answered(database).await? {
                let running = Lease::is_held(database, Lease::BINLOG).await?;
                ensure!(running, "no binlog reader is running");
                pause.take().await;
            }
        }
        let counter = versions::next(database).await?;
        while self.table.has_waiting_before(counter).await? {
            let running = Lease::is_held(database, Lease::RELAY).await?;
            ensure!(running, "changes wait in the outbox, and no relay is running");
            pause.take().await;
        }
        let link = broker.connect("roll call").await?;
        link.await_applied(sink).await?;
        link.close().await
    }

    pub(crate) async fn is_fed_by_binlog(&self) -> Result<bool> {
        let fed = feeds::of(self.database(), Capture::Binlog).await?;
        Ok(fed.contains_key(self.name().as_str()))
    }
}

//! Waits for everything that is on its way to a sink, hop by hop.

use std::time::Duration;

use anyhow::{Result, ensure};
use rowrelay_change::Capture;
use rowrelay_mysql::{Lease, versions};
use rowrelay_state::{checkpoint, fan_outs, outbox, parked, sinks};
use rowrelay_transport::Transport;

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
    pub(crate) async fn await_delivery(&self, transport: &dyn Transport) -> Result<()> {
        let (database, sink) = (self.database(), self.name());
        let mut pause = Pause::new();
        // The binlog first, because its reader puts refreshes in the outbox.
        self.await_binlog().await?;
        let counter = versions::next(database).await?;
        for table in self.projection.tables() {
            while outbox::has_waiting_before(table, counter).await? {
                let running = Lease::is_held(database, Lease::RELAY).await?;
                ensure!(running, "changes wait in the outbox, and no relay is running");
                pause.take().await;
            }
        }
        transport.barrier(sink).await.map(drop)
    }

    /// Waits until the binlog reader, if it publishes to this sink, has passed every commit so far.
    pub(crate) async fn await_binlog(&self) -> Result<()> {
        let (database, mut pause) = (self.database(), Pause::new());
        if sinks::state(database, self.name()).await?.captures.contains(&Capture::Binlog) {
            let call = checkpoint::call(database).await?;
            while !call.is_answered(database).await? {
                let running = Lease::is_held(database, Lease::BINLOG).await?;
                ensure!(running, "no binlog reader is running");
                pause.take().await;
            }
        }
        Ok(())
    }

    /// Waits until the fan-outs have covered the changes so far, and the keys that have been put off are
    /// refreshed. It has no time limit.
    pub async fn await_put_off_keys(&self) -> Result<()> {
        let (database, sink, mut pause) = (self.database(), self.name(), Pause::new());
        let mut through = u64::MAX;
        while let Some((id, laps)) = fan_outs::last_through(database, sink, through).await? {
            while fan_outs::last_through(database, sink, id)
                .await?
                .is_some_and(|now| now.0 == id && now.1 < laps + 2)
            {
                pause.take().await;
            }
            through = id - 1;
        }
        // A successor's keys never stop coming, so only those up to now are waited for.
        let until = match sink.predecessor() {
            Some(_) => parked::now(database).await?,
            None => chrono::NaiveDateTime::MAX,
        };
        while parked::oldest_put_off(database, sink).await?.is_some_and(|oldest| oldest <= until) {
            pause.take().await;
        }
        Ok(())
    }
}

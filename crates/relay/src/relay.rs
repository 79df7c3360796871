use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use rowrelay_change::Capture;
use rowrelay_engine::{Engine, Publisher};
use rowrelay_mysql::{Lease, Naming};
use rowrelay_runtime::keep_trying;
use rowrelay_state::activity::Activity;
use rowrelay_state::{history, installation};
use tokio::sync::mpsc::{Receiver, Sender, channel};
use tokio::sync::{Notify, Semaphore};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::dealer::Dealer;
use crate::in_flight::InFlight;
use crate::outbox::{self, PAGE_ROWS};

const ROLE: &str = Lease::RELAY;
const ASSIGN_EVERY: Duration = Duration::from_secs(5);
/// No change waits for its delete, and each delete is a commit that competes with the application's.
const DELETE_EVERY: Duration = Duration::from_millis(100);
const DELETED_AT_ONCE: usize = 4 * PAGE_ROWS;
const CATCHING_UP_AT_ONCE: usize = 8;

/// The role that publishes the outbox. One process at a time leads, and the others stand by.
pub struct Relay {
    pub engine: Engine,
    /// Writers in this process notify it, to save waiting for the next poll.
    pub committed: Arc<Notify>,
    pub shutdown: CancellationToken,
}

/// What the dealer and the lanes of one spell as leader share.
pub(crate) struct Shared {
    pub engine: Engine,
    pub publisher: Publisher,
    pub installation: Uuid,
    pub naming: Naming,
    pub in_flight: InFlight,
    /// The turns to read a page of a backlog.
    pub catching_up: Semaphore,
    /// It takes the ids that are safe to delete.
    pub done: Sender<Vec<u64>>,
    pub activity: Arc<Activity>,
    pub shutdown: CancellationToken,
}

impl Relay {
    pub async fn run(self) {
        let (database, activity) =
            (&self.engine.database, Arc::new(self.engine.activity(ROLE, "publish")));
        let lead =
            || Lease::lead(database, ROLE, &self.shutdown, activity.track(self.lead(&activity)));
        keep_trying(ROLE, &self.shutdown, lead).await;
    }

    async fn lead(&self, activity: &Arc<Activity>) -> Result<()> {
        let (engine, database) = (&self.engine, &self.engine.database);
        let (done, to_delete) = channel(4);
        let shared = Arc::new(Shared {
            engine: engine.clone(),
            publisher: Publisher::lead(engine, Capture::Outbox).await?,
            installation: installation::id(database).await?,
            naming: database.naming().await?,
            in_flight: InFlight::default(),
            catching_up: Semaphore::new(CATCHING_UP_AT_ONCE),
            done,
            activity: activity.clone(),
            shutdown: self.shutdown.clone(),
        });
        // Deleting rows would remove the evidence.
        history::flag_reissued_ids(database, u64::MAX).await?;
        engine.assign(Capture::Outbox, &engine.plan()).await?;
        tracing::info!("relaying the outbox");
        activity.ready("relaying");
        let deal = async {
            Dealer::run(shared.clone(), &self.committed).await?;
            Ok(shared.done.send(Vec::new()).await?)
        };
        tokio::try_join!(deal, delete(&shared, to_delete), self.keep_assigned()).map(drop)
    }

    async fn keep_assigned(&self) -> Result<()> {
        while self.shutdown.run_until_cancelled(tokio::time::sleep(ASSIGN_EVERY)).await.is_some() {
            // The address may have come to lead to another server.
            installation::current(&self.engine.database).await?;
            // While a table moves to the outbox, a binlog reader with the old config may take it back.
            self.engine.assign(Capture::Outbox, &self.engine.plan()).await?;
        }
        Ok(())
    }
}

/// An empty list of ids is the last.
async fn delete(shared: &Shared, mut done: Receiver<Vec<u64>>) -> Result<()> {
    let mut is_last = false;
    while !is_last && let Some(mut ids) = done.recv().await {
        is_last = ids.is_empty();
        let gather = async {
            while !is_last
                && ids.len() < DELETED_AT_ONCE
                && let Some(more) = done.recv().await
            {
                is_last = more.is_empty();
                ids.extend(more);
            }
        };
        timeout(DELETE_EVERY, gather).await.ok();
        if !ids.is_empty() {
            outbox::delete(&shared.engine.database, &mut ids, &shared.publisher.sent).await?;
            shared.in_flight.note_deleted(ids);
        }
    }
    Ok(())
}

//! Publishes one table's rows in order, apart from every other table's.

use std::sync::Arc;

use anyhow::Result;
use rowrelay_change::TableName;
use rowrelay_runtime::failpoint;
use tokio::sync::OwnedSemaphorePermit;
use tokio::sync::mpsc::{Receiver, UnboundedReceiver, UnboundedSender, channel};
use tokio::time::{sleep_until, timeout_at};

use crate::forward::{Forwarder, Publication};
use crate::outbox::Entry;
use crate::reader::Reader;
use crate::relay::Shared;

/// How many publications may await their confirmation.
const UNCONFIRMED: usize = 256;
const PAGES_IN_A_TURN: usize = 32;

/// What the dealer gives a lane.
pub enum Work {
    /// The permits bound how much of this can wait.
    Rows(Vec<Entry>, [OwnedSemaphorePermit; 2]),
    /// The lane has fallen behind, and must read for itself until it has caught up.
    CatchUp(Reader),
}

/// One table's way through the relay.
pub struct Lane<'a> {
    shared: &'a Shared,
    forwarder: Forwarder<'a>,
    to_do: UnboundedReceiver<Work>,
    /// It has one while it is catching up.
    reader: Option<Reader>,
}

impl Lane<'_> {
    pub async fn run(
        shared: Arc<Shared>,
        table: Option<TableName>,
        to_do: UnboundedReceiver<Work>,
        caught_up: UnboundedSender<(Option<TableName>, Reader)>,
    ) -> Result<()> {
        let (published, to_confirm) = channel(UNCONFIRMED);
        let forwarder = Forwarder::new(&shared, table.clone(), published);
        let mut lane = Lane { shared: &shared, forwarder, to_do, reader: None };
        let forward = async move {
            while !lane.shared.shutdown.is_cancelled() {
                if lane.forwarder.is_stuck() {
                    sleep_until(lane.forwarder.retry_at).await;
                    lane.forwarder.forward(Vec::new()).await?;
                } else if lane.reader.is_none() {
                    lane.take_dealt().await?;
                } else if let Some(reader) = lane.catch_up().await? {
                    caught_up.send((table.clone(), reader)).ok();
                }
            }
            anyhow::Ok(())
        };
        tokio::try_join!(forward, confirm(&shared, to_confirm)).map(drop)
    }

    /// Waits for work, or for the time to try waiting rows again, and forwards all that has come.
    async fn take_dealt(&mut self) -> Result<()> {
        let first = match self.forwarder.has_waiting() {
            true => timeout_at(self.forwarder.retry_at, self.to_do.recv()).await.unwrap_or(None),
            false => self.to_do.recv().await,
        };
        let (entries, _room) = self.gather(first);
        self.forwarder.forward(entries).await
    }

    /// Takes a turn, and forwards each page while it reads the next. It returns the reader once
    /// that has caught up.
    async fn catch_up(&mut self) -> Result<Option<Reader>> {
        let (shared, mut entries, mut is_behind) = (self.shared, Vec::new(), true);
        let _turn = shared.catching_up.acquire().await?;
        for _ in 0..PAGES_IN_A_TURN {
            // The dealer may have met another name for the table.
            self.gather(None);
            let Some(reader) = &mut self.reader else { break };
            let ((page, _), ()) =
                tokio::try_join!(reader.next(shared), self.forwarder.forward(entries))?;
            (entries, is_behind) = (page.entries, page.full);
            if !is_behind || self.forwarder.is_stuck() || shared.shutdown.is_cancelled() {
                break;
            }
        }
        self.forwarder.forward(entries).await?;
        Ok(self.reader.take_if(|_| !is_behind))
    }

    fn gather(&mut self, first: Option<Work>) -> (Vec<Entry>, Vec<OwnedSemaphorePermit>) {
        let (mut entries, mut room) = (Vec::new(), Vec::new());
        for work in first.into_iter().chain(std::iter::from_fn(|| self.to_do.try_recv().ok())) {
            match (work, &mut self.reader) {
                (Work::Rows(rows, permits), _) => {
                    entries.extend(rows);
                    room.extend(permits);
                }
                (Work::CatchUp(mut more), Some(reader)) => {
                    reader.scope.names().append(more.scope.names());
                    reader.cursor.include(&more.cursor);
                }
                (Work::CatchUp(reader), none) => *none = Some(reader),
            }
        }
        (entries, room)
    }
}

/// Passes on the ids of the rows that are safe to delete.
async fn confirm(shared: &Shared, mut published: Receiver<Publication>) -> Result<()> {
    while let Some(publication) = published.recv().await {
        shared.publisher.confirm(publication.changes).await?;
        shared.activity.succeeded();
        if !publication.done.is_empty() {
            failpoint("relay.after_confirms");
            shared.done.send(publication.done).await?;
        }
    }
    Ok(())
}

//! Subscribers get the rows that are already there only when someone asks.

use anyhow::Result;
use async_trait::async_trait;
use rowrelay_change::{Change, SinkName};
use rowrelay_mysql::Lease;
use rowrelay_state::progress::{Bookmark, Work};
use rowrelay_state::sinks;

use super::run::{Mode, Run};
use crate::{Engine, Pace, Projection, Publisher, Received, Reconciler, Route, Sink, refresh};

/// Sends what it receives through a subscription's queue, which keeps each key's changes in order.
struct Queued {
    name: SinkName,
    route: Route,
    publisher: Publisher,
}

impl Engine {
    /// Sends a subscription every row, as an update. That closes a gap in its history as far as it
    /// can be closed: rows that were deleted in the gap are not mentioned.
    pub async fn backfill_subscription(
        &self,
        route: &Route,
        sink: &SinkName,
        pace: &Pace,
    ) -> Result<()> {
        let lease = Lease::acquire(&self.database, &Reconciler::lease_of(sink)).await?;
        lease.during(self.send_every_row(route, sink, pace)).await
    }

    async fn send_every_row(&self, route: &Route, sink: &SinkName, pace: &Pace) -> Result<()> {
        let (database, schema) = (&self.database, &route.table.schema().await?);
        let route = Route { sinks: vec![sink.clone()], dependents: Vec::new(), ..route.clone() };
        let queued = Queued { name: sink.clone(), route, publisher: Publisher::open(self).await? };
        self.declare(sink).await?;
        if !sinks::state(database, sink).await?.is_owed() {
            sinks::request_reconcile(database, sink, "a backfill was cut short").await?;
        }
        let serving = sinks::begin_reconcile(database, sink).await?.serving;
        let bookmark = Bookmark { database, sink, work: Work::Owed, serving };
        let run = Run {
            sink: &queued,
            mirror: None,
            digests: None,
            schema,
            pace,
            mode: Mode::Rewrite,
            bookmark,
        };
        let rows = run.finish(run.bookmark.load().await?.unwrap_or_default()).await?.rows;
        refresh::finish(&queued, schema).await?;
        sinks::finish_reconcile(database, sink, serving, rows).await?;
        run.bookmark.remove().await
    }

    /// Notes that a gap in a subscription's history has been seen, and sends nothing.
    pub async fn dismiss_gap(&self, sink: &SinkName) -> Result<()> {
        loop {
            let state = sinks::begin_reconcile(&self.database, sink).await?;
            if !state.is_owed() {
                return Ok(());
            }
            sinks::finish_reconcile(&self.database, sink, state.serving, 0).await?;
        }
    }
}

#[async_trait]
impl Sink for Queued {
    fn name(&self) -> &SinkName {
        &self.name
    }

    fn projection(&self) -> &dyn Projection {
        &self.route.table
    }

    async fn open(&self) -> Result<()> {
        Ok(())
    }

    async fn receive(&self, changes: Vec<Change>) -> Result<Received> {
        self.publisher.confirm(self.publisher.publish(&self.route, &changes).await?).await?;
        self.publisher.sent.save(self.database()).await.map(|()| Received::default())
    }
}

//! Subscribers get the rows that are already there only when someone asks.

use anyhow::Result;
use rowrelay_broker::{Feed, Route};
use rowrelay_engine::{Pace, Sink};
use rowrelay_mysql::{Patience, Refresh, sinks};
use rowrelay_schema::Selection;
use tokio::time::Instant;

use crate::Subscription;

impl Subscription {
    /// Sends every row as an update, through the subscription's own queue. That also closes a gap
    /// in its history, as far as it can be closed: rows deleted in the gap are not mentioned.
    pub async fn backfill(&self, route: &Route, pace: &Pace) -> Result<()> {
        let (database, sink) = (&self.table.database, self.name());
        let schema = self.check().await?;
        let route = Route { sinks: vec![sink.clone()], ..route.clone() };
        let mut feed = Feed::open(&self.broker, database, "backfill", Default::default()).await?;
        feed.declare(std::slice::from_ref(&route)).await?;
        if !sinks::state(database, sink).await?.pass_is_due() {
            sinks::request_pass(database, sink, "a backfill was cut short").await?;
        }
        let state = sinks::begin_pass(database, sink).await?;
        let mut after = state.position;
        loop {
            let started = Instant::now();
            let through =
                self.table.end_of_chunk(&schema, after.clone(), pace.chunk_rows()).await?;
            let mut unsent = Selection::Range { after, through: through.clone() };
            loop {
                let mut refresh =
                    Refresh::begin(&self.table, &schema, unsent, Patience::Wait).await?;
                while let Some(changes) = refresh.next().await? {
                    feed.publish(&route, &changes).await?;
                    pace.advance(changes.len());
                }
                let locked = refresh.put_off();
                if locked.is_empty() {
                    break;
                }
                unsent = Selection::Keys(locked);
            }
            feed.save_sent().await?;
            let Some(reached) = through else { break };
            sinks::save_position(database, sink, state.serving, &reached, pace.rows_done()).await?;
            after = Some(reached);
            pace.rest(started, pace.chunk_rows()).await;
        }
        sinks::finish_pass(database, sink, state.serving, pace.rows_done()).await
    }

    /// Notes that a gap in its history has been seen, and sends nothing.
    pub async fn dismiss_gap(&self) -> Result<()> {
        let database = &self.table.database;
        loop {
            let state = sinks::begin_pass(database, self.name()).await?;
            if !state.pass_is_due() {
                return Ok(());
            }
            sinks::finish_pass(database, self.name(), state.serving, 0).await?;
        }
    }
}

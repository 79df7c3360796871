//! Sees a pass through to its end, locked rows included.

use anyhow::Result;
use rowrelay_mysql::parked::{self, Cause};
use rowrelay_mysql::{Lease, Patience, sinks};
use rowrelay_schema::Schema;

use crate::standing::{SETTLE, Standing};
use crate::{Generation, Mirror, Pace, Sink};

const BUSY_PAGE: u32 = 1000;

impl Mirror {
    /// Copies every row into the store, or finishes a pass that was cut short.
    pub async fn backfill(&self, pace: &Pace) -> Result<()> {
        let backfill = async {
            let state = self.standing().await?.state;
            if state.serving == state.served {
                sinks::request_pass(self.database(), self.name(), "a backfill was asked for")
                    .await?;
                sinks::request_rewrite(self.database(), self.name()).await?;
            }
            self.serve(pace).await
        };
        Lease::acquire(self.database(), &self.pass_lease()).await?.during(backfill).await
    }

    /// Runs the pass that is due, if one is.
    pub async fn catch_up(&self, pace: &Pace) -> Result<()> {
        Lease::acquire(self.database(), &self.pass_lease()).await?.during(self.serve(pace)).await
    }

    async fn serve(&self, pace: &Pace) -> Result<()> {
        let Standing { schema, generation, state } = self.standing().await?;
        if state.pass_is_due() {
            self.refuse_mass_delete(&schema).await?;
            self.pass(&schema, pace).await?;
        }
        while !self.retry_busy(&schema).await? {
            tokio::time::sleep(SETTLE).await;
        }
        // The pass may have written rows that were parked before.
        let mut after = self.clear_superseded(0).await?;
        while after > 0 {
            after = self.clear_superseded(after).await?;
        }
        self.vouch_if_whole(&generation).await
    }

    pub(crate) fn pass_lease(&self) -> String {
        format!("pass of {}", self.name())
    }

    /// Refreshes the keys that were put off. Returns whether none is left.
    pub(crate) async fn retry_busy(&self, schema: &Schema) -> Result<bool> {
        let (database, sink) = (self.database(), self.name().as_str());
        let mut after = 0;
        loop {
            let busy = parked::page(database, sink, Cause::Busy, after, BUSY_PAGE).await?;
            let Some(last) = busy.last() else {
                return Ok(after == 0 || parked::count(database, sink, Cause::Busy).await? == 0);
            };
            after = last.id;
            let keys = busy.iter().filter_map(|entry| entry.key.clone()).collect();
            self.refresh(schema, keys, Patience::Wait).await?;
            // Those that are still locked were parked again just now, and so are not removed.
            parked::remove(database, &busy).await?;
        }
    }

    pub(crate) async fn vouch_if_whole(&self, generation: &Generation) -> Result<()> {
        // In this order: a pass puts keys off before it ends.
        let state = sinks::state(self.database(), self.name()).await?;
        let whole = !state.pass_is_due()
            && state.generation.as_ref() == Some(&generation.0)
            && parked::count(self.database(), self.name().as_str(), Cause::Busy).await? == 0;
        if whole { self.publish_counts(generation).await } else { Ok(()) }
    }
}

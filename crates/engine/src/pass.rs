//! One pass that brings a store level with its table, while writes go on.
//!
//! It scans what the store has and mends what differs, then walks the table by key range and copies
//! the rest. A first load is the case where the scan finds nothing.

use anyhow::Result;
use futures::channel::mpsc::{Sender, channel};
use futures::{FutureExt, SinkExt, StreamExt, TryStreamExt};
use rowrelay_change::{Change, Key};
use rowrelay_mysql::{Patience, Refresh, sinks, versions};
use rowrelay_runtime::failpoint;
use rowrelay_schema::{Schema, Selection};
use tokio::time::Instant;

use crate::compare::{Scanned, Seen, keys_of};
use crate::{Fault, Mirror, Note, Pace, Sink};

/// Three chunks, each with its position, are written to the store while a fourth is read.
const STEPS_IN_FLIGHT: usize = 6;

enum Step {
    Write(Vec<Change>),
    /// Every key up to this one has been handed over.
    Reached(Key),
}

impl Mirror {
    /// Starts the pass that is due, or resumes it from its saved position. Needs the pass lease.
    pub(crate) async fn pass(&self, schema: &Schema, pace: &Pace) -> Result<()> {
        let (database, sink) = (self.database(), self.name());
        let state = sinks::begin_pass(database, sink).await?;
        if !state.pass_is_due() {
            return Ok(());
        }
        tracing::info!(%sink, reason = state.reason, resumed = state.position.is_some(), "loading the table");
        pace.restart_at(state.rows_done);
        // A row that seems equal may differ in a field that cannot be compared.
        let rewrite = state.rewrite || !self.store.uncompared(schema).await?.is_empty();
        // A position is saved only after the scan has ended.
        let seen = if state.position.is_none() {
            self.mend_held(schema, rewrite, pace).await?
        } else {
            Seen::default()
        };
        let (steps, to_write) = channel(0);
        // In order, so that a position is saved only after all that came before it was written.
        let written =
            to_write.map(|step| self.write(schema, step)).buffered(STEPS_IN_FLIGHT).boxed();
        let recorded = written.try_for_each(|step| self.record(step, state.serving, pace)).boxed();
        tokio::try_join!(
            self.read_chunks(schema, state.position.clone(), seen, pace, steps),
            recorded
        )?;
        sinks::finish_pass(database, sink, state.serving, pace.rows_done()).await?;
        if state.served > 0 && !rewrite {
            sinks::note_repaired(database, sink, pace.rows_written()).await?;
        }
        tracing::info!(%sink, rows = pace.rows_done(), copied = pace.rows_written(), "loaded the table");
        Ok(())
    }

    /// Returns the keys that need no copy.
    async fn mend_held(&self, schema: &Schema, rewrite: bool, pace: &Pace) -> Result<Seen> {
        self.distrust_queued().await?;
        let (mut seen, mut started) = (Seen::default(), Instant::now());
        let mut scan = self.scan(schema, self.page_rows(schema, pace).await?);
        while let Some(Scanned { keys, mut differences }) = scan.try_next().await? {
            if schema.key_has_spellings() {
                let held = keys.iter().cloned().zip(self.store.read(&keys).await?);
                self.restore_spellings(schema, &Vec::from_iter(held)).await?;
            }
            if rewrite {
                differences.retain(|difference| difference.fault == Fault::Extra);
            } else {
                seen.add(&keys);
                pace.advance(keys.len());
            }
            self.mend(schema, keys_of(&differences)).await?;
            pace.rest(started, keys.len()).await;
            started = Instant::now();
        }
        Ok(seen)
    }

    /// Call before comparing a store that is owed a pass. A queued change may be followed by one
    /// that was lost, so if it lands after the comparison its row must be read again.
    pub(crate) async fn distrust_queued(&self) -> Result<()> {
        self.store.raise(Note::Floor, versions::draw(self.database()).await?).await
    }

    /// One statement at a time, so that the table is read on one connection.
    async fn read_chunks(
        &self,
        schema: &Schema,
        mut after: Option<Key>,
        mut seen: Seen,
        pace: &Pace,
        mut steps: Sender<Step>,
    ) -> Result<()> {
        loop {
            let (started, rows) = (Instant::now(), pace.chunk_rows());
            let (unseen, through) = if seen.is_empty() {
                let through = self.table.end_of_chunk(schema, after.clone(), rows).await?;
                (Selection::Range { after, through: through.clone() }, through)
            } else {
                let (mut keys, through) = self.table.keys_of_chunk(schema, after, rows).await?;
                seen.remove_from(&mut keys);
                (Selection::Keys(keys), through)
            };
            if !matches!(&unseen, Selection::Keys(keys) if keys.is_empty()) {
                let mut refresh =
                    Refresh::begin(&self.table, schema, unseen, Patience::PutOff).await?;
                while let Some(changes) = refresh.next().await? {
                    steps.send(Step::Write(changes)).await?;
                }
                self.put_off(refresh.version(), refresh.put_off()).await?;
                pace.rest(started, rows).await;
            }
            let Some(reached) = through else { return Ok(()) };
            steps.send(Step::Reached(reached.clone())).await?;
            after = Some(reached);
        }
    }

    async fn write(&self, schema: &Schema, step: Step) -> Result<Step> {
        if let Step::Write(changes) = &step
            && let Some(first) = changes.first()
        {
            self.put_off(first.version, self.apply(schema, changes).await?.1).await?;
        }
        Ok(step)
    }

    async fn record(&self, step: Step, serving: u64, pace: &Pace) -> Result<()> {
        match step {
            Step::Write(changes) => pace.wrote(changes.len()),
            Step::Reached(key) => {
                failpoint("pass.after_chunk");
                sinks::save_position(self.database(), self.name(), serving, &key, pace.rows_done())
                    .await?;
            }
        }
        Ok(())
    }
}

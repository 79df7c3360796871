//! Notices what makes a mirror's content doubtful, and records that it is owed a pass.

use std::time::Duration;

use anyhow::Result;
use rowrelay_mysql::history::{self, History};
use rowrelay_mysql::sinks::{self, SinkState};
use rowrelay_runtime::refuse_all;
use rowrelay_schema::{Column, Kind, Schema};

use crate::{Generation, Mirror, Note, Sink, fingerprint};

/// Before starting over. Writers may use the old columns for another second, and a relay that is
/// starting beside us will ask for a pass of its own if ours has already begun.
pub(crate) const SETTLE: Duration = Duration::from_millis(1200);

/// An open store, and what MySQL has on record about it.
#[derive(Clone)]
pub(crate) struct Standing {
    pub schema: Schema,
    pub generation: Generation,
    pub state: SinkState,
}

impl Mirror {
    pub(crate) async fn standing(&self) -> Result<Standing> {
        loop {
            let origin = self.origin().await?;
            let generation = self.store.open(&origin).await?;
            let state = sinks::state(self.database(), self.name()).await?;
            let standing = Standing { schema: origin.schema, generation, state };
            let replaced = standing.replacement();
            if let Some(reason) = replaced {
                self.start_over(&standing, reason).await?;
            }
            let unbroken = self.follow_history(&standing).await?;
            if replaced.is_none() && unbroken {
                if standing.state.pass_is_due() {
                    self.withhold_counts().await?;
                }
                return Ok(standing);
            }
            tokio::time::sleep(SETTLE).await;
        }
    }

    /// Moves the marks along. Returns false, and starts over, if versions may have run backwards.
    async fn follow_history(&self, standing: &Standing) -> Result<bool> {
        let (database, sink) = (self.database(), self.name());
        // The index that a reindex is building shares the mark of the live one.
        if sink.predecessor().is_some() {
            return Ok(true);
        }
        let mut store_mark = self.store.note(Note::Watermark).await?;
        history::flag_reissued_marks(database).await?;
        let mut history = History::read(database, sink).await?;
        if store_mark > history.mark() {
            let in_use = self.is_in_use().await?;
            // A process of our own may have dealt with the break meanwhile, and then answered.
            store_mark = self.store.note(Note::Watermark).await?;
            history = History::read(database, sink).await?;
            if in_use && store_mark > history.mark() {
                refuse_all!(
                    "`{sink}` is being written from another MySQL database, which is a copy of this one or its \
                     original. Check DATABASE_URL, or stop the other Rowrelay"
                );
            }
        }
        let broken = history.break_since(store_mark);
        if let Some(reason) = broken {
            sinks::request_pass_of_subscriptions(database, None, reason).await?;
            self.store.raise(Note::Floor, history.leap(database, store_mark).await?).await?;
            self.start_over(standing, reason).await?;
        }
        // The new mark comes last, as it removes the evidence.
        if history.has_moved(store_mark) || broken.is_some() {
            self.store.raise(Note::Watermark, history.write_mark(database, sink).await?).await?;
        }
        Ok(broken.is_none())
    }

    async fn start_over(&self, standing: &Standing, reason: &str) -> Result<()> {
        let (sink, shape) = (self.name(), shape(&standing.schema));
        tracing::info!(%sink, reason, "a pass over the table is due");
        sinks::start_over(self.database(), sink, &standing.generation.0, &shape, reason).await?;
        self.withhold_counts().await
    }
}

impl Standing {
    /// Why the store or the table is not the one on record.
    fn replacement(&self) -> Option<&'static str> {
        match &self.state.generation {
            None => Some("first load"),
            Some(known) if *known != self.generation.0 => {
                Some("the store was replaced or restarted")
            }
            _ if self.state.shape != Some(shape(&self.schema)) => {
                Some("the table's columns changed")
            }
            _ => None,
        }
    }
}

fn shape(schema: &Schema) -> String {
    let columns = schema.columns.iter().chain(&schema.key);
    let mut text: String =
        columns.map(|column| format!("{} {};", column.name, column.declared)).collect();
    let is_local = |column: &Column| matches!(column.kind, Kind::DateTime { .. });
    if let Some(zone) = schema.zone.filter(|_| schema.columns.iter().any(is_local)) {
        text += &zone.to_string();
    }
    fingerprint(&text)
}

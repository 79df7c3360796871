//! Notices what makes a mirror's content doubtful, and records that it is owed a reconcile.

use std::time::Duration;

use anyhow::Result;
use rowrelay_runtime::taken_out;
use rowrelay_schema::{Column, Schema};
use rowrelay_state::sinks::{self, SinkState};

use crate::{Engine, Generation, Mirror, Sink, fingerprint};

/// The pause after starting over. Writers may use the old columns for another second, and a source
/// that is starting beside us would ask for a reconcile of its own if ours had already begun.
pub(crate) const SETTLE: Duration = Duration::from_millis(1200);

/// Stands between the two parts of the hash of a store that has a `where`.
const FILTERED: char = '+';

/// An open store that is the one on record, with the columns on record.
pub(crate) struct Current {
    pub schema: Schema,
    pub generation: Generation,
    pub state: SinkState,
}

impl Mirror {
    pub(crate) async fn ensure_current(&self, engine: &Engine) -> Result<Current> {
        loop {
            match self.open_or_start_over(engine).await? {
                Some(current) => return Ok(current),
                None => tokio::time::sleep(SETTLE).await,
            }
        }
    }

    /// Returns `None` if the store or the columns are new. Counts are withheld while a reconcile is owed.
    pub(crate) async fn open_or_start_over(&self, engine: &Engine) -> Result<Option<Current>> {
        let (origin, sink) = (self.origin().await?, self.name());
        let (generation, schema) = (self.store.open(&origin).await?, origin.schema.clone());
        let (state, hash) = (engine.follow_history(self).await?, self.schema_hash(&schema));
        // Another process may have replaced the store, and put that on record, since this one opened it.
        let differs = state.generation.as_ref().is_some_and(|known| *known != generation.0);
        if differs && self.store.open(&origin).await? != generation {
            return Ok(None);
        }
        let filter_of = |hash: &str| hash.split_once(FILTERED).map(|(_, filter)| filter.to_owned());
        let was_filtered = state.schema_hash.as_deref().and_then(filter_of);
        let replaced = match &state.generation {
            None => Some("first load"),
            _ if was_filtered != filter_of(&hash) => Some("its `where` changed"),
            Some(known) if *known != generation.0 && !taken_out("generations") => {
                Some("the store was replaced or restarted")
            }
            _ if state.schema_hash.as_ref() == Some(&hash) => None,
            _ if schema.revision.is_some() => Some("its query or its columns changed"),
            _ => Some("the table's columns changed"),
        };
        if let Some(reason) = replaced {
            tracing::info!(%sink, reason, "a reconcile is owed");
            let may_rewrite = !self.store.expires();
            sinks::start_over(self.database(), sink, &generation.0, &hash, reason, may_rewrite)
                .await?;
            self.carry_links_over(&state).await?;
        }
        if replaced.is_some() || state.is_owed() {
            self.withhold_counts().await?;
        }
        Ok(replaced.is_none().then_some(Current { schema, generation, state }))
    }

    /// Changes whenever every row must be written or deleted again.
    pub(crate) fn schema_hash(&self, schema: &Schema) -> String {
        let columns = columns_hash(schema);
        match self.store.filter() {
            Some(filter) => format!("{columns}{FILTERED}{}", filter.fingerprint()),
            None => columns,
        }
    }

    pub(crate) async fn withhold_counts(&self) -> Result<()> {
        let Some(counts) = self.store.counts() else { return Ok(()) };
        if taken_out("withheld_counts") { Ok(()) } else { counts.withhold().await }
    }

    /// Does nothing unless this generation of the store has been given every row.
    pub(crate) async fn publish_counts(&self, generation: &Generation) -> Result<()> {
        let Some(counts) = self.store.counts() else { return Ok(()) };
        let state = sinks::state(self.database(), self.name()).await?;
        let is_whole = !state.is_owed() && !state.has_put_off_keys;
        if is_whole && state.generation.as_ref() == Some(&generation.0) {
            counts.publish(generation).await?;
        }
        Ok(())
    }
}

fn columns_hash(schema: &Schema) -> String {
    let columns = schema.columns.iter().chain(&schema.key);
    let mut text: String =
        columns.map(|column| format!("{} {};", column.name, column.declared)).collect();
    if let Some(zone) = schema.zone.filter(|_| schema.columns.iter().any(Column::holds_datetime)) {
        text += &zone.to_string();
    }
    text.extend(schema.revision.as_deref());
    fingerprint(&text)
}

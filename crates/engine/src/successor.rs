//! How changes reach the index that a reindex is building, when there is no broker.
//!
//! A reindex runs in another process, which only MySQL leads to. One that starts after a change was
//! published reads it from the table.

use anyhow::Result;
use rowrelay_change::{Change, SinkKind, SinkName, TableName};
use rowrelay_mysql::Lease;
use rowrelay_state::parked::{self, Cause, Parking};

use crate::Engine;

impl Engine {
    /// A reindex of the sink holds the lease of this name from its start to its end.
    pub fn reindex_lease(sink: &SinkName) -> String {
        format!("reindex of {sink}")
    }

    /// A reindex of the sink holds the lease of this name for as long as it needs its changes.
    pub fn successor_lease(sink: &SinkName) -> String {
        format!("successor of {sink}")
    }

    pub(crate) async fn has_unqueued_successor(&self, sink: &SinkName) -> Result<bool> {
        let may_have = self.is_direct() && sink.kind() == SinkKind::Search;
        Ok(may_have && Lease::is_held(&self.database, &Engine::successor_lease(sink)).await?)
    }

    /// Puts these keys off for the sink's successor.
    pub(crate) async fn tell_successor<R>(
        &self,
        sink: &SinkName,
        table: &TableName,
        changes: &[Change<R>],
    ) -> Result<()> {
        let table = table.to_string();
        let parking = |change: &Change<R>| {
            Parking::row(&table, change.key.clone(), change.version, Cause::Busy, String::new())
        };
        parked::park(
            &self.database,
            sink.successor().as_str(),
            &Vec::from_iter(changes.iter().map(parking)),
        )
        .await
    }
}

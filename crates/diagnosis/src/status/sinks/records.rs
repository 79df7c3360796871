//! What MySQL has on record about the sinks.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use rowrelay_engine::Sink;
use rowrelay_mysql::Database;
use rowrelay_state::fan_outs::{self, Summary};
use rowrelay_state::memos::{self, Kind};
use rowrelay_state::parked::{self, Cause};
use rowrelay_state::sinks::{self, SinkState};
use serde::Serialize;

/// What MySQL has on record about a sink.
#[derive(Serialize)]
pub struct SinkRecord {
    /// Whether it is owed a reconcile.
    #[serde(rename = "pass_due")]
    pub is_owed: bool,
    #[serde(rename = "pass")]
    pub state: SinkState,
    /// The size of its table, while a reconcile is owed.
    pub estimated_rows: Option<u64>,
    pub parked: u64,
    /// How many keys have been put off, since their rows have uncommitted changes.
    #[serde(rename = "waiting_for_locks")]
    pub put_off: u64,
    /// How many of a subscription's messages have reached no queue.
    pub unroutable: u64,
    /// How many entries a cache had, when it was last compared, under names that it no longer uses.
    pub leftovers: u64,
    /// The changes that touch so many keys that they are applied a page at a time.
    pub fan_outs: Option<Summary>,
    /// Whether the table was restored or altered after the store was last compared with it.
    #[serde(skip)]
    pub table_is_newer: bool,
}

/// Takes five statements, however many sinks there are.
pub async fn read(database: &Database, sinks: &[Arc<dyn Sink>]) -> Result<Vec<SinkRecord>> {
    let (mut states, counts) = (sinks::states(database).await?, parked::counts(database).await?);
    let numbers = async |kind| {
        let memos = memos::list(database, kind, None).await?.into_iter();
        anyhow::Ok(HashMap::<_, _>::from_iter(memos.map(|memo| (memo.subject, memo.value))))
    };
    let (unroutable, leftovers) =
        (numbers(Kind::Unroutable).await?, numbers(Kind::Leftovers).await?);
    let mut fan_outs = fan_outs::summaries(database).await?;
    let record = |sink: &Arc<dyn Sink>| {
        let name = sink.name();
        let state = states.remove(name).unwrap_or_default();
        let count = |cause| counts.get(&(name.to_string(), cause)).copied().unwrap_or_default();
        SinkRecord {
            is_owed: state.is_owed(),
            estimated_rows: None,
            parked: count(Cause::Refused),
            put_off: count(Cause::Busy),
            unroutable: unroutable.get(name.as_str()).copied().unwrap_or_default(),
            leftovers: leftovers.get(name.as_str()).copied().unwrap_or_default(),
            fan_outs: fan_outs.remove(name.as_str()),
            table_is_newer: state
                .replaced_seconds_ago
                .zip(state.checked_seconds_ago)
                .is_some_and(|(replaced, checked)| replaced < checked),
            state,
        }
    };
    Ok(sinks.iter().map(record).collect())
}

//! How far each reconcile has come: the table `rowrelay_progress`.

use std::collections::HashMap;

use anyhow::Result;
use rowrelay_change::{Key, SinkName};
use rowrelay_mysql::Database;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sqlx::{Row, query};

const FORMAT: u32 = 1;

/// The kinds of work that each keep a place of their own in one sink.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Work {
    /// The reconcile that the sink is owed.
    Owed,
    Sweep,
    Verify,
    VerifyAndRepair,
}

/// A place in the scan of the store or, after that, in the walk over the table.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Progress<T> {
    format: u32,
    pub rows: u64,
    /// The store's own cursor.
    pub scan: Option<String>,
    /// The last key that the walk has covered.
    pub after: Option<Key>,
    /// Whatever else the work needs in order to go on.
    pub notes: T,
}

/// Where one work on one sink keeps its progress.
pub struct Bookmark<'a> {
    pub database: &'a Database,
    pub sink: &'a SinkName,
    pub work: Work,
    /// The sink's `serving` as the work begins.
    pub serving: u64,
}

/// How far the work on a sink has come, as `status` shows it.
#[derive(Clone, Copy)]
pub enum Reached {
    /// It has read so many of the store's rows.
    Scanned(u64),
    /// The scan is over, and so many rows are done.
    Walked(u64),
}

/// The latest place in each sink's present reconcile or, in a reindex, in the comparison that follows it.
pub async fn reached(database: &Database) -> Result<HashMap<SinkName, Reached>> {
    let select =
        "SELECT p.sink, JSON_TYPE(JSON_EXTRACT(progress, '$.after')) = 'NULL', p.rows_done,
            CAST(COALESCE(JSON_EXTRACT(progress, '$.notes.held'), 0) AS UNSIGNED)
        FROM rowrelay_progress p JOIN rowrelay_sinks s ON s.sink = p.sink AND s.serving = p.serving
        WHERE mode = IF(s.serving > s.served, ?, ?)";
    let select = query(select).bind(Work::Owed.as_str()).bind(Work::VerifyAndRepair.as_str());
    let mut places = HashMap::new();
    for row in database.fetch(select).await? {
        let reached = match row.try_get_unchecked::<Option<bool>, _>(1)? {
            Some(false) => Reached::Walked(row.try_get_unchecked(2)?),
            _ => Reached::Scanned(row.try_get_unchecked(3)?),
        };
        places.extend(SinkName::stored(row.try_get_unchecked(0)?).zip(Some(reached)));
    }
    Ok(places)
}

impl Work {
    fn as_str(self) -> &'static str {
        match self {
            Work::Owed => "owed",
            Work::Sweep => "repair",
            Work::Verify => "verify",
            Work::VerifyAndRepair => "verify-repair",
        }
    }
}

impl Bookmark<'_> {
    /// Someone who asks for a comparison does not want one that was left over an hour ago.
    pub async fn load<T: DeserializeOwned + Default>(&self) -> Result<Option<Progress<T>>> {
        let select =
            "SELECT progress FROM rowrelay_progress WHERE sink = ? AND mode = ? AND serving = ?
            AND (mode NOT LIKE 'verify%' OR updated_at > UTC_TIMESTAMP() - INTERVAL 1 HOUR)";
        let select = query(select).bind(self.sink.as_str()).bind(self.work.as_str());
        let Some(row) = self.database.fetch(select.bind(self.serving)).await?.pop() else {
            return Ok(None);
        };
        let progress = serde_json::from_str::<Progress<T>>(row.try_get_unchecked(0)?).ok();
        Ok(progress.filter(|progress| progress.format == FORMAT))
    }

    /// Returns false, and saves nothing, if the sink has started over since the work began.
    pub async fn save<T: Serialize>(&self, progress: &mut Progress<T>) -> Result<bool> {
        progress.format = FORMAT;
        let save = "REPLACE INTO rowrelay_progress (sink, mode, serving, rows_done, progress)
            SELECT sink, ?, serving, ?, ? FROM rowrelay_sinks WHERE sink = ? AND serving = ?";
        let save = query(save).bind(self.work.as_str()).bind(progress.rows);
        let save = save.bind(serde_json::to_string(progress)?).bind(self.sink.as_str());
        Ok(self.database.execute(save.bind(self.serving)).await?.rows_affected() > 0)
    }

    pub async fn remove(&self) -> Result<()> {
        let delete = query("DELETE FROM rowrelay_progress WHERE sink = ? AND mode = ?");
        self.database
            .execute(delete.bind(self.sink.as_str()).bind(self.work.as_str()))
            .await
            .map(drop)
    }
}

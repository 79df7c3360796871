//! Dead letters as an operator goes through them: by sink, and a page at a time.

use std::ops::RangeInclusive;

use anyhow::Result;
use rowrelay_mysql::Database;
use serde::Serialize;
use sqlx::mysql::MySqlRow;
use sqlx::{Row, query};

use super::{Parked, read};

/// The dead letters with these ids, of one sink or of all.
pub struct Letters<'a> {
    pub sink: Option<&'a str>,
    pub ids: RangeInclusive<u64>,
}

/// How many dead letters one sink has.
#[derive(Serialize)]
pub struct LetterCount {
    pub sink: String,
    pub count: u64,
    pub newest_id: u64,
}

impl Letters<'_> {
    /// Lists them by id.
    pub async fn page(&self, database: &Database, offset: u64, limit: u64) -> Result<Vec<Parked>> {
        let select = query(
            "SELECT id, sink, table_name, row_key, version, reason, parked_at FROM rowrelay_parked
             WHERE cause = 'refused' AND (? IS NULL OR sink = ?) AND id BETWEEN ? AND ?
             ORDER BY id LIMIT ? OFFSET ?",
        );
        let select = select.bind(self.sink).bind(self.sink);
        let select = select.bind(self.ids.start()).bind(self.ids.end()).bind(limit).bind(offset);
        database.fetch(select).await?.iter().map(read).collect()
    }
}

/// Lists the sinks that have dead letters, those with the most first.
pub async fn letter_counts(database: &Database) -> Result<Vec<LetterCount>> {
    let select = "SELECT sink, COUNT(*) AS letters, MAX(id) FROM rowrelay_parked
        WHERE cause = 'refused' GROUP BY sink ORDER BY letters DESC, sink";
    let count = |row: &MySqlRow| {
        Ok(LetterCount {
            sink: row.try_get_unchecked(0)?,
            count: row.try_get_unchecked(1)?,
            newest_id: row.try_get_unchecked(2)?,
        })
    };
    database.fetch(select).await?.iter().map(count).collect()
}

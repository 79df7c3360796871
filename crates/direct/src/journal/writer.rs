//! Writes a journal sparingly, since every row also goes through the user's binlog and replicas.

use std::mem;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use rowrelay_mysql::Database;
use rowrelay_transport::{Journal, Record};
use sqlx::{Row, query};
use tokio::time::sleep;

use super::{BODY_BYTES, FORMAT};
use crate::lock;

const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
const CHANGES_PER_SECOND: usize = 10_000;
const KEPT_BYTES: u64 = 4 << 20;
/// A journal is trimmed each time that it has grown by this much.
const TRIM_BYTES: u64 = KEPT_BYTES / 16;
/// A row takes about this much room beside its body.
const ROW_BYTES: u64 = 100;
const LEVEL: i32 = 1;

/// Gathers records, and has a task that writes them only while there are any.
pub struct Writer {
    database: Database,
    journal: Journal,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    waiting: Waiting,
    is_writing: bool,
    /// How much more may be written before the next trim. A process begins with one.
    room: u64,
}

#[derive(Default)]
struct Waiting {
    lines: Vec<u8>,
    records: u64,
    changes: usize,
}

impl Waiting {
    /// Returns false if there is no room for the record.
    fn add(&mut self, record: &Record) -> Result<bool> {
        if self.changes >= CHANGES_PER_SECOND {
            return Ok(false);
        }
        let line = serde_json::to_vec(record)?;
        if self.lines.len() + line.len() >= BODY_BYTES {
            return Ok(false);
        }
        self.lines.extend(line);
        self.lines.push(b'\n');
        self.records += 1;
        self.changes += record.changes.len().max(1);
        Ok(true)
    }

    /// How long to wait after writing these.
    fn pause(&self) -> Duration {
        SHORTEST_PAUSE.max(Duration::from_secs_f64(self.changes as f64 / CHANGES_PER_SECOND as f64))
    }
}

impl Writer {
    pub fn new(database: Database, journal: Journal) -> Writer {
        Writer { database, journal, state: Mutex::default() }
    }

    /// Never waits. A record that finds no room is dropped.
    pub fn append(self: &Arc<Self>, records: &[Record]) -> Result<()> {
        let mut state = lock(&self.state);
        for record in records {
            if !state.waiting.add(record)? {
                count_dropped(1);
            }
        }
        if !mem::replace(&mut state.is_writing, true) {
            tokio::spawn(self.clone().write_all());
        }
        Ok(())
    }

    async fn write_all(self: Arc<Self>) {
        while let Some(waiting) = self.take() {
            if let Err(error) = self.write(&waiting.lines).await {
                tracing::debug!(error = format!("{error:#}"), "trace records were dropped");
                count_dropped(waiting.records);
            }
            sleep(waiting.pause()).await;
        }
    }

    fn take(&self) -> Option<Waiting> {
        let mut state = lock(&self.state);
        state.is_writing = state.waiting.records > 0;
        state.is_writing.then(|| mem::take(&mut state.waiting))
    }

    async fn write(&self, lines: &[u8]) -> Result<()> {
        let body = zstd::bulk::compress(lines, LEVEL)?;
        let bytes = body.len() as u64 + ROW_BYTES;
        // Trimming comes first, so that a journal which cannot be trimmed does not grow.
        let room = lock(&self.state).room.checked_sub(bytes);
        if room.is_none() {
            self.trim().await?;
        }
        lock(&self.state).room = room.unwrap_or(TRIM_BYTES);
        let insert = query(
            "INSERT INTO rowrelay_journal (journal, format, bytes, written_at, body)
             VALUES (?, ?, ?, UTC_TIMESTAMP(), ?)",
        );
        let insert = insert.bind(self.journal.name()).bind(FORMAT).bind(bytes).bind(body);
        self.database.execute(insert).await.map(drop)
    }

    /// The sizes are added up here, since a windowed SUM can crash MySQL 8.0.33.
    async fn trim(&self) -> Result<()> {
        let select = query(
            "SELECT id, bytes FROM rowrelay_journal WHERE journal = ? ORDER BY id DESC LIMIT ?",
        );
        let select = select.bind(self.journal.name()).bind(KEPT_BYTES / ROW_BYTES + 1);
        let mut total = 0;
        for row in self.database.fetch(select).await? {
            total += row.try_get_unchecked::<u64, _>(1)?;
            if total > KEPT_BYTES {
                let last: u64 = row.try_get_unchecked(0)?;
                let delete = query("DELETE FROM rowrelay_journal WHERE journal = ? AND id <= ?");
                let delete = delete.bind(self.journal.name()).bind(last);
                return self.database.execute(delete).await.map(drop);
            }
        }
        Ok(())
    }
}

fn count_dropped(records: u64) {
    metrics::counter!("rowrelay_trace_records_dropped_total").increment(records);
}

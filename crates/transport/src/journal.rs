//! Bounded records of what each hop did. They are for looking at: when the transport cannot keep
//! up, records are dropped and changes go on.

use std::time::Duration;

use chrono::{DateTime, Utc};
use rowrelay_change::{Change, Key, Op, TableName, Traceparent, Version};
use serde::{Deserialize, Serialize, Serializer};

const FORMAT: u32 = 1;

/// Which of a journal's records to read.
#[derive(Clone, Copy)]
pub enum Since {
    /// All that it holds, until now.
    Start,
    /// Those from this long ago until now.
    Ago(Duration),
    /// Those that are written from now on, for ever.
    Now,
}

/// One of the two journals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Journal {
    /// Every change, at every hop.
    Trace,
    /// A sample of the core changes. One whose hop is a sink is to be looked for only in that sink.
    Core,
}

/// What one hop did with a batch.
#[derive(Debug, Serialize, Deserialize)]
pub struct Record {
    format: u32,
    /// [`Record::PUBLISHED`], or a sink's name.
    pub hop: String,
    pub table: TableName,
    #[serde(with = "chrono::serde::ts_microseconds")]
    pub at: DateTime<Utc>,
    pub changes: Vec<Brief>,
    pub parked: Vec<Key>,
    /// The changes whose message a subscription published, and no queue wanted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unroutable: Vec<(Key, Version)>,
    /// The changes that would have left a store as it is, and so were not written.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<(Key, Version)>,
    /// The changes that a sink's `where` did not want.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub filtered: Vec<(Key, Version)>,
}

/// A change without its row.
#[derive(Debug, Deserialize)]
pub struct Brief {
    pub key: Key,
    pub version: Version,
    pub op: Op,
    /// In microseconds since 1970.
    pub written_at: i64,
    pub traceparent: Option<Traceparent>,
}

impl Record {
    pub const PUBLISHED: &str = "published";

    pub fn new(hop: &str, table: &TableName, changes: Vec<Brief>) -> Record {
        Record {
            format: FORMAT,
            hop: hop.to_owned(),
            table: table.clone(),
            at: Utc::now(),
            changes,
            parked: Vec::new(),
            unroutable: Vec::new(),
            skipped: Vec::new(),
            filtered: Vec::new(),
        }
    }

    /// Whether this release knows its format.
    pub fn is_readable(&self) -> bool {
        self.format == FORMAT
    }

    /// Names the changes that were not simply applied.
    pub fn except(
        self,
        parked: Vec<Key>,
        unroutable: Vec<(Key, Version)>,
        skipped: Vec<(Key, Version)>,
        filtered: Vec<(Key, Version)>,
    ) -> Record {
        Record { parked, unroutable, skipped, filtered, ..self }
    }
}

impl Brief {
    pub fn of<R>(change: &Change<R>) -> Brief {
        Brief {
            key: change.key.clone(),
            version: change.version,
            op: change.op,
            written_at: change.written_at.timestamp_micros(),
            traceparent: change.traceparent.clone(),
        }
    }

    pub fn seconds_until(&self, moment: DateTime<Utc>) -> f64 {
        (moment.timestamp_micros().saturating_sub(self.written_at) as f64 / 1e6).max(0.0)
    }
}

/// As an array, since there is one for every change at every hop.
impl Serialize for Brief {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (&self.key, self.version, self.op, self.written_at, &self.traceparent).serialize(serializer)
    }
}

impl Journal {
    pub fn name(self) -> &'static str {
        match self {
            Journal::Trace => "trace",
            Journal::Core => "core",
        }
    }
}

#[cfg(test)]
mod fuzz;

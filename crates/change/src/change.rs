use std::collections::HashMap;
use std::fmt;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{AnyRow, Key, Row, Traceparent};

/// An id from the outbox's auto-increment counter. For one key, higher is newer.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct Version(pub u64);

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// What a change did to its row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Op {
    Insert,
    Update,
    Delete,
}

impl Op {
    pub fn as_str(self) -> &'static str {
        match self {
            Op::Insert => "insert",
            Op::Update => "update",
            Op::Delete => "delete",
        }
    }

    /// Reads the outbox's `op` column, which people fill in by hand.
    pub fn parse(text: &str) -> Option<Op> {
        [Op::Insert, Op::Update, Op::Delete]
            .into_iter()
            .find(|op| op.as_str().eq_ignore_ascii_case(text.trim()))
    }
}

/// One change to one row. The table is named by the [`Message`](crate::Message) around it.
///
/// A hop that only passes rows on keeps them as [`RawRow`](crate::RawRow), and saves parsing them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change<R = Row> {
    pub id: Uuid,
    pub key: Key,
    pub op: Op,
    pub version: Version,
    #[serde(with = "chrono::serde::ts_microseconds")]
    pub written_at: DateTime<Utc>,
    /// The whole row: after the change, or before a delete. An insert or update without one was
    /// too large to send, and its consumer reads the row from MySQL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub row: Option<R>,
    /// The previous values of the changed columns, where known. With no `row`, other columns may
    /// have changed too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old: Option<R>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<Traceparent>,
    /// The other key, in the delete and the insert that stand for a change of the primary key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved: Option<Key>,
}

impl<R: AnyRow> Change<R> {
    /// Writes it as JSON, unless its rows make that longer than `most_bytes`. They are then left out.
    pub fn write_json(&self, out: &mut Vec<u8>, most_bytes: usize) -> serde_json::Result<()> {
        let Change { id, op, version, written_at, .. } = *self;
        let (key, traceparent, moved) = (&self.key, self.traceparent.as_ref(), self.moved.as_ref());
        let start = out.len();
        let written_at = written_at.timestamp_micros();
        serde_json::to_writer(
            &mut *out,
            &Head { id, key, op, version, written_at, traceparent, moved },
        )?;
        out.pop();
        let head = out.len();
        for (member, row) in [(r#","row":"#, &self.row), (r#","old":"#, &self.old)] {
            if let Some(row) = row {
                out.extend_from_slice(member.as_bytes());
                row.write_json(out)?;
            }
        }
        if out.len() - start > most_bytes {
            out.truncate(head);
        }
        out.push(b'}');
        Ok(())
    }
}

/// All of a change but its rows.
#[derive(Serialize)]
struct Head<'a> {
    id: Uuid,
    key: &'a Key,
    op: Op,
    version: Version,
    written_at: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    traceparent: Option<&'a Traceparent>,
    #[serde(skip_serializing_if = "Option::is_none")]
    moved: Option<&'a Key>,
}

impl Change {
    /// What a refresh makes of a key: an update if the row is there, otherwise a delete.
    pub fn observed(key: Key, row: Option<Row>, version: Version) -> Change {
        Change {
            // `Uuid::new_v4` would make a system call for every row of a backfill.
            id: uuid::Builder::from_random_bytes(rand::random()).into_uuid(),
            key,
            op: if row.is_some() { Op::Update } else { Op::Delete },
            version,
            written_at: Utc::now(),
            row,
            old: None,
            traceparent: None,
            moved: None,
        }
    }

    /// The row as this change leaves it.
    pub fn after(&self) -> Option<&Row> {
        self.row.as_ref().filter(|_| self.op != Op::Delete)
    }

    pub fn lacks_row(&self) -> bool {
        self.op != Op::Delete && self.row.is_none()
    }

    /// Keeps the highest version of each key, which is all that a store needs.
    pub fn newest_per_key(mut changes: Vec<Change>) -> Vec<Change> {
        let mut newest = HashMap::with_capacity(changes.len());
        for (index, change) in changes.iter().enumerate() {
            let best = newest.entry(&change.key).or_insert((change.version, index));
            *best = (*best).max((change.version, index));
        }
        let mut keep = vec![false; changes.len()];
        newest.into_values().for_each(|(_, index)| keep[index] = true);
        let mut keep = keep.into_iter();
        changes.retain(|_| keep.next() == Some(true));
        changes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_highest_version_of_a_key_is_kept_wherever_it_stands() {
        let change = |key: i64, version| Change::observed(key.into(), None, Version(version));
        let kept = Change::newest_per_key(vec![
            change(1, 5),
            change(2, 1),
            change(1, 3),
            change(2, 4),
            change(1, 5),
        ]);
        let kept: Vec<_> =
            kept.iter().map(|change| (change.key.as_str(), change.version.0)).collect();
        assert_eq!(kept, [("2", 4), ("1", 5)]);
    }
}

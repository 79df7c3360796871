//! Rows as JSON text, for the hops that only pass them on.

use compact_str::CompactString;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use crate::Row;
use crate::row::DETAILS;

/// A row as JSON text. It takes a third of the memory of a [`Row`], and is only copied into a message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RawRow(Vec<u8>);

/// A row in either form.
pub trait AnyRow: Sync {
    fn write_json(&self, out: &mut Vec<u8>) -> serde_json::Result<()>;
}

/// A column's name, spelled as JSON once for all the rows that have it.
pub struct Member {
    name: CompactString,
    spelled: String,
}

/// Writes a row's text value by value, as [`Row`] would write it.
pub struct RowWriter {
    text: Vec<u8>,
    details: serde_json::Map<String, serde_json::Value>,
}

impl RawRow {
    pub fn of(row: &Row) -> Option<RawRow> {
        serde_json::to_vec(row).ok().map(RawRow)
    }

    /// `None` if it is JSON of another kind, or is nested too deeply.
    pub fn parse(&self) -> Option<Row> {
        serde_json::from_slice(&self.0).ok()
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

impl<'de> Deserialize<'de> for RawRow {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<RawRow, D::Error> {
        let text: Box<str> = Box::<RawValue>::deserialize(deserializer)?.into();
        Ok(RawRow(text.into_boxed_bytes().into()))
    }
}

impl AnyRow for RawRow {
    fn write_json(&self, out: &mut Vec<u8>) -> serde_json::Result<()> {
        out.extend_from_slice(&self.0);
        Ok(())
    }
}

impl AnyRow for Row {
    fn write_json(&self, out: &mut Vec<u8>) -> serde_json::Result<()> {
        serde_json::to_writer(out, self)
    }
}

impl Member {
    pub fn new(name: &str) -> Member {
        Member { name: name.into(), spelled: format!("{}:", serde_json::Value::from(name)) }
    }
}

impl RowWriter {
    pub fn with_capacity(bytes: usize) -> RowWriter {
        let mut text = Vec::with_capacity(bytes);
        text.push(b'{');
        RowWriter { text, details: serde_json::Map::new() }
    }

    /// `member` must not be there yet.
    pub fn push(&mut self, member: &Member, value: &(impl Serialize + ?Sized)) -> Option<()> {
        if self.text.len() > 1 {
            self.text.push(b',');
        }
        self.text.extend_from_slice(member.spelled.as_bytes());
        serde_json::to_writer(&mut self.text, value).ok()
    }

    /// See [`Row::detail`].
    pub fn push_detail(&mut self, member: &Member, detail: String) {
        self.details.insert(member.name.to_string(), detail.into());
    }

    pub fn finish(mut self) -> Option<RawRow> {
        if !self.details.is_empty() {
            let details = std::mem::take(&mut self.details);
            self.push(&Member::new(DETAILS), &details)?;
        }
        self.text.push(b'}');
        Some(RawRow(self.text))
    }
}

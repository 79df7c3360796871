//! How a row is written in Redis.

use std::borrow::Cow;

use anyhow::{Context, Result};
use rowrelay_change::Row;
use rowrelay_schema::Schema;
use serde::Serializer;
use serde_json::Value;

use crate::{Format, Settings};

/// An entry's fields. Most are a column unchanged, and are borrowed from the row.
pub struct Entry<'a>(Vec<(&'a str, Cow<'a, Value>)>);

impl<'a> Entry<'a> {
    pub fn of(settings: &'a Settings, schema: &Schema, row: &'a Row) -> Result<Entry<'a>> {
        let mut fields = Vec::with_capacity(row.iter().len() + settings.extra.len());
        let copied = row.iter().filter(|(column, _)| settings.copies(column));
        fields.extend(copied.map(|(column, value)| (column, Cow::Borrowed(value))));
        for (name, field) in settings.computed() {
            fields
                .push((name, field.value(schema, row).with_context(|| format!("field `{name}`"))?));
        }
        Ok(Entry(fields))
    }

    /// What the scripts take: the JSON object, or a JSON array of the hash's fields and values.
    /// It is empty for a hash with no fields, which Redis cannot hold.
    pub fn body(&self, format: Format) -> Result<Vec<u8>> {
        let mut body = Vec::with_capacity(32 * self.0.len());
        let mut json = serde_json::Serializer::new(&mut body);
        if format == Format::Json {
            json.collect_map(self.0.iter().map(|(name, value)| (name, value)))?;
        } else if self.texts().next().is_some() {
            json.collect_seq(self.texts().flat_map(|(name, text)| [name.into(), text]))?;
        }
        Ok(body)
    }

    /// What a reader of this format gets.
    pub fn content(self, format: Format) -> Row {
        match format {
            Format::Json => self.0.into_iter().map(|(name, it)| (name, it.into_owned())).collect(),
            _ => self.texts().map(|(name, text)| (name, text.into())).collect(),
        }
    }

    fn texts(&self) -> impl Iterator<Item = (&str, Cow<'_, str>)> {
        self.0.iter().filter_map(|(name, value)| Some((*name, text(value)?)))
    }
}

/// The tally fields that the row counts towards, as a JSON array; empty if there are none.
pub fn groups(count_by: &[String], row: &Row) -> String {
    let group = |column: &String| Some(format!("{column}\0{}", text(row.get(column)?)?));
    let groups: Vec<_> = count_by.iter().filter_map(group).collect();
    if groups.is_empty() { String::new() } else { Value::from(groups).to_string() }
}

/// In a hash, strings are bare, other values are their JSON text, and NULL is an absent field.
pub fn text(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.into()),
        other => Some(other.to_string().into()),
    }
}

/// Shows that a row has changed, for a cache that does not hold it. The order of its columns and
/// of an array's members does not count, since a view gives no fixed one.
pub fn digest(row: &Row) -> String {
    format!("{:08x}", sum(row.iter().map(|(column, value)| checksum(column, value))))
}

fn checksum(name: &str, value: &Value) -> u32 {
    let inner = match value {
        Value::Array(members) => sum(members.iter().map(|member| checksum("", member))),
        Value::Object(members) => sum(members.iter().map(|(name, value)| checksum(name, value))),
        Value::String(text) => crc32fast::hash(text.as_bytes()),
        other => !crc32fast::hash(other.to_string().as_bytes()),
    };
    crc32fast::hash(&[name.as_bytes(), &inner.to_le_bytes()].concat())
}

fn sum(checksums: impl Iterator<Item = u32>) -> u32 {
    checksums.fold(0, u32::wrapping_add)
}

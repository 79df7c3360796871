//! From a row to its document.

use std::borrow::Cow;

use anyhow::{Context, Result};
use rowrelay_change::{Key, Row};
use rowrelay_schema::Schema;
use serde::{Serialize, Serializer};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::Settings;

/// Holds the key in a document whose `_id` is a hash of it.
pub const KEY_FIELD: &str = "_rowrelay_key";
/// Ids that start this way are ours, so a key that happens to is hashed as well.
const HASHED: &str = "sha256:";
const LONGEST_ID: usize = 512;

/// Borrows what it can from the row, as most fields are a column unchanged.
pub struct Document<'a>(pub Vec<(&'a str, Cow<'a, Value>)>);

impl Serialize for Document<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

/// The key itself, unless it cannot be an `_id`.
pub fn id(key: &Key) -> Cow<'_, str> {
    match key.as_str() {
        key if (1..=LONGEST_ID).contains(&key.len()) && !key.starts_with(HASHED) => key.into(),
        key => format!("{HASHED}{}", hex::encode(Sha256::digest(key))).into(),
    }
}

pub fn key(id: String, document: &Row) -> Key {
    let hashed = document.get(KEY_FIELD).and_then(Value::as_str).filter(|_| id.starts_with(HASHED));
    hashed.map_or_else(|| Key::new(id.as_str()), Key::new)
}

pub fn build<'a>(
    settings: &'a Settings,
    _schema: &Schema,
    key: &Key,
    row: &'a Row,
) -> Result<Document<'a>> {
    let mut document = Vec::with_capacity(row.iter().len());
    match &settings.fields {
        None => document.extend(row.iter().map(|(column, value)| (column, Cow::Borrowed(value)))),
        Some(fields) => {
            for (name, expression) in fields {
                let value = match expression.as_variable().and_then(|column| row.get(column)) {
                    Some(value) => Cow::Borrowed(value),
                    None => Cow::Owned(
                        expression.evaluate(row).with_context(|| format!("field `{name}`"))?,
                    ),
                };
                document.push((name, value));
            }
        }
    }
    if let Cow::Owned(_) = id(key) {
        document.push((KEY_FIELD, Cow::Owned(key.as_str().into())));
    }
    Ok(Document(document))
}

//! From a row to its document.

pub mod date_format;
mod fit;
mod members;

use std::borrow::Cow;

use anyhow::{Context, Result};
use rowrelay_change::{Key, Row};
use rowrelay_schema::Schema;
use serde::{Serialize, Serializer};
use serde_json::Value;
use sha2::{Digest, Sha256};

pub use self::fit::Fit;
use crate::Settings;
use crate::mapping::nearest;

/// Rises when the same config and row give another document. An index's stamp records it.
pub const FORMAT: u32 = 1;
/// Holds the key in a document whose `_id` is a hash of it.
pub const KEY_FIELD: &str = "_rowrelay_key";
/// Ids that start this way are ours, so a key that happens to is hashed as well.
const HASHED: &str = "sha256:";
const LONGEST_ID: usize = 512;

/// Borrows what it can from the row, as most fields are a column unchanged.
pub struct Document<'a>(pub Vec<(Cow<'a, str>, Cow<'a, Value>)>);

impl Serialize for Document<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

impl From<Document<'_>> for Row {
    fn from(document: Document<'_>) -> Row {
        document.0.into_iter().map(|(field, value)| (field, value.into_owned())).collect()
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
    schema: &Schema,
    key: &Key,
    row: &'a Row,
) -> Result<Document<'a>> {
    let mut document = Vec::with_capacity(row.iter().len() + settings.extra.len());
    let mut add = |name: &'a str, mut value: Cow<'a, Value>| {
        match settings.fit(name) {
            Some(fit) => value = fit.apply(&value).map_or(value, Cow::Owned),
            None => document.extend(
                nearest::stand_in(settings, schema, name, &value)
                    .map(|(name, value)| (Cow::Owned(name), Cow::Owned(value))),
            ),
        }
        if schema.revision.is_some() {
            members::fit(settings.fits(), name, &mut value);
        }
        document.push((Cow::Borrowed(name), value));
    };
    for (column, value) in row.iter().filter(|(column, _)| settings.copies(column)) {
        add(column, Cow::Borrowed(value));
    }
    for (name, field) in settings.computed() {
        add(name, field.value(schema, row).with_context(|| format!("field `{name}`"))?);
    }
    if let Cow::Owned(_) = id(key) {
        document.push((KEY_FIELD.into(), Cow::Owned(key.as_str().into())));
    }
    Ok(Document(document))
}

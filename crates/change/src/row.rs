use std::fmt;

use compact_str::CompactString;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::Json;

/// The member of the JSON object that holds the details. No column can have this name.
pub(crate) const DETAILS: &str = "";

/// A row's values by column name, in the table's order. It is a JSON object.
///
/// Thousands are in flight at once, so it is one block of memory with the names inline. A map
/// takes a dozen more allocations for each row, and most of the time of a backfill.
#[derive(Clone, Debug, Default)]
pub struct Row {
    values: Vec<(CompactString, Value)>,
    /// Nearly always empty. See [`Row::detail`].
    details: Vec<(CompactString, String)>,
}

impl Row {
    pub fn with_capacity(columns: usize) -> Row {
        Row { values: Vec::with_capacity(columns), details: Vec::new() }
    }

    /// `column` must not be there yet.
    pub fn push(&mut self, column: &str, value: Value) {
        self.values.push((column.into(), value));
    }

    /// Like [`Row::push`], for a value that may have a detail.
    pub fn push_detailed(&mut self, column: &str, value: Value, detail: Option<String>) {
        self.push(column, value);
        self.details.extend(detail.map(|detail| (column.into(), detail)));
    }

    /// What a column held beyond its JSON value: the SRID of a geometry, or else the value's exact
    /// text, such as `2026-03-00` where the JSON is null. Keys and Canal's format need it.
    pub fn detail(&self, column: &str) -> Option<&str> {
        self.details.iter().find(|(name, _)| name == column).map(|(_, detail)| detail.as_str())
    }

    pub fn has_details(&self) -> bool {
        !self.details.is_empty()
    }

    pub fn clear_details(&mut self) {
        self.details.clear();
    }

    pub fn get_mut(&mut self, column: &str) -> Option<&mut Value> {
        self.values.iter_mut().find(|(name, _)| name == column).map(|(_, value)| value)
    }

    pub fn get(&self, column: &str) -> Option<&Value> {
        self.iter().find(|(name, _)| *name == column).map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Value)> + Clone {
        self.values.iter().map(|(column, value)| (column.as_str(), value))
    }

    pub fn columns(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        self.iter().map(|(column, _)| column)
    }

    /// A column's detail goes with it.
    pub fn retain(&mut self, mut keep: impl FnMut(&str, &Value) -> bool) {
        self.values.retain(|(column, value)| keep(column, value));
        self.details.retain(|(column, _)| self.values.iter().any(|(kept, _)| kept == column));
    }

    /// Keeps the columns whose value or detail is not the one in `other`.
    pub fn retain_different(&mut self, other: &Row) {
        let before = Row { values: Vec::new(), details: self.details.clone() };
        self.retain(|column, value| {
            other.get(column) != Some(value) || other.detail(column) != before.detail(column)
        });
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }
}

/// Null for a column that the row does not have.
impl std::ops::Index<&str> for Row {
    type Output = Value;

    fn index(&self, column: &str) -> &Value {
        self.get(column).unwrap_or(&Value::Null)
    }
}

/// By the values alone, whatever the order of the columns.
impl PartialEq for Row {
    fn eq(&self, other: &Row) -> bool {
        let within = |one: &Row, other: &Row| {
            one.iter().all(|(column, value)| other.get(column) == Some(value))
        };
        self.values == other.values || (within(self, other) && within(other, self))
    }
}

impl<C: AsRef<str>> FromIterator<(C, Value)> for Row {
    fn from_iter<I: IntoIterator<Item = (C, Value)>>(values: I) -> Row {
        let values = values.into_iter().map(|(column, value)| (column.as_ref().into(), value));
        Row { values: values.collect(), details: Vec::new() }
    }
}

impl From<Row> for Value {
    fn from(row: Row) -> Value {
        row.values.into_iter().collect()
    }
}

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let details =
            self.details.iter().map(|(column, detail)| (column.as_str(), detail.as_str()));
        let details = self.has_details().then(|| Value::from_iter(details));
        serializer.collect_map(self.iter().chain(details.iter().map(|all| (DETAILS, all))))
    }
}

impl<'de> Deserialize<'de> for Row {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Row, D::Error> {
        deserializer.deserialize_map(Row::with_capacity(16))
    }
}

impl<'de> Visitor<'de> for Row {
    type Value = Row;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a row")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<Row, A::Error> {
        while let Some((column, Json(value))) = members.next_entry::<CompactString, _>()? {
            match value {
                Value::Object(details) if column == DETAILS => {
                    let text = |(column, detail): (String, Value)| {
                        Some((column.into(), detail.as_str()?.to_owned()))
                    };
                    self.details.extend(details.into_iter().filter_map(text));
                }
                value => self.values.push((column, value)),
            }
        }
        Ok(self)
    }
}

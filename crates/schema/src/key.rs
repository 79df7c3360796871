//! Primary keys: from rows, from what people type, and into SQL.

mod part;

use base64::prelude::*;
use rowrelay_change::{Key, RawRow, Row, TableName};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use self::part::{Part, is_zero};
use crate::table_key::PRIMARY;
use crate::{Column, Kind, Schema};

/// Text that no row of a table could have for its key.
#[derive(Debug, thiserror::Error)]
#[error("the key does not fit the table's key: expected {0}")]
pub struct MalformedKey(String);

impl Column {
    /// Its value in a row, as a key spells it.
    pub fn key_part(&self, row: &Row) -> Value {
        match (&self.kind, row.get(&self.name)) {
            (Kind::Binary { .. }, Some(Value::String(encoded))) => {
                hex::encode(BASE64_STANDARD.decode(encoded).unwrap_or_default()).into()
            }
            // A date with a zero month or day is null in the row, but tells rows apart.
            (_, Some(Value::Null)) => {
                let date = row.detail(&self.name).filter(|date| !is_zero(date));
                date.map(|date| date.replacen(' ', "T", 1)).into()
            }
            (_, value) => value.cloned().unwrap_or_default(),
        }
    }

    /// Whether a key could spell one of its values exactly so.
    pub fn is_key_part(&self, text: &str) -> bool {
        Part::parse(&self.kind, text).is_some_and(|part| join(vec![part.value]).as_str() == text)
    }
}

impl Schema {
    pub fn key_of(&self, row: &Row) -> Key {
        join(self.key.iter().map(|column| column.key_part(row)).collect())
    }

    /// The one spelling of a key that was typed by hand: `[1, "2"]` is `[1,2]`.
    pub fn parse_key(&self, text: &str) -> Result<Key, MalformedKey> {
        Ok(join(self.key_parts(text)?.into_iter().map(|part| part.value).collect()))
    }

    /// The key of an outbox row that has a payload. Where the collation ignores case or accents,
    /// it is spelled as the payload's row spells it.
    pub fn key_of_payload(&self, text: &str, row: &RawRow) -> Result<Key, MalformedKey> {
        // The writer may not know of the config's `key`, and name the row by its primary key.
        if self.index.as_deref().is_some_and(|index| index != PRIMARY)
            && let Some(row) = row.parse()
            && self.key.iter().all(|part| row.get(&part.name).is_some())
        {
            return self.parse_key(self.key_of(&row).as_str());
        }
        let typed = self.parse_key(text)?;
        // The second test saves parsing the row of nearly every payload.
        let member = |column: &Column| format!("{}:{}", json!(column.name), json!(typed));
        let has =
            |member: String| str::from_utf8(row.as_bytes()).is_ok_and(|it| it.contains(&member));
        if !self.key_has_spellings() || matches!(&self.key[..], [column] if has(member(column))) {
            return Ok(typed);
        }
        let stored = row.parse().and_then(|row| self.parse_key(self.key_of(&row).as_str()).ok());
        let is_respelled =
            |key: &Key| *key != typed && self.plain_spelling(key) == self.plain_spelling(&typed);
        Ok(stored.filter(is_respelled).unwrap_or(typed))
    }

    /// The key's columns, as they stand in a row.
    pub fn key_columns(&self, key: &Key) -> Result<Row, MalformedKey> {
        let mut row = Row::with_capacity(self.key.len());
        for (column, part) in self.key.iter().zip(self.key_parts(key.as_str())?) {
            let (value, detail) = match (&column.kind, part.value) {
                (Kind::Binary { .. }, Value::String(digits)) => {
                    (BASE64_STANDARD.encode(hex::decode(digits).unwrap_or_default()).into(), None)
                }
                (kind @ (Kind::Date | Kind::DateTime { .. }), Value::String(iso)) => {
                    let sent = iso.replacen('T', " ", 1).into_bytes();
                    let value = kind.decode(&sent).unwrap_or_default();
                    let detail = kind.detail(&sent, &value);
                    (value, detail)
                }
                (kind, Value::Null) => (Value::Null, kind.zero_date()),
                (_, value) => (value, None),
            };
            row.push_detailed(&column.name, value, detail);
        }
        Ok(row)
    }

    /// Whether a row could have exactly this key.
    pub fn is_key(&self, key: &Key) -> bool {
        self.parse_key(key.as_str()).is_ok_and(|parsed| parsed == *key)
    }

    /// Whether MySQL may take two spellings for one key, as most collations do with `abc` and `ABC`.
    pub fn key_has_spellings(&self) -> bool {
        self.key.iter().any(|column| matches!(column.kind, Kind::Text { .. }))
    }

    /// The key without what its collations ignore: trailing spaces, and usually case and accents.
    pub fn plain_spelling(&self, key: &Key) -> Key {
        let Ok(parts) = self.key_parts(key.as_str()) else { return key.clone() };
        let plain = |(column, part): (&Column, Part)| match (&column.kind, part.value) {
            (Kind::Text { collation, .. }, Value::String(text)) if collation.ends_with("_bin") => {
                text.trim_end_matches(' ').into()
            }
            (Kind::Text { .. }, Value::String(text)) if text.is_ascii() => {
                text.trim_end_matches(' ').to_ascii_lowercase().into()
            }
            (Kind::Text { .. }, Value::String(text)) => {
                let letters: String = text
                    .trim_end_matches(' ')
                    .nfkd()
                    .filter(|&c| !is_combining_mark(c))
                    .nfc()
                    .collect();
                letters.to_lowercase().replace('ß', "ss").into()
            }
            (_, value) => value,
        };
        join(self.key.iter().zip(parts).map(plain).collect())
    }

    /// The SQL of one column's value in a row, unless that does not fit the column's type.
    pub fn literal_of(column: &Column, row: &Row) -> Option<String> {
        let alone = Schema::new(
            TableName { schema: None, table: String::new() },
            Vec::new(),
            vec![column.clone()],
        );
        let literal = alone.key_literals(&alone.key_of(row)).ok()?.pop()?;
        Some(crate::selection::value(column, literal))
    }

    /// The SQL literal for each key column.
    pub(crate) fn key_literals(&self, key: &Key) -> Result<Vec<String>, MalformedKey> {
        Ok(self.key_parts(key.as_str())?.into_iter().map(|part| part.literal).collect())
    }

    fn key_parts(&self, text: &str) -> Result<Vec<Part>, MalformedKey> {
        let parts = match self.key.as_slice() {
            [column] => Part::parse(&column.kind, text).map(|part| vec![part]),
            // Numbers stay text, since a float would round a DECIMAL.
            columns => serde_json::from_str::<Vec<&RawValue>>(text)
                .ok()
                .filter(|values| values.len() == columns.len())
                .and_then(|values| {
                    columns
                        .iter()
                        .zip(values)
                        .map(|(column, value)| Part::parse(&column.kind, &unquoted(value)))
                        .collect()
                }),
        };
        parts.ok_or_else(|| {
            let columns: Vec<_> = self
                .key
                .iter()
                .map(|column| format!("`{}` {}", column.name, column.declared))
                .collect();
            MalformedKey(match columns.as_slice() {
                [column] => column.clone(),
                _ => format!("a JSON array of {}", columns.join(", ")),
            })
        })
    }
}

fn join(mut values: Vec<Value>) -> Key {
    match if values.len() == 1 { values.remove(0) } else { Value::Array(values) } {
        Value::String(text) => Key::new(text),
        other => Key::new(other.to_string()),
    }
}

fn unquoted(value: &RawValue) -> String {
    serde_json::from_str(value.get()).unwrap_or_else(|_| value.get().to_owned())
}

#[cfg(test)]
mod fuzz;

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(types: &[&str], text: &str) -> Option<String> {
        let column = |declared: &&str| {
            let charset = declared.contains("char").then(|| "utf8mb4".to_owned());
            Column::new("k".into(), declared.to_string(), charset.clone(), charset)
        };
        let key: Vec<_> = types.iter().map(column).collect();
        let schema = Schema::new("t".parse().unwrap(), key.clone(), key);
        schema.parse_key(text).ok().map(|key| key.as_str().to_owned())
    }

    #[test]
    fn a_key_has_one_spelling() {
        for (types, typed, key) in [
            (&["int"][..], " 042\r\n", "42"),
            (&["bigint unsigned"], "18446744073709551615", "18446744073709551615"),
            (&["varchar(9)"], " a/b ", " a/b "),
            (&["decimal(6,2)"], "01.5", "1.50"),
            (&["binary(4)"], "0xAB-cd", "abcd0000"),
            (&["datetime(3)"], "2026-01-31 08:30:00.5", "2026-01-31T08:30:00.500"),
            (&["timestamp"], "2026-01-31 08:30:00", "2026-01-31T08:30:00Z"),
            (&["date"], "2026-3-0", "2026-03-00"),
            (&["date"], "2026-02-30", "2026-02-30"),
            (&["datetime"], "0000-00-00 00:00:00", "null"),
            (&["datetime"], "0000-00-00 10:00:00", "0000-00-00T10:00:00"),
            (&["time"], "-8:30:00", "-08:30:00"),
            (&["time"], "-0:00:00", "00:00:00"),
            (&["float"], "-0", "0.0"),
            (&["decimal(6,2)"], "-0", "0.00"),
            (&["int", "decimal(9,6)"], "[1, 0.000001]", r#"[1,"0.000001"]"#),
            (
                &["int", "decimal(20,2)"],
                "[1, 123456789012345678.91]",
                r#"[1,"123456789012345678.91"]"#,
            ),
            (&["uuid"], "123E4567E89B12D3A456426655440000", "123e4567-e89b-12d3-a456-426655440000"),
            (&["inet6"], "A::2:3:4:5:6:07", "a:0:2:3:4:5:6:7"),
            (&["enum('new','old')"], "OLD", "old"),
            (&["int", "varchar(9)"], r#"["1", 23]"#, r#"[1,"23"]"#),
        ] {
            assert_eq!(parse(types, typed).as_deref(), Some(key), "{types:?}");
            assert_eq!(parse(types, key).as_deref(), Some(key), "{types:?}");
        }
    }

    #[test]
    fn text_that_names_no_possible_row_is_malformed() {
        for (types, typed) in [
            (&["int"][..], "1 OR 1=1"),
            (&["int"], ""),
            (&["double"], "NaN"),
            (&["decimal(6,2)"], "1.234"),
            (&["date"], "2026-02-32"),
            (&["timestamp"], "2026-02-30 00:00:00"),
            (&["datetime"], "2026-01-31 08:30:60"),
            (&["time"], "08:30:60"),
            (&["varbinary(4)"], "xyz"),
            (&["uuid"], "123e4567"),
            (&["inet4"], "::1"),
            (&["int", "int"], "1,2"),
            (&["int", "int"], "[1]"),
        ] {
            assert_eq!(parse(types, typed), None, "{types:?} {typed}");
        }
    }
}

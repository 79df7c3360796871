//! Primary keys: from rows, from what people type, and into SQL.

use base64::prelude::*;
use chrono::{NaiveDate, NaiveDateTime, NaiveTime, Timelike};
use rowrelay_change::{Key, Row};
use serde_json::Value;
use serde_json::value::RawValue;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::{Column, Kind, Schema, codec, sql};

#[derive(Debug, thiserror::Error)]
#[error("the key does not fit the primary key: expected {0}")]
pub struct MalformedKey(String);

impl Schema {
    pub fn key_of(&self, row: &Row) -> Key {
        let part = |column: &Column| match (&column.kind, row.get(&column.name)) {
            (Kind::Binary { .. }, Some(Value::String(encoded))) => {
                hex::encode(BASE64_STANDARD.decode(encoded).unwrap_or_default()).into()
            }
            (_, value) => value.cloned().unwrap_or_default(),
        };
        join(self.key.iter().map(part).collect())
    }

    /// The one spelling of a key that was typed by hand: `[1, "2"]` is `[1,2]`.
    pub fn parse_key(&self, text: &str) -> Result<Key, MalformedKey> {
        Ok(join(self.key_parts(text)?.into_iter().map(|part| part.value).collect()))
    }

    /// The key's columns, as they stand in a row.
    pub fn key_columns(&self, key: &Key) -> Result<Row, MalformedKey> {
        let value = |column: &Column, part: Part| match (&column.kind, part.value) {
            (Kind::Binary { .. }, Value::String(digits)) => {
                BASE64_STANDARD.encode(hex::decode(digits).unwrap_or_default()).into()
            }
            (_, value) => value,
        };
        Ok(self
            .key
            .iter()
            .zip(self.key_parts(key.as_str())?)
            .map(|(column, part)| (column.name.clone(), value(column, part)))
            .collect())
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

/// One column of a key. Its literal is built from the parsed value, never from the raw text.
struct Part {
    value: Value,
    literal: String,
}

impl Part {
    fn new(value: impl Into<Value>, literal: impl ToString) -> Option<Part> {
        Some(Part { value: value.into(), literal: literal.to_string() })
    }

    fn parse(kind: &Kind, raw: &str) -> Option<Part> {
        let text = raw.trim();
        match kind {
            Kind::Integer | Kind::Bit => {
                codec::integer(text).and_then(|number| Part::new(number.clone(), number))
            }
            Kind::Float | Kind::Double => {
                let number = text.parse::<f64>().ok()?;
                let stored = if *kind == Kind::Float { f64::from(number as f32) } else { number };
                // Adding zero turns -0 into 0, as the SELECT does.
                let literal = format!("{:e}", stored + 0.0);
                Part::new(kind.decode(literal.as_bytes()).filter(Value::is_number)?, literal)
            }
            Kind::Decimal { scale } => {
                decimal(text, *scale).and_then(|digits| Part::new(&*digits, &digits))
            }
            Kind::Text { charset, collation } => {
                let (charset, collation) = (sql::identifier(charset), sql::identifier(collation));
                Part::new(
                    raw,
                    format!("CONVERT({} USING {charset}) COLLATE {collation}", sql::text(raw)),
                )
            }
            // ENUM and SET sort by number, so they must be compared by number.
            Kind::Enum { labels } => match position(labels, raw) {
                Some(index) => Part::new(&*labels[index], index + 1),
                None => Part::new("", 0).filter(|_| raw.is_empty()),
            },
            Kind::Set { labels } => {
                let listed = || raw.split_terminator(',').map(String::from).collect();
                let chosen: Vec<String> = serde_json::from_str(raw).unwrap_or_else(|_| listed());
                let bits = chosen
                    .iter()
                    .try_fold(0u64, |bits, label| Some(bits | 1 << position(labels, label)?))?;
                let ordered = labels.iter().enumerate().filter(|(index, _)| bits >> index & 1 == 1);
                Part::new(ordered.map(|(_, label)| label.as_str()).collect::<Value>(), bits)
            }
            Kind::Binary { width } => {
                let mut bytes = hex::decode(text.trim_start_matches("0x").replace('-', "")).ok()?;
                bytes.resize(bytes.len().max(width.unwrap_or(0)), 0);
                let digits = hex::encode(bytes);
                Part::new(&*digits, format!("x'{digits}'"))
            }
            Kind::Date | Kind::DateTime { .. } | Kind::Timestamp { .. }
                if text == "null" || text.starts_with("0000-00-00") =>
            {
                Part::new(Value::Null, 0)
            }
            Kind::Date => {
                let day = text.parse::<NaiveDate>().ok()?.to_string();
                Part::new(&*day, format!("'{day}'")).filter(|_| day.len() == 10)
            }
            Kind::DateTime { digits } => {
                let (moment, fraction) = moment(text, *digits)?;
                let iso = format!("{}{fraction}", moment.format("%Y-%m-%dT%H:%M:%S"));
                Part::new(&*iso, format!("'{iso}'"))
            }
            Kind::Timestamp { digits } => {
                let (moment, fraction) = moment(text.trim_end_matches('Z'), *digits)?;
                let unix = format!("{}{fraction}", moment.and_utc().timestamp());
                Part::new(kind.decode(unix.as_bytes())?, format!("FROM_UNIXTIME({unix})"))
            }
            Kind::Time { digits } => {
                let (clock, fraction) = split_fraction(text, *digits)?;
                let (sign, clock) = split_sign(clock, &fraction);
                let (hours, rest) = clock.split_once(':')?;
                let hours = hours.parse::<u16>().ok().filter(|&hours| hours <= 838)?;
                let rest = format!("0:{rest}").parse::<NaiveTime>().ok();
                let rest = rest.filter(|rest| rest.nanosecond() == 0)?.format("%M:%S");
                let time = format!("{sign}{hours:02}:{rest}{fraction}");
                Part::new(&*time, format!("CAST('{time}' AS TIME(6))"))
            }
            Kind::Uuid | Kind::Inet4 | Kind::Inet6 => {
                let spelled = kind.decode(text.as_bytes())?;
                Part::new(spelled.clone(), format!("'{}'", spelled.as_str()?))
            }
            Kind::Json | Kind::Geometry => None,
        }
    }
}

fn position(labels: &[String], wanted: &str) -> Option<usize> {
    let exact = labels.iter().position(|label| label == wanted);
    exact.or_else(|| labels.iter().position(|label| label.to_lowercase() == wanted.to_lowercase()))
}

/// Splits off the fraction and writes it with exactly `digits` digits, as MySQL does.
fn split_fraction(text: &str, digits: usize) -> Option<(&str, String)> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let fraction = fraction.trim_end_matches('0');
    let fits = fraction.len() <= digits && fraction.bytes().all(|byte| byte.is_ascii_digit());
    fits.then(|| {
        (whole, if digits == 0 { String::new() } else { format!(".{fraction:0<digits$}") })
    })
}

/// Zero has no sign.
fn split_sign<'a>(whole: &'a str, fraction: &str) -> (&'static str, &'a str) {
    let zero = !whole.chars().chain(fraction.chars()).any(|c| matches!(c, '1'..='9'));
    whole.strip_prefix('-').map_or(("", whole), |rest| (if zero { "" } else { "-" }, rest))
}

fn decimal(text: &str, scale: usize) -> Option<String> {
    let (whole, fraction) = split_fraction(text, scale)?;
    let (sign, whole) = split_sign(whole, &fraction);
    let digits = (1..=65).contains(&whole.len()) && whole.bytes().all(|byte| byte.is_ascii_digit());
    digits.then(|| format!("{sign}{:0>1}{fraction}", whole.trim_start_matches('0')))
}

fn moment(text: &str, digits: usize) -> Option<(NaiveDateTime, String)> {
    let (whole, fraction) = split_fraction(text, digits)?;
    let moment = whole.replacen(' ', "T", 1).parse::<NaiveDateTime>().ok()?;
    // MySQL rejects a leap second and a year past 9999 outright, which would fail the whole statement.
    let valid =
        moment.date().to_string().len() == 10 && moment.and_utc().timestamp_subsec_nanos() == 0;
    valid.then_some((moment, fraction))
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
        let schema = Schema { table: "t".parse().unwrap(), columns: key.clone(), key, zone: None };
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
            (&["date"], "2026-02-30"),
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

//! How the binlog stores each type. Values become the text that a SELECT would send, and go through
//! the same codec. The client library's own decoder is wrong for several types.

mod mariadb;
pub mod temporal;

use std::borrow::Cow;

use mysql_common::binlog::decimal::{Decimal, decimal_bin_size};
use mysql_common::constants::ColumnType;
use rowrelay_schema::Kind;
use serde_json::Value;

use crate::charset::Charset;
use crate::json;

/// The form in which the binlog holds a column's values.
#[derive(Debug)]
pub enum Stored {
    Integer {
        bytes: usize,
        unsigned: bool,
    },
    Year,
    Bit {
        bytes: usize,
    },
    Float,
    Double,
    Decimal {
        precision: usize,
        scale: usize,
    },
    Date,
    Time {
        digits: usize,
    },
    DateTime {
        digits: usize,
    },
    Timestamp {
        digits: usize,
    },
    /// A label is `None` if its charset cannot be read.
    Enum {
        bytes: usize,
        labels: Vec<Option<String>>,
    },
    Set {
        bytes: usize,
        labels: Vec<Option<String>>,
    },
    /// These follow their length, which takes `prefix` bytes. BINARY(n) is logged without its padding.
    Text {
        prefix: usize,
        charset: Charset,
        width: usize,
    },
    Json {
        prefix: usize,
    },
    Geometry {
        prefix: usize,
    },
}

impl Stored {
    pub fn new(
        kind: ColumnType,
        meta: &[u8],
        unsigned: bool,
        charset: Charset,
        labels: Vec<Option<String>>,
    ) -> Option<Stored> {
        use ColumnType::*;
        let [first, second] =
            [0, 1].map(|index| usize::from(meta.get(index).copied().unwrap_or_default()));
        let integer = |bytes| Stored::Integer { bytes, unsigned };
        let text = |longest: usize, width| Stored::Text {
            prefix: if longest > 255 { 2 } else { 1 },
            charset,
            width,
        };
        Some(match kind {
            MYSQL_TYPE_TINY => integer(1),
            MYSQL_TYPE_SHORT => integer(2),
            MYSQL_TYPE_INT24 => integer(3),
            MYSQL_TYPE_LONG => integer(4),
            MYSQL_TYPE_LONGLONG => integer(8),
            MYSQL_TYPE_YEAR => Stored::Year,
            MYSQL_TYPE_BIT => Stored::Bit { bytes: second + usize::from(first > 0) },
            MYSQL_TYPE_FLOAT => Stored::Float,
            MYSQL_TYPE_DOUBLE => Stored::Double,
            MYSQL_TYPE_NEWDECIMAL if second <= first => {
                Stored::Decimal { precision: first, scale: second }
            }
            MYSQL_TYPE_NEWDATE => Stored::Date,
            MYSQL_TYPE_TIME2 if first <= 6 => Stored::Time { digits: first },
            MYSQL_TYPE_DATETIME2 if first <= 6 => Stored::DateTime { digits: first },
            MYSQL_TYPE_TIMESTAMP2 if first <= 6 => Stored::Timestamp { digits: first },
            MYSQL_TYPE_ENUM => Stored::Enum { bytes: second, labels },
            MYSQL_TYPE_SET => Stored::Set { bytes: second, labels },
            MYSQL_TYPE_VARCHAR => text(first | second << 8, 0),
            MYSQL_TYPE_STRING => {
                // Two bits of the length hide, inverted, in the type's byte.
                let longest = (!first & 0x30) << 4 | second;
                text(longest, longest)
            }
            MYSQL_TYPE_BLOB => Stored::Text { prefix: first, charset, width: 0 },
            MYSQL_TYPE_VECTOR => Stored::Text { prefix: first, charset: Charset::Binary, width: 0 },
            MYSQL_TYPE_JSON => Stored::Json { prefix: first },
            MYSQL_TYPE_GEOMETRY => Stored::Geometry { prefix: first },
            _ => return None,
        })
    }

    pub fn is_bytes(&self) -> bool {
        matches!(self, Stored::Text { charset: Charset::Binary, .. })
    }

    /// Splits one value off the front of `data`.
    pub fn take<'a>(&self, data: &mut &'a [u8]) -> Option<&'a [u8]> {
        let length = match *self {
            Stored::Integer { bytes, .. }
            | Stored::Bit { bytes }
            | Stored::Enum { bytes, .. }
            | Stored::Set { bytes, .. } => bytes,
            Stored::Year => 1,
            Stored::Date => 3,
            Stored::Float => 4,
            Stored::Double => 8,
            Stored::Decimal { precision, scale } => decimal_bin_size(precision, scale),
            Stored::Time { digits } => 3 + digits.div_ceil(2),
            Stored::Timestamp { digits } => 4 + digits.div_ceil(2),
            Stored::DateTime { digits } => 5 + digits.div_ceil(2),
            Stored::Text { prefix, .. } | Stored::Json { prefix } | Stored::Geometry { prefix } => {
                little_endian(data.split_off(..prefix)?).try_into().ok()?
            }
        };
        data.split_off(..length)
    }

    /// Reads what `take` returned, as a value and its detail. `None` if we cannot be sure to give
    /// what a SELECT gives.
    pub fn read(&self, raw: &[u8]) -> Option<(Value, Option<String>)> {
        let (value, has_decimal) = match self {
            Stored::Json { .. } => json::decode(raw)?,
            _ => (self.decode(raw)?, false),
        };
        let detail = if has_decimal { json::exact_text(raw) } else { self.detail(raw, &value) };
        Some((value, detail))
    }

    /// The value of a text column, with no copy. `None` for any other, and where [`Stored::read`] gives none.
    pub fn plain_text<'a>(&self, kind: &Kind, raw: &'a [u8]) -> Option<Cow<'a, str>> {
        match (self, kind) {
            (Stored::Text { charset, .. }, Kind::Text { .. }) if !self.is_bytes() => {
                charset.decode(raw)
            }
            _ => None,
        }
    }

    fn decode(&self, raw: &[u8]) -> Option<Value> {
        let through = |kind: Kind, text: String| kind.decode(text.as_bytes());
        match *self {
            Stored::Integer { unsigned: true, .. } => Some(little_endian(raw).into()),
            Stored::Integer { .. } => Some(signed(raw).into()),
            Stored::Year => Some(
                Some(little_endian(raw))
                    .filter(|&year| year > 0)
                    .map_or(0, |year| year + 1900)
                    .into(),
            ),
            Stored::Bit { .. } => Kind::Bit.decode(raw),
            // The SELECT adds zero too, which turns -0 into 0.
            Stored::Float => through(
                Kind::Float,
                format!("{:e}", f64::from(f32::from_le_bytes(raw.try_into().ok()?)) + 0.0),
            ),
            Stored::Double => Some((f64::from_le_bytes(raw.try_into().ok()?) + 0.0).into()),
            Stored::Decimal { precision, scale } => through(
                Kind::Decimal { scale },
                Decimal::read_bin(raw, precision, scale, false).ok()?.to_string(),
            ),
            Stored::Date
            | Stored::Time { .. }
            | Stored::DateTime { .. }
            | Stored::Timestamp { .. } => {
                temporal::text(self, raw).and_then(|(kind, text)| through(kind, text))
            }
            // Zero stands for a value that was not in the list.
            Stored::Enum { ref labels, .. } => {
                match usize::try_from(little_endian(raw)).ok()?.checked_sub(1) {
                    Some(index) => labels.get(index)?.as_deref().map(Value::from),
                    None => Some("".into()),
                }
            }
            Stored::Set { ref labels, .. } => {
                let chosen = labels
                    .iter()
                    .take(64)
                    .enumerate()
                    .filter(|(index, _)| little_endian(raw) >> index & 1 == 1);
                let chosen =
                    chosen.map(|(_, label)| label.as_deref()).collect::<Option<Vec<_>>>()?;
                through(Kind::Set { labels: Vec::new() }, chosen.join(","))
            }
            Stored::Text { charset: Charset::Binary, width, .. } => {
                let mut padded = raw.to_vec();
                padded.resize(width.max(raw.len()), 0);
                Kind::Binary { width: None }.decode(&padded)
            }
            Stored::Text { charset, .. } => charset.decode(raw).map(Value::from),
            Stored::Json { .. } => json::decode(raw).map(|(value, _)| value),
            Stored::Geometry { .. } => Kind::Geometry.decode(raw),
        }
    }

    /// What `decode` left out when it made `value` of `raw`. See `Row::detail`.
    fn detail(&self, raw: &[u8], value: &Value) -> Option<String> {
        // A table's description has no ordinal for an empty label, and `?` for any emoji.
        let is_unclear = |label: &Option<String>| {
            label
                .as_ref()
                .is_some_and(|label| label.is_empty() || label.chars().any(|c| c.len_utf8() == 4))
        };
        match self {
            Stored::Float | Stored::Double => {
                (*value == 0.0 && raw.last() == Some(&0x80)).then(|| "-0.0".to_owned())
            }
            Stored::Enum { labels, .. } | Stored::Set { labels, .. } => {
                let is_plain =
                    value.as_str().is_some_and(|label| label.is_ascii() && !label.is_empty());
                (!is_plain && labels.iter().any(is_unclear)).then(|| little_endian(raw).to_string())
            }
            Stored::Json { .. } => Kind::Json.detail(raw, value),
            Stored::Geometry { .. } => Kind::Geometry.detail(raw, value),
            _ if value.is_null() => temporal::text(self, raw)
                .and_then(|(kind, text)| kind.detail(text.as_bytes(), value)),
            _ => None,
        }
    }
}

/// The number that an integer, an ENUM or a SET is logged as.
pub fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// The same, for a signed integer.
pub fn signed(bytes: &[u8]) -> i64 {
    let spare_bits = 64 - 8 * bytes.len().clamp(1, 8);
    (little_endian(bytes) << spare_bits).cast_signed() >> spare_bits
}

#[cfg(test)]
mod fuzz;

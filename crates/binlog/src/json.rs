//! MySQL's binary JSON, as its text form would read.

use mysql_common::binlog::decimal::Decimal;
use mysql_common::binlog::jsonb::{self, ObjectKey};
use mysql_common::constants::ColumnType;
use mysql_common::io::ParseBuf;
use rowrelay_schema::canal;
use serde_json::Value;

pub fn decode(bytes: &[u8]) -> Option<Value> {
    if bytes.is_empty() {
        return Some(Value::Null);
    }
    convert(ParseBuf(bytes).parse(()).ok()?)
}

/// The document as Canal writes it, if it holds a DECIMAL. `decode` makes a double of one, and so
/// loses its scale.
pub fn exact_text(bytes: &[u8]) -> Option<String> {
    // Every DECIMAL starts with this byte, which text never has.
    if !bytes.contains(&(ColumnType::MYSQL_TYPE_NEWDECIMAL as u8)) {
        return None;
    }
    let mut has_decimal = false;
    text(ParseBuf(bytes).parse(()).ok()?, &mut has_decimal).filter(|_| has_decimal)
}

fn text(value: jsonb::Value, has_decimal: &mut bool) -> Option<String> {
    let mut inner = |value: jsonb::Value| text(value, has_decimal);
    let mut member = |member: std::io::Result<(ObjectKey, jsonb::Value)>| {
        let (name, value) = member.ok()?;
        Some((name.value().into_owned(), inner(value)?))
    };
    Some(match value {
        jsonb::Value::SmallObject(members) => {
            canal::json_object(members.iter().map(&mut member).collect::<Option<_>>()?)
        }
        jsonb::Value::LargeObject(members) => {
            canal::json_object(members.iter().map(&mut member).collect::<Option<_>>()?)
        }
        jsonb::Value::SmallArray(items) => {
            canal::json_array(items.iter().map(|item| inner(item.ok()?)).collect::<Option<_>>()?)
        }
        jsonb::Value::LargeArray(items) => {
            canal::json_array(items.iter().map(|item| inner(item.ok()?)).collect::<Option<_>>()?)
        }
        jsonb::Value::Opaque(opaque)
            if opaque.value_type() == ColumnType::MYSQL_TYPE_NEWDECIMAL =>
        {
            *has_decimal = true;
            decimal(opaque.data_raw())?
        }
        scalar => canal::json(&convert(scalar)?),
    })
}

fn decimal(packed: &[u8]) -> Option<String> {
    // The library panics on a scale above the precision.
    if packed.get(1) > packed.first() {
        return None;
    }
    Some(Decimal::read_packed(packed, false).ok()?.to_string())
}

fn convert(value: jsonb::Value) -> Option<Value> {
    use ColumnType::{
        MYSQL_TYPE_DATE, MYSQL_TYPE_DATETIME, MYSQL_TYPE_NEWDECIMAL, MYSQL_TYPE_TIME,
        MYSQL_TYPE_TIMESTAMP,
    };
    let item = |item: std::io::Result<jsonb::Value>| convert(item.ok()?);
    let member = |member: std::io::Result<(ObjectKey, jsonb::Value)>| {
        let (name, value) = member.ok()?;
        Some((name.value().into_owned(), convert(value)?))
    };
    match value {
        jsonb::Value::SmallArray(items) => items.iter().map(item).collect(),
        jsonb::Value::LargeArray(items) => items.iter().map(item).collect(),
        jsonb::Value::SmallObject(members) => members.iter().map(member).collect(),
        jsonb::Value::LargeObject(members) => members.iter().map(member).collect(),
        jsonb::Value::Opaque(ref opaque) => match opaque.value_type() {
            MYSQL_TYPE_NEWDECIMAL => serde_json::from_str(&decimal(opaque.data_raw())?).ok(),
            MYSQL_TYPE_DATE | MYSQL_TYPE_TIME | MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIMESTAMP => {
                Some(value.parse().ok()?.into())
            }
            // Bytes, which MySQL prints in a way of its own. Such a row is read by a SELECT.
            _ => None,
        },
        scalar => scalar.try_into().ok(),
    }
}

#[cfg(test)]
mod fuzz;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decimal_with_more_places_than_digits_is_refused() {
        assert_eq!(decode(&[15, 246, 3, 1, 1, 0x85]), Some(0.5.into()));
        assert_eq!(decode(&[15, 246, 3, 0, 1, 0x85]), None);
    }
}

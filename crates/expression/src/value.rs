//! The one way from a row's values into expressions, and the way back to JSON.

use std::borrow::Cow;

use anyhow::{Context, Result};
use minijinja::Value;
use minijinja::value::ValueKind;
use rowrelay_schema::{Kind, Schema};
use serde_json::Value as Json;

use crate::decimal::Decimal;

pub fn null() -> Value {
    Value::from(())
}

/// A member that a JSON value lacks counts as NULL, as it does in MySQL.
pub fn is_null(value: &Value) -> bool {
    value.is_none() || value.is_undefined()
}

pub fn is_list(value: &Value) -> bool {
    matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable)
}

/// The value as it is shown, which for text is the text itself.
pub fn text(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Cow::Borrowed)
}

pub fn as_exact(value: &Value) -> Option<&Decimal> {
    value.downcast_object_ref()
}

/// What an error message calls it. A message must not quote the value itself.
pub fn describe(value: &Value) -> &'static str {
    match value.kind() {
        ValueKind::String => "text",
        ValueKind::Seq | ValueKind::Iterable => "a list",
        ValueKind::Map => "an object",
        ValueKind::None | ValueKind::Undefined => "NULL",
        _ => "a number",
    }
}

pub fn of_column(schema: &Schema, column: &str, json: &Json) -> Value {
    let decimal = match schema.column(column).map(|column| &column.kind) {
        Some(&Kind::Decimal { scale }) => {
            // A payload that an application wrote may hold a number, or fewer places.
            let parsed =
                json.as_str().map_or_else(|| Decimal::parse(&json.to_string()), Decimal::parse);
            parsed.map(|parsed| parsed.cast(parsed.scale().max(scale as i64)))
        }
        _ => None,
    };
    match (decimal, json) {
        (Some(decimal), _) => Value::from_object(decimal),
        (None, Json::String(text)) => text.as_str().into(),
        (None, json) => Value::from_serialize(json),
    }
}

pub fn of_columns<'a>(
    schema: &Schema,
    columns: impl Iterator<Item = (&'a str, &'a Json)>,
) -> Value {
    columns.map(|(column, json)| (column, of_column(schema, column, json))).collect()
}

/// For code that knows nothing of exact numbers: a DECIMAL as its text, and any other as a double.
pub fn plain(value: Value) -> Value {
    match as_exact(&value) {
        Some(exact) if exact.is_decimal() => exact.to_string().into(),
        _ => approximate(value),
    }
}

pub fn approximate(value: Value) -> Value {
    as_exact(&value).map(|exact| exact.to_double().into()).unwrap_or(value)
}

pub fn to_json(value: Value) -> Result<Json> {
    Ok(match value.kind() {
        ValueKind::Seq | ValueKind::Iterable => {
            value.try_iter()?.map(to_json).collect::<Result<_>>()?
        }
        ValueKind::Map => {
            let member = |key: Value| Ok((key.to_string(), to_json(value.get_item(&key)?)?));
            Json::Object(value.try_iter()?.map(member).collect::<Result<_>>()?)
        }
        _ => serde_json::to_value(plain(value)).context("the result does not fit in 64 bits")?,
    })
}

//! Filters that make numbers, or keep them exact.

use anyhow::{Context, Result};
use bigdecimal::BigDecimal;
use minijinja::Value;

use crate::arithmetic::{Number, integer};
use crate::value::{as_exact, is_null, null};

/// `None` if minijinja's own filter will do.
pub fn apply(name: &str, subject: &Value, arguments: &[Value]) -> Option<Result<Value>> {
    let places = || match arguments.first().filter(|places| !is_null(places)) {
        Some(places) => places.as_i64().context("the places are a whole number"),
        None => Ok(0),
    };
    let whole = |truncated: Option<i128>| truncated.map(integer).context("the number is too large");
    Some(match (name, as_exact(subject)) {
        ("round", Some(exact)) => places().map(|places| Value::from_object(exact.round(places))),
        ("round", None) if subject.is_integer() => {
            let exact = Number::of(subject)?.to_exact()?.into_owned();
            places().and_then(|places| whole(exact.round(places).truncate()))
        }
        ("abs", Some(exact)) => Ok(Value::from_object(exact.map(BigDecimal::abs))),
        ("int", Some(exact)) => whole(exact.truncate()),
        ("float", Some(exact)) => Ok(exact.to_double().into()),
        ("bool", Some(exact)) => Ok((!exact.is_zero()).into()),
        _ => return None,
    })
}

/// Unlike `float`, it gives NULL for what is not a number, so that the row is still written.
pub fn number(value: &Value) -> Value {
    let number = Number::read(value);
    number.map_or_else(null, |number| number.to_double().into())
}

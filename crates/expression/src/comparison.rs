//! Comparisons. They are true or false, and never NULL.

use std::cmp::Ordering;

use anyhow::{Result, bail};
use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime};
use minijinja::Value;
use minijinja::value::ValueKind;

use crate::arithmetic::Number;
use crate::tree::Relation;
use crate::value::{describe, is_list, is_null};

/// The tests that are comparisons by another name, as in `select('gt', 5)`.
pub const TESTS: [(&[&str], Relation); 7] = [
    (&["eq", "equalto", "=="], Relation::Equal),
    (&["ne", "!="], Relation::Unequal),
    (&["lt", "lessthan", "<"], Relation::Less),
    (&["le", "<="], Relation::AtMost),
    (&["gt", "greaterthan", ">"], Relation::Greater),
    (&["ge", ">="], Relation::AtLeast),
    (&["in"], Relation::In),
];

pub fn relation_named(test: &str) -> Option<Relation> {
    TESTS.iter().find(|(names, _)| names.contains(&test)).map(|(_, relation)| *relation)
}

pub fn holds(relation: Relation, left: &Value, right: &Value) -> Result<bool> {
    let ordered = |wanted: fn(Ordering) -> bool| order(left, right).is_some_and(wanted);
    Ok(match relation {
        Relation::Equal => equal(left, right),
        Relation::Unequal => !equal(left, right),
        Relation::Less => ordered(Ordering::is_lt),
        Relation::AtMost => ordered(Ordering::is_le),
        Relation::Greater => ordered(Ordering::is_gt),
        Relation::AtLeast => ordered(Ordering::is_ge),
        Relation::In => contains(right, left)?,
    })
}

/// `None` if either is NULL, or they are of kinds that have no order between them.
pub fn order(left: &Value, right: &Value) -> Option<Ordering> {
    if let Some((left, right)) = left.as_str().zip(right.as_str()) {
        return Some(order_of_moments(left, right).unwrap_or_else(|| left.cmp(right)));
    }
    if is_list(left) && is_list(right) {
        let mut pairs = left.try_iter().ok()?.zip(right.try_iter().ok()?);
        return match pairs.find(|(left, right)| !equal(left, right)) {
            Some((left, right)) => order(&left, &right),
            None => Some(left.try_iter().ok()?.count().cmp(&right.try_iter().ok()?.count())),
        };
    }
    // As in MySQL, text that is compared with a number is read as one.
    match (Number::read(left)?, Number::read(right)?) {
        (Number::Integer(left), Number::Integer(right)) => Some(left.cmp(&right)),
        (left, right) => match left.to_exact().zip(right.to_exact()) {
            Some((left, right)) => Some(left.value().cmp(&right.value())),
            None => left.to_double().partial_cmp(&right.to_double()),
        },
    }
}

/// As text, two spellings of one moment would differ. Offsets count only if both have one.
fn order_of_moments(left: &str, right: &str) -> Option<Ordering> {
    Some(match (moment(left)?, moment(right)?) {
        ((left, Some(one)), (right, Some(other))) => {
            left.checked_sub_offset(one).cmp(&right.checked_sub_offset(other))
        }
        ((left, _), (right, _)) => left.cmp(&right),
    })
}

/// The date and time on the clock, and the offset.
fn moment(text: &str) -> Option<(NaiveDateTime, Option<FixedOffset>)> {
    if !matches!(text.as_bytes(), [_, _, _, _, b'-', _, _, b'-', _, _, ..]) || text.len() > 40 {
        return None;
    }
    if let Ok(zoned) = DateTime::parse_from_rfc3339(text) {
        return Some((zoned.naive_local(), Some(*zoned.offset())));
    }
    let midnight = || text.parse::<NaiveDate>().map(NaiveDateTime::from);
    let clock = text.replacen(' ', "T", 1).parse().or_else(|_| midnight());
    clock.ok().map(|clock| (clock, None))
}

fn equal(left: &Value, right: &Value) -> bool {
    if left.kind() == ValueKind::Map && right.kind() == ValueKind::Map {
        let same = |key: Value| match (left.get_item(&key), right.get_item(&key)) {
            (Ok(left), Ok(right)) => !right.is_undefined() && equal(&left, &right),
            _ => false,
        };
        return left.len() == right.len() && left.try_iter().is_ok_and(|mut keys| keys.all(same));
    }
    (is_null(left) && is_null(right)) || order(left, right) == Some(Ordering::Equal)
}

fn contains(container: &Value, item: &Value) -> Result<bool> {
    if let Some(text) = container.as_str() {
        return Ok(!is_null(item) && text.contains(&item.to_string()));
    }
    Ok(match container.kind() {
        ValueKind::None | ValueKind::Undefined => false,
        ValueKind::Seq | ValueKind::Iterable | ValueKind::Map => {
            container.try_iter()?.any(|candidate| equal(&candidate, item))
        }
        _ => bail!("`in` cannot look inside {}", describe(container)),
    })
}

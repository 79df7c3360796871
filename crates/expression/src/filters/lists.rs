//! Filters over the items of a list. Like MySQL's aggregates and CONCAT_WS, they skip NULL.

use std::cmp::Ordering;

use anyhow::Result;
use minijinja::Value;

use crate::tree::Operator;
use crate::value::{as_exact, is_list, is_null, null};
use crate::{arithmetic, comparison};

/// `None` if minijinja's own filter will do.
pub fn apply(name: &str, subject: &Value, arguments: &[Value]) -> Option<Result<Value>> {
    if !is_list(subject) {
        return None;
    }
    let items = subject.try_iter().ok()?;
    let present = |item: &Value| !is_null(item);
    let order =
        |left: &Value, right: &Value| comparison::order(left, right).unwrap_or(Ordering::Equal);
    Some(match name {
        "join" => super::built_in(name, &[&[items.filter(present).collect()], arguments].concat()),
        "sum" => items
            .filter(present)
            .try_fold(0.into(), |sum, item| arithmetic::apply(Operator::Add, &sum, &item)),
        "min" => Ok(items.filter(present).min_by(order).unwrap_or_else(null)),
        "max" => Ok(items.filter(present).max_by(order).unwrap_or_else(null)),
        "map" => {
            let (filter, rest) = (arguments.first()?.as_str()?, &arguments[1..]);
            let mapped = items.map(|item| super::apply(filter, [&[item], rest].concat()));
            mapped.collect::<Result<Vec<_>>>().map(Value::from)
        }
        "sort" if subject.try_iter().ok()?.any(|item| as_exact(&item).is_some()) => {
            let reverse = arguments.first().and_then(|named| named.get_attr("reverse").ok());
            Ok(sort_numbers(items.collect(), reverse.is_some_and(|reverse| reverse.is_true())))
        }
        _ => return None,
    })
}

/// minijinja would put every exact number after all the others.
fn sort_numbers(mut items: Vec<Value>, reverse: bool) -> Value {
    items.sort_by_cached_key(|item| {
        let number = arithmetic::Number::of(item);
        let exact = number.as_ref().and_then(|number| Some(number.to_exact()?.value()));
        (number.map(|number| Value::from(number.to_double())), exact)
    });
    if reverse {
        items.reverse();
    }
    items.into()
}

//! The arithmetic operators.

use std::borrow::Cow;

use anyhow::{Context, Result, bail, ensure};
use minijinja::Value;

use crate::decimal::Decimal;
use crate::tree::Operator;
use crate::value::{as_exact, describe, is_list, is_null, null};

/// The most bytes or items that `*` makes by repeating.
const LONGEST_REPEAT: usize = 1 << 20;

/// A value that can be computed with. As in MySQL, true is 1 and false is 0.
pub enum Number<'a> {
    Integer(i128),
    Exact(Cow<'a, Decimal>),
    Double(f64),
}

impl Number<'_> {
    pub fn of(value: &Value) -> Option<Number<'_>> {
        if let Some(exact) = as_exact(value) {
            Some(Number::Exact(Cow::Borrowed(exact)))
        } else if value.is_number() && !value.is_integer() {
            f64::try_from(value.clone()).ok().map(Number::Double)
        } else {
            i128::try_from(value.clone()).ok().map(Number::Integer)
        }
    }

    /// Also takes text that is a number and nothing else, spaces aside.
    pub fn read(value: &Value) -> Option<Number<'_>> {
        let Some(text) = value.as_str().map(str::trim) else { return Number::of(value) };
        let double = || text.parse().ok().filter(|double: &f64| double.is_finite());
        let exact = Decimal::of_literal(text).map(|exact| Number::Exact(Cow::Owned(exact)));
        double().map(|double| exact.unwrap_or(Number::Double(double)))
    }

    pub fn to_double(&self) -> f64 {
        match self {
            Number::Integer(integer) => *integer as f64,
            Number::Exact(exact) => exact.to_double(),
            Number::Double(double) => *double,
        }
    }

    /// `None` for a double.
    pub fn to_exact(&self) -> Option<Cow<'_, Decimal>> {
        match self {
            Number::Integer(integer) => Some(Cow::Owned(Decimal::of_integer(*integer))),
            Number::Exact(exact) => Some(Cow::Borrowed(exact)),
            Number::Double(_) => None,
        }
    }
}

pub fn apply(operator: Operator, left: &Value, right: &Value) -> Result<Value> {
    if is_null(left) || is_null(right) {
        return Ok(null());
    }
    let Some((one, other)) = Number::of(left).zip(Number::of(right)) else {
        return join_or_repeat(operator, left, right);
    };
    if matches!(operator, Operator::Divide | Operator::FloorDivide | Operator::Remainder)
        && !right.is_true()
    {
        ensure!(operator != Operator::FloorDivide, "`//` cannot divide by zero");
        return Ok(null());
    }
    if let (Number::Integer(one), Number::Integer(other)) = (&one, &other)
        && operator != Operator::Divide
    {
        let result = of_integers(operator, *one, *other);
        return result.map(integer).with_context(|| out_of_range(operator));
    }
    if let Some((one, other)) = one.to_exact().zip(other.to_exact())
        && let Some(exact) = one.apply(operator, &other)?
    {
        return Ok(Value::from_object(exact));
    }
    let double = of_doubles(operator, one.to_double(), other.to_double());
    ensure!(double.is_finite(), out_of_range(operator));
    Ok(double.into())
}

pub fn negate(value: &Value) -> Result<Value> {
    Ok(match Number::of(value) {
        Some(Number::Integer(whole)) => integer(whole.saturating_neg()),
        Some(Number::Exact(exact)) => Value::from_object(exact.map(|number| -number)),
        Some(Number::Double(double)) => (-double).into(),
        None if is_null(value) => null(),
        None => bail!("`-` does not work on {}", describe(value)),
    })
}

/// In its narrowest form, which is the one that every filter takes.
pub fn integer(whole: i128) -> Value {
    i64::try_from(whole).map_or_else(|_| whole.into(), Value::from)
}

fn out_of_range(operator: Operator) -> String {
    format!("the result of `{}` is out of range", operator.symbol())
}

fn of_integers(operator: Operator, left: i128, right: i128) -> Option<i128> {
    match operator {
        Operator::Add => left.checked_add(right),
        Operator::Subtract => left.checked_sub(right),
        Operator::Multiply => left.checked_mul(right),
        Operator::Divide | Operator::FloorDivide => left.checked_div_euclid(right),
        Operator::Remainder => left.checked_rem(right),
        Operator::Power => left.checked_pow(right.try_into().ok()?),
    }
}

fn of_doubles(operator: Operator, left: f64, right: f64) -> f64 {
    match operator {
        Operator::Add => left + right,
        Operator::Subtract => left - right,
        Operator::Multiply => left * right,
        Operator::Divide => left / right,
        Operator::FloorDivide => left.div_euclid(right),
        Operator::Remainder => left % right,
        Operator::Power => left.powf(right),
    }
}

/// `+` joins two texts or two lists, and `*` repeats one.
fn join_or_repeat(operator: Operator, left: &Value, right: &Value) -> Result<Value> {
    let (subject, count) = if left.is_integer() { (right, left) } else { (left, right) };
    match (operator, left.as_str(), right.as_str()) {
        (Operator::Add, Some(left), Some(right)) => Ok([left, right].concat().into()),
        (Operator::Add, ..) if is_list(left) && is_list(right) => {
            Ok(left.try_iter()?.chain(right.try_iter()?).collect())
        }
        (Operator::Multiply, ..)
            if count.is_integer() && (subject.as_str().is_some() || is_list(subject)) =>
        {
            let length = subject.as_str().map(str::len).or(subject.len()).unwrap_or(1).max(1);
            let count = count.as_usize().filter(|count| *count <= LONGEST_REPEAT / length);
            let count = count.with_context(|| out_of_range(operator))?;
            let Some(text) = subject.as_str() else {
                return Ok(std::iter::repeat_n(Vec::from_iter(subject.try_iter()?), count)
                    .flatten()
                    .collect());
            };
            Ok(text.repeat(count).into())
        }
        _ => bail!(
            "`{}` does not work on {} and {}",
            operator.symbol(),
            describe(left),
            describe(right)
        ),
    }
}

//! Exact numbers, with the scales and the rounding of MySQL's DECIMAL.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use anyhow::{Result, ensure};
use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, RoundingMode, Signed, ToPrimitive, Zero};
use minijinja::Value;
use minijinja::value::{DynObject, Object, ObjectRepr};

use crate::tree::Operator;

/// The limits of a DECIMAL.
pub const MOST_DIGITS: i64 = 65;
const MOST_PLACES: i64 = 30;
/// The default of MySQL's `div_precision_increment`.
const QUOTIENT_PLACES: i64 = 4;
/// MySQL computes in words of nine digits.
const WORD: u64 = 9;
/// Far more than a double can tell apart.
const PRECISE_PLACES: i64 = 100;

/// A DECIMAL, or an exact number such as `1.5` or `qty / 2` that may yet meet one.
#[derive(Clone)]
pub struct Decimal {
    /// What MySQL computes on. After a division it has more places than `scale`.
    carried: BigDecimal,
    /// The places that are written.
    scale: i64,
    /// Set while no DECIMAL has had a part in it. Such a number is written as a JSON number, and a
    /// quotient is not cut short.
    precise: Option<BigDecimal>,
}

/// The places of a result, from those of its operands.
pub fn scale_of(operator: Operator, left: i64, right: i64) -> i64 {
    MOST_PLACES.min(match operator {
        Operator::Multiply => left + right,
        Operator::Divide => left + QUOTIENT_PLACES,
        Operator::FloorDivide => 0,
        _ => left.max(right),
    })
}

impl Decimal {
    /// Reads plain digits. An exponent is refused, since it could ask for any amount of memory.
    pub fn parse(text: &str) -> Option<Decimal> {
        let is_plain =
            text.len() <= 100 && text.bytes().all(|c| c.is_ascii_digit() || b"+-.".contains(&c));
        let carried: BigDecimal = is_plain.then(|| text.parse().ok())??;
        Some(Decimal { scale: carried.fractional_digit_count(), carried, precise: None })
    }

    pub fn of_literal(text: &str) -> Option<Decimal> {
        Decimal::parse(text).map(|exact| Decimal { precise: Some(exact.carried.clone()), ..exact })
    }

    pub fn of_integer(integer: i128) -> Decimal {
        Decimal { carried: integer.into(), scale: 0, precise: Some(integer.into()) }
    }

    /// Whether it comes of a DECIMAL, and so is written as a string.
    pub fn is_decimal(&self) -> bool {
        self.precise.is_none()
    }

    pub fn scale(&self) -> i64 {
        self.scale
    }

    /// The digits before the point.
    pub fn whole_digits(&self) -> i64 {
        (self.carried.digits() as i64 - self.carried.fractional_digit_count()).max(0)
    }

    /// The number that it is written as.
    pub fn value(&self) -> BigDecimal {
        let rounded = || self.carried.with_scale_round(self.scale, RoundingMode::HalfUp);
        self.precise.clone().unwrap_or_else(rounded)
    }

    pub fn is_zero(&self) -> bool {
        self.value().is_zero()
    }

    /// Goes through text, which gives the nearest double.
    pub fn to_double(&self) -> f64 {
        self.value().to_plain_string().parse().unwrap_or(f64::NAN)
    }

    pub fn truncate(&self) -> Option<i128> {
        self.value().with_scale(0).to_i128()
    }

    /// As a DECIMAL with exactly this many places.
    pub fn cast(&self, scale: i64) -> Decimal {
        Decimal { carried: self.carried.clone(), scale, precise: None }
    }

    pub fn map(&self, change: impl Fn(&BigDecimal) -> BigDecimal) -> Decimal {
        let precise = self.precise.as_ref().map(&change);
        Decimal { carried: change(&self.carried), scale: self.scale, precise }
    }

    /// Rounds a half away from zero. With negative `places` it rounds to tens, hundreds and so on.
    pub fn round(&self, places: i64) -> Decimal {
        let places = places.clamp(-MOST_DIGITS, MOST_PLACES);
        let round = |number: &BigDecimal| {
            let places = places.min(number.fractional_digit_count());
            number.with_scale_round(places, RoundingMode::HalfUp).with_scale(places.max(0))
        };
        Decimal { scale: places.clamp(0, self.scale), ..self.map(round) }
    }

    /// `None` for a division by zero, and for a power, which is not exact.
    pub fn apply(&self, operator: Operator, other: &Decimal) -> Result<Option<Decimal>> {
        let places = quotient_places(&self.carried, &other.carried);
        let Some(carried) = compute(operator, &self.carried, &other.carried, places) else {
            return Ok(None);
        };
        let precise = self.precise.as_ref().zip(other.precise.as_ref());
        let precise =
            precise.and_then(|(left, right)| compute(operator, left, right, PRECISE_PLACES));
        let result =
            Decimal { carried, scale: scale_of(operator, self.scale, other.scale), precise };
        ensure!(
            result.whole_digits() <= MOST_DIGITS,
            "the result of `{}` has more than {MOST_DIGITS} digits",
            operator.symbol()
        );
        Ok(Some(result))
    }
}

/// `places` is where a quotient is cut off.
fn compute(
    operator: Operator,
    left: &BigDecimal,
    right: &BigDecimal,
    places: i64,
) -> Option<BigDecimal> {
    let (left_scale, right_scale) = (left.fractional_digit_count(), right.fractional_digit_count());
    let common = left_scale.max(right_scale);
    let digits = |number: &BigDecimal, scale| -> BigInt {
        number.with_scale(scale).into_bigint_and_exponent().0
    };
    // The library's own operators choose their scales, and the scale decides a later quotient.
    let (digits, scale) = match operator {
        Operator::Add => (digits(left, common) + digits(right, common), common),
        Operator::Subtract => (digits(left, common) - digits(right, common), common),
        Operator::Multiply => {
            (digits(left, left_scale) * digits(right, right_scale), left_scale + right_scale)
        }
        Operator::Power => return None,
        _ if right.is_zero() => return None,
        Operator::Divide => (digits(left, common + places) / digits(right, common), places),
        Operator::Remainder => (digits(left, common) % digits(right, common), common),
        Operator::FloorDivide => {
            let (left, right) = (digits(left, common), digits(right, common));
            let overshoots = (&left % &right).is_negative();
            (left / &right - if overshoots { right.signum() } else { BigInt::zero() }, 0)
        }
    };
    Some(BigDecimal::new(digits, scale))
}

/// MySQL works a quotient out to a whole number of words, and rounds only the final result.
fn quotient_places(left: &BigDecimal, right: &BigDecimal) -> i64 {
    let [left, right] = [left, right].map(|number| number.fractional_digit_count().unsigned_abs());
    let padded = left.next_multiple_of(WORD) + right.next_multiple_of(WORD);
    padded.max(left + right + QUOTIENT_PLACES.unsigned_abs()).next_multiple_of(WORD) as i64
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.is_decimal() {
            true => self.value().write_plain_string(f),
            false => fmt::Display::fmt(&Value::from(self.to_double()), f),
        }
    }
}

/// minijinja prints the items of a list with this.
impl fmt::Debug for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Object for Decimal {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn is_true(self: &Arc<Self>) -> bool {
        !self.is_zero()
    }

    fn custom_cmp(self: &Arc<Self>, other: &DynObject) -> Option<Ordering> {
        Some(self.value().cmp(&other.downcast_ref::<Decimal>()?.value()))
    }
}

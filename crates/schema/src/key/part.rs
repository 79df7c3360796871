//! Reads one column of a key.

use chrono::{NaiveDateTime, NaiveTime, Timelike};
use serde_json::Value;

use crate::{Kind, codec, sql};

/// One column of a key. Its literal is built from the parsed value, never from the raw text.
pub struct Part {
    pub value: Value,
    /// SQL. For a TIMESTAMP, its seconds since 1970.
    pub literal: String,
}

impl Part {
    fn new(value: impl Into<Value>, literal: impl ToString) -> Option<Part> {
        Some(Part { value: value.into(), literal: literal.to_string() })
    }

    pub fn parse(kind: &Kind, raw: &str) -> Option<Part> {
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
                if text == "null" || (text.starts_with("0000-00-00") && is_zero(text)) =>
            {
                Part::new(Value::Null, 0)
            }
            Kind::Date => {
                let day = day(text).filter(|day| !is_zero(day))?;
                Part::new(&*day, format!("'{day}'"))
            }
            Kind::DateTime { digits } => {
                let iso = moment(text, *digits).filter(|iso| !is_zero(iso))?;
                Part::new(&*iso, format!("'{iso}'"))
            }
            Kind::Timestamp { digits } => {
                let iso = moment(text.trim_end_matches('Z'), *digits)?;
                let (whole, fraction) = iso.split_at_checked(19)?;
                let seconds = whole.parse::<NaiveDateTime>().ok()?.and_utc().timestamp();
                let unix = format!("{seconds}{fraction}");
                Part::new(kind.decode(unix.as_bytes())?, unix)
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
    let zero = is_zero(whole) && is_zero(fraction);
    whole.strip_prefix('-').map_or(("", whole), |rest| (if zero { "" } else { "-" }, rest))
}

fn decimal(text: &str, scale: usize) -> Option<String> {
    let (whole, fraction) = split_fraction(text, scale)?;
    let (sign, whole) = split_sign(whole, &fraction);
    let digits = (1..=65).contains(&whole.len()) && whole.bytes().all(|byte| byte.is_ascii_digit());
    digits.then(|| format!("{sign}{:0>1}{fraction}", whole.trim_start_matches('0')))
}

pub fn is_zero(text: &str) -> bool {
    !text.contains(|c| matches!(c, '1'..='9'))
}

/// MySQL can hold a zero month or day, and the 31st of any month.
fn day(text: &str) -> Option<String> {
    let numbers: Vec<u16> = text.split('-').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    let [year @ ..=9999, month @ ..=12, day @ ..=31] = numbers[..] else { return None };
    Some(format!("{year:04}-{month:02}-{day:02}"))
}

fn moment(text: &str, digits: usize) -> Option<String> {
    let (whole, fraction) = split_fraction(text, digits)?;
    let (date, time) = whole.split_once([' ', 'T'])?;
    // MySQL rejects a leap second outright, which would fail the whole statement.
    let time = time.parse::<NaiveTime>().ok().filter(|time| time.nanosecond() == 0)?;
    Some(format!("{}T{time}{fraction}", day(date)?))
}

//! Writes a date as a mapping's `format` asks, which is in the notation of Java.

use std::fmt::Write;

use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime, Timelike};
use serde_json::Value;

/// How fine a format or a value is. Each digit of a fraction of a second adds one to `SECOND`.
const DAY: usize = 2;
const SECOND: usize = 5;

/// The alternatives of one `format`.
#[derive(Clone, Debug)]
pub struct DateFormats(Vec<Format>);

#[derive(Clone, Debug)]
enum Format {
    Pattern { pieces: Vec<Piece>, fineness: usize },
    EpochSeconds,
    EpochMillis,
}

#[derive(Clone, Debug)]
enum Piece {
    Literal(char),
    Strftime(&'static str),
    /// An offset that is written `Z` when it is zero.
    Offset(&'static str),
    Fraction(usize),
}

impl DateFormats {
    /// `None` if the format takes ISO 8601 as it is. Alternatives that are not understood are left out.
    pub fn parse(format: &str) -> Option<DateFormats> {
        let mut formats = Vec::new();
        for alternative in format.split("||") {
            match alternative.strip_prefix("strict_").unwrap_or(alternative) {
                "date_optional_time"
                | "date_optional_time_nanos"
                | "dateOptionalTime"
                | "iso8601" => return None,
                "epoch_second" => formats.push(Format::EpochSeconds),
                "epoch_millis" => formats.push(Format::EpochMillis),
                name => {
                    let pattern = named(alternative).or(named(name)).unwrap_or(alternative);
                    let sections = 0..=pattern.matches('[').count();
                    formats.extend(sections.filter_map(|kept| Format::of_pattern(pattern, kept)));
                }
            }
        }
        Some(DateFormats(formats))
    }

    /// `None` if `iso` is no date, or is in one of the formats already.
    ///
    /// A pattern with no offset gets the digits of `iso` unshifted, which are what its reader asks by.
    pub fn write(&self, iso: &str) -> Option<Value> {
        let (moment, needed) = read(iso)?;
        let written: Vec<_> = self.0.iter().map(|format| (format, format.write(&moment))).collect();
        if written.iter().any(|(_, value)| value == iso) {
            return None;
        }
        let merit = |format: &Format| match format {
            Format::Pattern { fineness, .. } => {
                (needed.min(*fineness).min(SECOND), needed.min(*fineness))
            }
            Format::EpochMillis => (needed.min(SECOND), 1),
            Format::EpochSeconds => (needed.min(SECOND), 0),
        };
        written.into_iter().rev().max_by_key(|(format, _)| merit(format)).map(|(_, value)| value)
    }
}

/// The moment and how fine it is. Like the server, it takes a value with no offset for UTC.
pub fn read(iso: &str) -> Option<(DateTime<FixedOffset>, usize)> {
    if let Ok(day) = iso.parse::<NaiveDate>() {
        return Some((NaiveDateTime::from(day).and_utc().into(), DAY));
    }
    let unzoned = || iso.parse::<NaiveDateTime>().ok().map(|moment| moment.and_utc().into());
    let fraction = iso
        .split_once('.')
        .map_or(0, |(_, rest)| rest.bytes().take_while(u8::is_ascii_digit).count());
    Some((DateTime::parse_from_rfc3339(iso).ok().or_else(unzoned)?, SECOND + fraction))
}

impl Format {
    /// Keeps the first `kept` of the optional sections, which are in square brackets.
    fn of_pattern(pattern: &str, kept: usize) -> Option<Format> {
        let (mut pieces, mut fineness, mut quoted) = (Vec::new(), 0, false);
        let (mut sections, mut skipping) = (0, 0_usize);
        let mut rest = pattern.chars().peekable();
        while let Some(letter) = rest.next() {
            match letter {
                '\'' if rest.next_if_eq(&'\'').is_none() => quoted = !quoted,
                '[' if !quoted => {
                    sections += 1;
                    skipping += usize::from(sections > kept);
                }
                ']' if !quoted => skipping = skipping.saturating_sub(1),
                _ if skipping > 0 => {}
                _ if quoted || !letter.is_ascii_alphabetic() => pieces.push(Piece::Literal(letter)),
                _ => {
                    let count = 1 + std::iter::from_fn(|| rest.next_if_eq(&letter)).count();
                    // The digits of a fraction may be split between sections.
                    let is_fraction =
                        |piece: &mut Piece| letter == 'S' && matches!(piece, Piece::Fraction(_));
                    let earlier = match pieces.pop_if(is_fraction) {
                        Some(Piece::Fraction(digits)) => digits,
                        _ => 0,
                    };
                    let (piece, unit) = Piece::of(letter, earlier + count)?;
                    fineness = fineness.max(unit);
                    pieces.push(piece);
                }
            }
        }
        Some(Format::Pattern { pieces, fineness })
    }

    fn write(&self, moment: &DateTime<FixedOffset>) -> Value {
        let pieces = match self {
            Format::EpochSeconds => return moment.timestamp().into(),
            Format::EpochMillis => return moment.timestamp_millis().into(),
            Format::Pattern { pieces, .. } => pieces,
        };
        let mut text = String::new();
        for piece in pieces {
            // Writing to a string cannot fail.
            _ = match piece {
                Piece::Literal(character) => text.write_char(*character),
                Piece::Offset(_) if moment.offset().local_minus_utc() == 0 => text.write_char('Z'),
                Piece::Offset(code) | Piece::Strftime(code) => {
                    write!(text, "{}", moment.format(code))
                }
                Piece::Fraction(digits) => {
                    text.write_str(&format!("{:09}", moment.nanosecond())[..*digits])
                }
            };
        }
        text.into()
    }
}

impl Piece {
    /// What a run of one letter stands for, and how fine that is.
    fn of(letter: char, count: usize) -> Option<(Piece, usize)> {
        let (code, fineness) = match (letter, count) {
            ('S', 1..=9) => return Some((Piece::Fraction(count), SECOND + count)),
            ('X', 1 | 2 | 4) => return Some((Piece::Offset("%z"), 0)),
            ('X', 3) | ('X' | 'Z', 5) => return Some((Piece::Offset("%:z"), 0)),
            ('x', 1 | 2 | 4) | ('Z', 1..=3) => ("%z", 0),
            ('x', 3 | 5) => ("%:z", 0),
            ('y' | 'u', 2) => ("%y", 0),
            ('y' | 'u', 1 | 3 | 4) => ("%Y", 0),
            ('M', 1 | 2) => ("%m", 1),
            ('M', 3) => ("%b", 1),
            ('d', 1 | 2) => ("%d", DAY),
            ('D', 3) => ("%j", DAY),
            ('E', 1..=3) => ("%a", 0),
            ('a', 1) => ("%p", 0),
            ('H', 1 | 2) => ("%H", 3),
            ('h', 1 | 2) => ("%I", 3),
            ('m', 1 | 2) => ("%M", 4),
            ('s', 1 | 2) => ("%S", SECOND),
            _ => return None,
        };
        Some((Piece::Strftime(code), fineness))
    }
}

/// The patterns of the server's built-in formats.
fn named(name: &str) -> Option<&'static str> {
    Some(match name {
        "year" => "yyyy",
        "year_month" => "yyyy-MM",
        "date" | "year_month_day" => "yyyy-MM-dd",
        "date_hour" => "yyyy-MM-dd'T'HH",
        "date_hour_minute" => "yyyy-MM-dd'T'HH:mm",
        "date_hour_minute_second" => "yyyy-MM-dd'T'HH:mm:ss",
        "date_hour_minute_second_fraction" | "date_hour_minute_second_millis" => {
            "yyyy-MM-dd'T'HH:mm:ss.SSS"
        }
        "strict_date_time" => "yyyy-MM-dd'T'HH:mm:ss[.SSS][SSS]XXX",
        "date_time" => "yyyy-MM-dd'T'HH:mm:ss.SSS[SSS]XXX",
        "date_time_no_millis" => "yyyy-MM-dd'T'HH:mm:ssXXX",
        "basic_date" => "yyyyMMdd",
        "basic_date_time" => "yyyyMMdd'T'HHmmss.SSSXX",
        "basic_date_time_no_millis" => "yyyyMMdd'T'HHmmssXX",
        _ => return None,
    })
}

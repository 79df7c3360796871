//! The time zone in which a DATETIME is meant.

use std::borrow::Cow;
use std::fmt;

use chrono::FixedOffset;
use chrono_tz::Tz;
use rowrelay_change::Row;
use serde::Deserialize;

use crate::Schema;

/// The config's `time_zone`: a name such as `Asia/Shanghai`, or an offset such as `+08:00`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Zone {
    Named(Tz),
    Fixed(FixedOffset),
}

impl TryFrom<String> for Zone {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Zone, &'static str> {
        let named = text.trim().parse().ok().map(Zone::Named);
        named
            .or_else(|| text.trim().parse().ok().map(Zone::Fixed))
            .ok_or("a time zone is a name such as `Asia/Shanghai`, or an offset such as `+08:00`")
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Zone::Named(zone) => zone.fmt(f),
            Zone::Fixed(offset) => offset.fmt(f),
        }
    }
}

impl Schema {
    /// A row as sinks and expressions see it, from a row as it travels.
    pub fn present<'a>(&self, row: &'a Row) -> Cow<'a, Row> {
        Cow::Borrowed(row)
    }
}

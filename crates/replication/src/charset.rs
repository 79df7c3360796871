//! Text in the binlog is in its column's own charset.

use std::borrow::Cow;

use encoding_rs::{GBK, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// How a column's bytes become text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Charset {
    Binary,
    Utf8,
    Latin1,
    Gbk,
    Utf16Be,
    Utf16Le,
    /// MySQL's tables for these differ in places from everyone else's, so only ASCII is read here.
    AsciiOnly,
    Unknown,
}

impl Charset {
    pub(crate) fn named(name: &str) -> Charset {
        match name {
            "binary" => Charset::Binary,
            "utf8" | "utf8mb3" | "utf8mb4" => Charset::Utf8,
            "latin1" => Charset::Latin1,
            "gbk" => Charset::Gbk,
            "utf16" | "ucs2" => Charset::Utf16Be,
            "utf16le" => Charset::Utf16Le,
            "utf32" | "swe7" => Charset::Unknown,
            _ => Charset::AsciiOnly,
        }
    }

    /// Returns `None` where we cannot be sure to give what a SELECT gives. The row is then read by one.
    pub fn decode(self, bytes: &[u8]) -> Option<Cow<'_, str>> {
        let encoding = match self {
            Charset::Utf8 | Charset::Binary => {
                return std::str::from_utf8(bytes).ok().map(Cow::from);
            }
            Charset::AsciiOnly => {
                return std::str::from_utf8(bytes)
                    .ok()
                    .filter(|text| text.is_ascii())
                    .map(Cow::from);
            }
            Charset::Unknown => return None,
            Charset::Gbk if has_gbk_extension(bytes) => return None,
            Charset::Gbk => GBK,
            Charset::Latin1 => WINDOWS_1252,
            Charset::Utf16Be => UTF_16BE,
            Charset::Utf16Le => UTF_16LE,
        };
        encoding.decode_without_bom_handling_and_without_replacement(bytes)
    }
}

/// Whether the text has a code that GB18030 assigned later, and MySQL's gbk shows as `?`.
fn has_gbk_extension(mut bytes: &[u8]) -> bool {
    loop {
        bytes = match bytes {
            [] => return false,
            [0..=0x7F, rest @ ..] => rest,
            // The blocks of Chinese characters, and the commonest punctuation.
            [0x81..=0xA0, 0x40..=0xFE, rest @ ..]
            | [0xAA..=0xFD, 0x40..=0xA0, rest @ ..]
            | [0xB0..=0xD6 | 0xD8..=0xF7, 0xA1..=0xFE, rest @ ..]
            | [0xD7, 0xA1..=0xF9, rest @ ..]
            | [0xA1 | 0xA3, 0xA1..=0xFE, rest @ ..] => rest,
            _ => return true,
        }
    }
}

#[cfg(test)]
mod fuzz;

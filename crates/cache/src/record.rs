//! What the bookkeeping says of a row or a name. `lua/record.lua` reads it in the same way.

use rowrelay_change::Version;

pub const HASH: &str = "";
pub const STRING: &str = "$";
pub const NO_ENTRY: &str = "!";
pub const PLACED: &str = "@";
pub const INVALIDATED: &str = "~";

/// The note of an invalidated row starts with so many digits of its digest.
pub const DIGEST_DIGITS: usize = 8;

pub struct Record<'a> {
    pub version: Version,
    pub mark: &'a str,
    pub groups: &'a str,
    /// With its line break, as an empty key is a key too.
    pub note: &'a str,
}

impl Record<'_> {
    pub fn parse(text: &str) -> Record<'_> {
        let (text, note) = text.split_at(text.find('\n').unwrap_or(text.len()));
        let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
        let version = Version(text[..text.len() - rest.len()].parse().unwrap_or_default());
        let (mark, groups) = rest.split_at(usize::from(rest.starts_with(['$', '!', '@', '~'])));
        Record { version, mark, groups, note }
    }
}

/// A note that says this, or nothing.
pub fn note(text: Option<&str>) -> String {
    text.map(|text| ["\n", text].concat()).unwrap_or_default()
}

/// Whether a record with this mark says that Rowrelay wrote the entry that its field names.
pub fn has_entry(mark: &str) -> bool {
    mark == HASH || mark == STRING
}

/// The type of the entry that has this mark.
pub fn type_of(mark: &str) -> &'static str {
    if mark == HASH { "hash" } else { "string" }
}

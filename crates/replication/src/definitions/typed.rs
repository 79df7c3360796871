//! A column as it is typed in a statement, and what the server makes of that.

use super::definition::Declared;
use crate::layout::{Collations, label_list};

/// The sizes of TEXT and BLOB, by the most bytes that each holds.
const SIZES: [(&str, u64); 4] =
    [("tiny", 0xFF), ("", 0xFFFF), ("medium", 0xFF_FFFF), ("long", 0xFFFF_FFFF)];
/// Each integer, with its display width when signed and when unsigned.
const INTEGERS: [(&str, u64, u64); 5] = [
    ("tinyint", 4, 3),
    ("smallint", 6, 5),
    ("mediumint", 9, 8),
    ("int", 11, 10),
    ("bigint", 20, 20),
];
const WITH_EMOJI: [&str; 6] = ["utf8mb4", "utf16", "utf16le", "utf32", "gb18030", "binary"];

/// What a statement says of one column.
#[derive(Clone, Debug, Default)]
pub struct Typed {
    pub name: String,
    /// It is in lower case, and never a synonym.
    pub base: String,
    pub numbers: Vec<u64>,
    pub labels: Vec<String>,
    pub is_unsigned: bool,
    pub is_zerofill: bool,
    pub charset: Option<String>,
    pub is_primary: bool,
    pub is_unique: bool,
    pub is_row_end: bool,
    pub is_versioned: bool,
    /// Whether the catalog wrote it, and not a person.
    pub is_listed: bool,
}

impl Typed {
    /// The column that it makes in a table whose default is `charset`.
    pub fn declare(&self, charset: &str, collations: &Collations) -> Declared {
        let base = self.base.as_str();
        let has_text =
            matches!(base, "char" | "varchar" | "enum" | "set") || base.ends_with("text");
        let charset = self.charset.as_deref().unwrap_or(charset);
        let (declared, charset) = match base {
            "enum" | "set" => {
                let kept = if charset == "binary" { &[][..] } else { &[' '] };
                let labels = self.labels.iter().map(|label| label.trim_end_matches(kept));
                (format!("{base}({})", label_list(labels)), Some(charset))
            }
            _ if has_text && charset == "binary" => {
                (self.spell(&base.replace("char", "binary").replace("text", "blob"), 1), None)
            }
            _ if has_text => {
                (self.spell(base, collations.width(charset).unwrap_or(1)), Some(charset))
            }
            _ => (self.spell_number(collations).unwrap_or_else(|| self.spell(base, 1)), None),
        };
        Declared {
            name: self.name.clone(),
            declared,
            has_masked_labels: charset.is_some_and(|charset| WITH_EMOJI.contains(&charset))
                && self.labels.iter().any(|label| label.contains('?')),
            charset: charset.map(String::from),
            is_row_end: self.is_row_end,
        }
    }

    /// `width` is the most bytes that a character takes.
    fn spell(&self, base: &str, width: usize) -> String {
        match (base, self.numbers.as_slice()) {
            ("text" | "blob", &[length @ (1..)]) => {
                sized(base, length.saturating_mul(width as u64))
            }
            ("char" | "binary" | "bit", []) => format!("{base}(1)"),
            ("time" | "datetime" | "timestamp" | "text" | "blob", [0]) | (_, []) => base.to_owned(),
            (_, [length, ..]) => format!("{base}({length})"),
        }
    }

    fn spell_number(&self, collations: &Collations) -> Option<String> {
        let keeps_widths = collations.is_mariadb || self.is_zerofill;
        let integer = INTEGERS.iter().find(|(name, ..)| *name == self.base);
        let spelled = match (self.base.as_str(), self.numbers.as_slice(), integer) {
            ("year", ..) => return Some(if keeps_widths { "year(4)" } else { "year" }.into()),
            ("tinyint", [1], _) if !self.is_unsigned => "tinyint(1)".into(),
            (base, [width @ (1..)], Some(_)) if keeps_widths || self.is_listed => {
                format!("{base}({width})")
            }
            (base, _, Some((_, signed, unsigned))) if keeps_widths => {
                format!("{base}({})", if self.is_unsigned { unsigned } else { signed })
            }
            ("decimal", [] | [0] | [0, 0], _) => "decimal(10,0)".into(),
            ("decimal", [precision], _) => format!("decimal({precision},0)"),
            (base @ ("decimal" | "float" | "double"), [all, scale], _) => {
                format!("{base}({all},{scale})")
            }
            ("float", [(25..)], _) => "double".into(),
            (base @ ("float" | "double"), ..) | (base, _, Some(_)) => base.into(),
            _ => return None,
        };
        let flags = [(self.is_unsigned, " unsigned"), (self.is_zerofill, " zerofill")];
        Some(flags.iter().filter(|(is_set, _)| *is_set).fold(spelled, |all, (_, flag)| all + flag))
    }
}

impl Declared {
    /// Changes its charset as `CONVERT TO CHARACTER SET` does, which lets a TEXT hold as many characters as before.
    pub fn convert(&mut self, charset: &str, collations: &Collations) {
        let Some(former) = &self.charset else { return };
        let size = self.declared.strip_suffix("text");
        if let Some((_, bytes)) = SIZES.iter().find(|(name, _)| Some(*name) == size)
            && let Some((old, new)) = collations.width(former).zip(collations.width(charset))
        {
            self.declared = sized("text", bytes / old.max(1) as u64 * new as u64);
        }
        self.charset = Some(charset.to_owned());
    }
}

fn sized(base: &str, bytes: u64) -> String {
    let size = SIZES.iter().find(|(_, most)| bytes <= *most).map_or("long", |(size, _)| size);
    format!("{size}{base}")
}

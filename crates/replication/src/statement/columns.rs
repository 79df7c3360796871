//! The definition of a column, as an `ALTER TABLE` writes it.

use sqlparser::tokenizer::Token;

use super::Words;

const INTEGERS: [&str; 5] = ["tinyint", "smallint", "mediumint", "int", "bigint"];

/// A stored column. Its default and its comment are left out, since they change no row that exists.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct StatedColumn {
    pub name: String,
    /// The type, spelled as `information_schema` would.
    declared: String,
    pub charset: Option<String>,
    pub collation: Option<String>,
    pub is_required: bool,
    pub is_numbered: bool,
    has_default: bool,
}

impl StatedColumn {
    /// Returns `None` if it has an attribute that is not known here, or is generated.
    pub(super) fn read(mut words: Words) -> Option<StatedColumn> {
        let (name, declared) = (words.name()?, declared(&mut words)?);
        let mut column = StatedColumn { name, declared, ..StatedColumn::default() };
        while !matches!(words.token(), Token::Comma | Token::RParen | Token::EOF) {
            if words.take_phrase("CHARACTER SET") || words.take(&["CHARSET"]) {
                column.charset = Some(words.name()?.to_lowercase());
            } else if words.take(&["COLLATE"]) {
                column.collation = Some(words.name()?.to_lowercase());
            } else if words.take_phrase("NOT NULL") {
                column.is_required = true;
            } else if words.take(&["AUTO_INCREMENT"]) {
                column.is_numbered = true;
            } else if words.take(&["DEFAULT"]) {
                column.has_default = !words.is(&["NULL"]);
                skip_value(&mut words);
            } else if words.take(&["COMMENT", "AFTER"]) || words.take_phrase("ON UPDATE") {
                skip_value(&mut words);
            } else if !words.take(&["NULL", "FIRST"]) {
                return None;
            }
        }
        Some(column)
    }

    /// Whether adding it leaves NULL in every row. Some servers give a TIMESTAMP a default unasked.
    pub(super) fn starts_empty(&self) -> bool {
        let fills_itself =
            ["serial", "timestamp"].iter().any(|name| self.declared.starts_with(name));
        !(self.is_required || self.is_numbered || self.has_default || fills_itself)
    }

    /// Compares with a `COLUMN_TYPE`.
    pub fn has_type(&self, declared: &str) -> bool {
        without_width(&self.declared) == without_width(declared)
    }
}

fn declared(words: &mut Words) -> Option<String> {
    let mut declared = words.name()?.to_lowercase().replace("integer", "int");
    let start = words.at;
    words.skip_brackets();
    for at in start..words.at {
        declared += &match words.text.token(at) {
            Token::SingleQuotedString(member) => format!("'{}'", member.replace('\'', "''")),
            other => other.to_string(),
        };
    }
    for modifier in ["unsigned", "zerofill"] {
        declared.extend(words.take(&[modifier]).then(|| format!(" {modifier}")));
    }
    Some(declared)
}

/// The width of an integer only pads it, and MySQL no longer shows it.
fn without_width(declared: &str) -> String {
    match declared.split_once('(').zip(declared.split_once(')')) {
        Some(((name, _), (_, rest))) if INTEGERS.contains(&name) => format!("{name}{rest}"),
        _ => declared.to_owned(),
    }
}

fn skip_value(words: &mut Words) {
    words.take_token(&Token::Minus);
    words.at += usize::from(*words.token() != Token::LParen);
    words.skip_brackets();
}

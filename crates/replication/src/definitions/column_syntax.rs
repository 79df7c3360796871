//! Reads the definition of one column. It gives `None` for whatever it cannot be sure of.

use sqlparser::tokenizer::Token;

use super::typed::Typed;
use crate::layout::Collations;
use crate::statement::Words;

/// The other names of types. Of two that begin alike, the longer comes first.
#[rustfmt::skip]
const SYNONYMS: &[(&str, &[&str])] = &[
    ("tinyint", &["INT1"]), ("smallint", &["INT2"]), ("mediumint", &["INT3", "MIDDLEINT"]),
    ("int", &["INTEGER", "INT4"]), ("bigint", &["INT8", "SERIAL"]), ("decimal", &["DEC", "NUMERIC", "FIXED"]),
    ("float", &["FLOAT4"]), ("double", &["DOUBLE PRECISION", "REAL", "FLOAT8"]),
    ("varchar", &["CHAR VARYING", "CHARACTER VARYING", "VARCHARACTER", "NVARCHAR", "NCHAR VARCHAR", "NCHAR VARYING"]),
    ("char", &["CHARACTER", "NCHAR"]), ("mediumblob", &["LONG VARBINARY"]), ("mediumtext", &["LONG"]),
];

/// Where `ALTER TABLE` puts a column.
#[derive(Clone, Debug)]
pub enum Place {
    First,
    After(String),
}

/// Reads from the column's name to the end of its item.
pub fn column(mut words: Words, collations: &Collations) -> Option<(Typed, Option<Place>)> {
    let end = words.end_of_item().at;
    let mut typed = Typed { name: name(&mut words)?, ..Typed::default() };
    read_type(&mut words, &mut typed, collations)?;
    let mut place = None;
    while words.at < end && !words.is(&["PARTITION"]) {
        match () {
            () if words.take(&["UNSIGNED"]) => typed.is_unsigned = true,
            () if words.take(&["ZEROFILL"]) => {
                (typed.is_unsigned, typed.is_zerofill) = (true, true)
            }
            () if words.take(&["ASCII"]) => typed.charset = Some("latin1".into()),
            () if words.take(&["UNICODE"]) => typed.charset = Some("ucs2".into()),
            () if words.take(&["BYTE"]) => typed.charset = Some("binary".into()),
            () if take_charset(&mut words, &mut typed.charset, collations) => {}
            () if words.take_phrase("UNIQUE KEY") || words.take(&["UNIQUE"]) => {
                typed.is_unique = true
            }
            () if words.take(&["KEY"]) => typed.is_primary = true,
            () if words.take_phrase("ROW END") => typed.is_row_end = true,
            () if words.take_phrase("WITH SYSTEM VERSIONING") => typed.is_versioned = true,
            () if words.take(&["FIRST"]) => place = Some(Place::First),
            () if words.take(&["AFTER"]) => place = Some(Place::After(name(&mut words)?)),
            () if words.take(&["COLUMN_FORMAT", "STORAGE", "SET"]) => words.at += 1,
            // What follows these may be a name that is spelled like a keyword.
            () if words.take(&["REFERENCES", "CONSTRAINT", "DEFAULT"]) => {
                if !words.is(&["CHECK"]) {
                    skip(&mut words);
                }
            }
            () => {
                if checks_json(words).is_some() {
                    typed.take_as_json(collations);
                }
                skip(&mut words);
            }
        }
    }
    Some((typed, place))
}

fn read_type(words: &mut Words, typed: &mut Typed, collations: &Collations) -> Option<()> {
    if words.take(&["NATIONAL"]) || words.is(&["NCHAR", "NVARCHAR"]) {
        typed.charset = Some("utf8mb3".into());
    }
    typed.is_unsigned = words.is(&["SERIAL"]);
    let synonym = SYNONYMS.iter().find(|(_, all)| all.iter().any(|one| words.take_phrase(one)));
    typed.base = match synonym {
        Some((base, _)) => (*base).to_owned(),
        None => words.name()?.to_lowercase(),
    };
    match typed.base.as_str() {
        "bool" | "boolean" => (typed.base, typed.numbers) = ("tinyint".into(), vec![1]),
        "geometrycollection" if !collations.is_mariadb => typed.base = "geomcollection".into(),
        _ => {}
    }
    let has_labels = matches!(typed.base.as_str(), "enum" | "set");
    if words.take_token(&Token::LParen) {
        loop {
            match words.token() {
                Token::Number(digits, _) if !has_labels => typed.numbers.push(digits.parse().ok()?),
                Token::SingleQuotedString(label) | Token::DoubleQuotedString(label) => {
                    typed.labels.push(legible(label.clone())?)
                }
                _ => return None,
            }
            words.at += 1;
            if !words.take_token(&Token::Comma) {
                break;
            }
        }
        words.take_token(&Token::RParen).then_some(())?;
    }
    (*words.token() != Token::Period).then_some(())
}

impl Typed {
    /// MariaDB's JSON is a LONGTEXT with a check.
    pub fn take_as_json(&mut self, collations: &Collations) {
        if collations.is_mariadb && self.base == "longtext" {
            self.base = "json".into();
        }
    }
}

/// The column of a `CHECK (json_valid(column))` that starts here.
pub fn checks_json(mut words: Words) -> Option<String> {
    let opens = |keyword| words.take(&[keyword]) && words.take_token(&Token::LParen);
    ["CHECK", "JSON_VALID"].into_iter().all(opens).then_some(())?;
    let column = words.name()?;
    (words.take_token(&Token::RParen) && words.take_token(&Token::RParen)).then_some(column)
}

/// Passes a charset or a collation, if one is next. `DEFAULT` gives the empty name, for unknown.
pub fn take_charset(
    words: &mut Words,
    charset: &mut Option<String>,
    collations: &Collations,
) -> bool {
    let is_collation = words.take(&["COLLATE"]);
    let mut phrases = ["CHARSET", "CHARACTER SET", "CHAR SET"].into_iter();
    if !is_collation && !phrases.any(|phrase| words.take_phrase(phrase)) {
        return false;
    }
    words.take_token(&Token::Eq);
    let named = match words.token() {
        Token::Word(word) => word.value.as_str(),
        Token::SingleQuotedString(name) | Token::DoubleQuotedString(name) => name,
        _ => "",
    };
    words.at += 1;
    let named = Collations::proper_name(named.split('_').next().unwrap_or_default());
    match collations.width(&named) {
        Some(_) => *charset = Some(named),
        // Some of MariaDB's collations suit several charsets.
        None if is_collation => {}
        None => *charset = Some(String::new()),
    }
    true
}

/// A column's name. MariaDB lets its table stand before it, which is not read here.
pub fn name(words: &mut Words) -> Option<String> {
    legible(words.name()?).filter(|_| *words.token() != Token::Period)
}

fn legible(text: String) -> Option<String> {
    Some(text).filter(|text| !text.contains(char::REPLACEMENT_CHARACTER))
}

/// Passes one token, or a pair of brackets and what it holds.
pub fn skip(words: &mut Words) {
    match words.token() {
        Token::LParen => words.skip_brackets(),
        _ => words.at += 1,
    }
}

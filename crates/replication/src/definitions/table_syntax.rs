//! Reads what `CREATE TABLE` and `ALTER TABLE` do to columns, and passes over the rest.
//!
//! It works on tokens because the SQL parser refuses a whole statement for one option that it does
//! not know, and a Canal destination would then have to wait.

use rowrelay_schema::same_column;
use sqlparser::tokenizer::Token;

use super::clause::Clause;
use super::column_syntax::{checks_json, column, name, skip, take_charset};
use crate::layout::Collations;
use crate::statement::{Words, alter, names_primary};

/// These begin an item of a table that is not a column, and none of them can be a bare name.
const NOT_COLUMNS: &[&str] =
    &["CONSTRAINT", "PRIMARY", "UNIQUE", "INDEX", "KEY", "FULLTEXT", "SPATIAL", "FOREIGN", "CHECK"];

/// The clauses that would make the table out of an empty one, from the words after its name.
pub fn created(mut words: Words, collations: &Collations) -> Option<Vec<Clause>> {
    let mut clauses = Vec::new();
    let mut list = words;
    list.take_token(&Token::LParen).then_some(())?;
    for item in list.items() {
        add(item, &mut clauses, collations)?;
    }
    for checked in (list.at..list.text.len()).filter_map(|at| checks_json(list.moved_to(at))) {
        for clause in &mut clauses {
            if let Clause::Add { typed, .. } = clause
                && same_column(&typed.name, &checked)
            {
                typed.take_as_json(collations);
            }
        }
    }
    words.skip_brackets();
    words.items().for_each(|item| options(item, &mut clauses, collations));
    Some(clauses)
}

/// Reads the words after the table's name. There are no clauses if it leaves the columns alone.
pub fn altered(words: Words, collations: &Collations) -> Option<Vec<Clause>> {
    let mut clauses = Vec::new();
    for mut item in alter::clauses(words) {
        // A list of names follows these, and no other clause can.
        if item.is(&["ORDER"]) || item.moved_to(item.at + 1).is(&["PARTITION"]) {
            break;
        } else if item.take(&["ADD"]) {
            item.take(&["COLUMN"]);
            let if_absent = item.take_condition();
            let is_list = item.take_token(&Token::LParen);
            let first = clauses.len();
            for item in item.items().take(if is_list { usize::MAX } else { 1 }) {
                add(item, &mut clauses, collations)?;
            }
            for clause in &mut clauses[first..] {
                if let Clause::Add { is_conditional, .. } = clause {
                    *is_conditional = if_absent;
                }
            }
        } else if item.take(&["DROP"]) {
            clauses.extend(dropped(item)?);
        } else if item.take(&["MODIFY", "CHANGE"]) {
            let renames = item.follows(&["CHANGE"]);
            item.take(&["COLUMN"]);
            let is_conditional = item.take_condition();
            let old = if renames { name(&mut item)? } else { name(&mut { item })? };
            let (typed, place) = column(item, collations)?;
            clauses.push(Clause::Change { old, typed, place, is_conditional });
        } else if item.take_phrase("RENAME COLUMN") {
            let (is_conditional, old) = (item.take_condition(), name(&mut item)?);
            item.take(&["TO"]);
            clauses.push(Clause::Rename { old, new: name(&mut item)?, is_conditional });
        } else if item.take_phrase("CONVERT TO") {
            let mut charset = None;
            take_charset(&mut item, &mut charset, collations);
            clauses.push(Clause::Convert(charset.filter(|to| !["", "binary"].contains(&&**to))?));
        } else if !item.is(&["ALTER", "RENAME"]) {
            options(item, &mut clauses, collations);
        }
    }
    Some(clauses)
}

/// One item of a table: a column, an index or a constraint.
fn add(mut item: Words, clauses: &mut Vec<Clause>, collations: &Collations) -> Option<()> {
    if item.take_phrase("SYSTEM VERSIONING") {
        clauses.push(Clause::Versioning(true));
    } else if item.is(NOT_COLUMNS) {
        clauses.extend(index(item, collations));
    } else if !["PERIOD FOR", "PERIOD IF", "VECTOR KEY", "VECTOR INDEX"]
        .iter()
        .any(|phrase| item.take_phrase(phrase))
    {
        let (typed, place) = column(item, collations)?;
        clauses.push(Clause::Add { typed, place, is_conditional: false });
    }
    Some(())
}

/// What an index or a constraint means for the rows that are logged.
pub fn index(mut item: Words, collations: &Collations) -> Option<Clause> {
    let (end, mut is_primary, mut is_unique) = (item.end_of_item().at, false, false);
    while !item.take_token(&Token::LParen) {
        (item.at < end && !item.is(&["CHECK", "FOREIGN"])).then_some(())?;
        is_primary |= item.is(&["PRIMARY"]);
        is_unique |= item.is(&["UNIQUE"]);
        item.at += 1;
    }
    if is_primary {
        // MariaDB's `WITHOUT OVERLAPS` names a period. Its rows are then read as having no key.
        let part = |mut part: Words| name(&mut part).filter(|_| !part.is(&["WITHOUT"]));
        return Some(Clause::AddKey(
            item.items().map(part).collect::<Option<_>>().unwrap_or_default(),
        ));
    }
    // MariaDB keeps a hash for a unique key that is long, and MySQL a column for each expression.
    let has_expression = item.items().any(|part| *part.token() == Token::LParen);
    (has_expression || is_unique && collations.is_mariadb).then_some(Clause::Hide)
}

/// The outer `None` is for a clause that is not understood.
fn dropped(mut item: Words) -> Option<Option<Clause>> {
    Some(match () {
        () if item.take(&["PRIMARY"]) => Some(Clause::DropKey),
        () if item.take(&["INDEX", "KEY", "CONSTRAINT"]) => {
            names_primary(item).then_some(Clause::DropKey)
        }
        () if item.take_phrase("SYSTEM VERSIONING") => Some(Clause::Versioning(false)),
        () if item.is(NOT_COLUMNS) || item.take_phrase("PERIOD FOR") => None,
        () if item.take_phrase("PERIOD IF") => None,
        () => {
            item.take(&["COLUMN"]);
            let is_conditional = item.take_condition();
            Some(Clause::Drop { old: name(&mut item)?, is_conditional })
        }
    })
}

fn options(mut item: Words, clauses: &mut Vec<Clause>, collations: &Collations) {
    let (end, mut charset) = (item.end_of_item().at, None);
    while item.at < end && !item.is(&["PARTITION"]) {
        if item.take_phrase("WITH SYSTEM VERSIONING") {
            clauses.push(Clause::Versioning(true));
        } else if !take_charset(&mut item, &mut charset, collations) {
            skip(&mut item);
        }
    }
    clauses.extend(charset.map(Clause::Charset));
}

//! The clauses of an `ALTER TABLE`.

use rowrelay_change::TableName;
use sqlparser::tokenizer::Token;

use super::{Ddl, DdlKind, Words};

/// Splits the words that follow the table's name.
pub fn clauses(mut words: Words<'_>) -> impl Iterator<Item = Words<'_>> {
    words.skip_wait();
    words.items()
}

pub fn new_name(mut clause: Words) -> Option<TableName> {
    (clause.take(&["RENAME"]) && !clause.is(&["COLUMN", "INDEX", "KEY"])).then_some(())?;
    _ = clause.take(&["TO", "AS"]) || clause.take_token(&Token::Eq);
    clause.table()
}

/// The table that a partition is exchanged with, or that MariaDB converts into or out of one.
pub fn other_table(clause: Words) -> Option<Ddl> {
    clause.is(&["EXCHANGE", "CONVERT"]).then_some(())?;
    let keyword =
        (clause.at..clause.end_of_item().at).find(|&at| clause.text.is(at, &["TABLE"]))?;
    let kind = match clause.moved_to(keyword) {
        keyword if keyword.follows(&["CONVERT"]) => DdlKind::Erase,
        keyword if keyword.follows(&["TO"]) => DdlKind::Create,
        _ => DdlKind::Alter,
    };
    Some(Ddl { kind, table: clause.moved_to(keyword + 1).table()?, former: None })
}

pub fn renamed_column(mut clause: Words) -> Option<(String, String)> {
    (clause.take(&["CHANGE"]) || clause.take_phrase("RENAME COLUMN")).then_some(())?;
    clause.take(&["COLUMN"]);
    clause.take_condition();
    // MariaDB lets a column's name have its table before it.
    let old = clause.table()?.table;
    clause.take(&["TO"]);
    Some((old, clause.table()?.table))
}

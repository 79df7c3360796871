//! The tables and routines that a write, or the body of a trigger, routine or view, names.
//!
//! The parser knows no stored program and no `LOAD DATA`, so this reads tokens, and names too much
//! where they leave a doubt. A syntax tree then narrows down a write that joins several tables.

use std::collections::BTreeSet;

use rowrelay_change::TableName;
use rowrelay_syntax::functions::is_built_in;
use sqlparser::tokenizer::Token;

use super::Words;

const MODIFIERS: &[&str] = &["LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "QUICK", "IGNORE", "INTO"];
/// These are reserved, so none of them can be an alias.
const AFTER_TABLES: &[&str] =
    &["WHERE", "SET", "GROUP", "ORDER", "HAVING", "LIMIT", "UNION", "INTO"];

/// What is done with something that has a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Use {
    Read,
    Insert,
    Update,
    Delete,
    Function,
    Procedure,
}

pub type Mentions = BTreeSet<(Use, TableName)>;

/// What is going on within one pair of brackets.
#[derive(Clone, Default)]
struct Level {
    /// What is done to the tables that `FROM` lists. In `EXTRACT(… FROM …)` it lists none.
    from: Option<Use>,
    /// The list of tables that is being read.
    list: Option<Use>,
    has_join: bool,
    inserted: Option<TableName>,
}

/// Reads from here to the end. It returns `None` if something may be missing.
pub fn mentions(mut words: Words) -> Option<Mentions> {
    let (mut found, mut outer, mut level) = (Mentions::new(), Vec::new(), Level::default());
    let (mut expects_table, mut derived) = (false, BTreeSet::new());
    while words.at < words.text.len() {
        let (here, is_table) = (words, std::mem::take(&mut expects_table));
        let is_call = *words.text.token(words.at + 1) == Token::LParen;
        words.at += 1;
        match here.token() {
            Token::LParen => {
                let list = level.list.filter(|_| is_table);
                outer.push(std::mem::replace(&mut level, Level { list, ..Level::default() }));
                expects_table = is_table;
            }
            Token::RParen => level = outer.pop().unwrap_or_default(),
            Token::SemiColon => level = Level::default(),
            Token::Comma => expects_table = level.list.is_some(),
            // ODBC's joins are not read, nor is a bracket that may hold either tables or columns.
            Token::LBrace => return None,
            _ if here.is(&["USING"])
                && is_call
                && level.list == Some(Use::Delete)
                && !level.has_join =>
            {
                return None;
            }
            _ if here.is(&["SELECT"]) => (level.from, level.list) = (Some(Use::Read), None),
            _ if here.is(&["TABLE"]) => (level.list, expects_table) = (Some(Use::Read), true),
            _ if here.is(&["FROM"]) => {
                (level.list, expects_table) = (level.from, level.from.is_some())
            }
            _ if here.is(&["JOIN", "STRAIGHT_JOIN", "USING"]) => {
                let lists_columns = here.is(&["USING"]) && is_call;
                level.has_join |= !here.is(&["USING"]);
                expects_table = level.list.is_some() && !lists_columns && !here.follows(&["FOR"]);
            }
            _ if here.is(AFTER_TABLES) && !here.follows(&["FOR", "CHARACTER"]) => level.list = None,
            _ if here.is(&["DELETE"]) => level.from = Some(Use::Delete),
            _ if here.is(&["UPDATE"]) && here.follows(&["KEY", "FOR"]) => {
                level.list = None;
                found.extend(level.inserted.clone().map(|table| (Use::Update, table)));
            }
            _ if here.is(&["UPDATE"]) => {
                while words.take(MODIFIERS) {}
                (level.list, expects_table) = (Some(Use::Update), true);
            }
            _ if here.is(&["INSERT", "REPLACE"]) && !is_call => {
                while words.take(MODIFIERS) {}
                words.take(&["TABLE"]);
                let table = words.table()?;
                found.extend(here.is(&["REPLACE"]).then(|| (Use::Delete, table.clone())));
                found.insert((Use::Insert, table.clone()));
                level = Level { inserted: Some(table), ..Level::default() };
            }
            _ if here.is(&["CALL"]) => drop(found.insert((Use::Procedure, words.table()?))),
            Token::Word(_) if is_table && here.is(&["WITH", "VALUES"]) => level.list = None,
            Token::Word(_) if is_table && here.is(&["DUAL", "LATERAL"]) => {}
            Token::Word(word) => {
                words = here;
                // `t.*` names nothing.
                let Some(name) = words.table() else { continue };
                let (is_bare, is_call) = (words.at == here.at + 1, *words.token() == Token::LParen);
                if is_bare && defines_query(words) {
                    derived.insert(word.value.clone());
                } else if is_call
                    && !(is_bare && is_built_in(&word.value))
                    && !here.follows(&["AS"])
                {
                    found.insert((Use::Function, name));
                } else if let Some(list) = level.list.filter(|_| is_table && !is_call)
                    && !(is_bare && list == Use::Read && derived.contains(&word.value))
                {
                    found.insert((list, name));
                }
            }
            _ => {}
        }
    }
    words.is_certain.then_some(found)
}

/// The same for `LOAD DATA`, whose later clauses have words of their own.
pub fn mentions_of_load(words: Words) -> Option<Mentions> {
    let mut target = words.find(&["INTO"])?;
    let replaces = target.follows(&["REPLACE"]);
    target.take_phrase("INTO TABLE").then_some(())?;
    let table = target.table()?;
    let mut found = target.find(&["SET"]).map_or(Some(Mentions::new()), mentions)?;
    found.extend(replaces.then(|| (Use::Delete, table.clone())));
    found.insert((Use::Insert, table));
    words.is_certain.then_some(found)
}

/// Whether `AS (` or `(columns) AS (` is next, as after the name that `WITH` gives a query.
fn defines_query(mut words: Words) -> bool {
    if words.take_token(&Token::LParen) {
        while words.name().is_some() && words.take_token(&Token::Comma) {}
        words.take_token(&Token::RParen);
    }
    words.take(&["AS"]) && words.take_token(&Token::LParen) && words.is(&["SELECT", "WITH"])
}

//! A view as the config gives it, and what it needs of each table.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rowrelay_change::TableName;
use rowrelay_engine::fingerprint;
use rowrelay_mysql::Database;
use rowrelay_runtime::Lookalike;
use rowrelay_schema::Zone;
use serde::Deserialize;
use sqlparser::tokenizer::{Token, Word};

use crate::analysis::Analysis;
use crate::catalog::{Base, Catalog};
use crate::text::Text;

const LONGEST_BYTES: usize = 64 << 10;

/// The text of one `SELECT`, which may or may not be one that can be followed.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Query(pub(crate) Arc<Text>);

/// What the config says that a view is.
#[derive(Clone)]
pub struct Definition {
    pub name: TableName,
    /// The output columns that tell its rows apart.
    pub key: Vec<String>,
    pub query: Query,
    pub zone: Option<Zone>,
}

/// What a view needs of one table.
#[derive(Clone, PartialEq)]
pub struct Need {
    /// It is spelled as MySQL spells it, and has no schema if that is the connection's.
    pub table: TableName,
    /// All that the view reads, and the key.
    pub columns: Vec<String>,
    /// The columns whose values lead to the view's keys.
    pub links: Vec<String>,
    /// The primary key. If there is none, some columns that stand for one and need not be unique.
    pub key: Vec<String>,
    pub has_primary_key: bool,
    /// Whether an update or a delete that gives only its key costs the view a reconcile.
    pub needs_old_values: bool,
    /// It changes with what the view needs, and with the way in which it uses that.
    pub hash: String,
}

impl TryFrom<String> for Query {
    type Error = anyhow::Error;

    fn try_from(source: String) -> Result<Query> {
        ensure!(
            source.len() <= LONGEST_BYTES,
            "`query` is longer than 64 KiB; put a part of it into a MySQL view"
        );
        let text = Text::new(source.trim_start_matches('\u{feff}'));
        let text = text.map_err(|error| anyhow::anyhow!("`query` is not SQL: {error}"))?;
        if let Some(lookalike) = (0..text.len()).find_map(|index| pasted(text.token(index))) {
            anyhow::bail!("`query` is not SQL: {lookalike}");
        }
        let first = (0..text.len()).find(|&index| *text.token(index) != Token::LParen);
        first
            .filter(|&first| text.is(first, &["SELECT", "WITH"]))
            .context("`query` must be one SELECT")?;
        let has_second = (0..text.len()).any(|index| *text.token(index) == Token::SemiColon);
        ensure!(!has_second, "`query` must be one SELECT, and has several statements");
        let writes =
            text.is(text.find_clause(0, &["SELECT", "UPDATE", "DELETE"]), &["UPDATE", "DELETE"]);
        ensure!(!writes && !text.has(&["INTO"]), "`query` must be one SELECT that writes nothing");
        Ok(Query(text.into()))
    }
}

/// MySQL would take such a space or quote for a part of a name, and complain of something else.
fn pasted(token: &Token) -> Option<Lookalike> {
    let Token::Word(Word { value, quote_style: None, .. }) = token else { return None };
    value.chars().filter_map(Lookalike::of).find(|found| found.is_blank() || found.is_quote())
}

impl Query {
    /// Spaces and comments make no difference to it.
    pub fn fingerprint(&self) -> String {
        fingerprint(&Vec::from_iter(self.0.written(0..self.0.len())).join(" "))
    }
}

impl Definition {
    /// It fails only if MySQL cannot be asked. A view that is refused needs the keys of the tables
    /// that it names, so that their changes wait in its queue.
    pub async fn needs(&self, database: &Database) -> Result<Vec<Need>> {
        let catalog = Catalog::load(database, &self.query.0).await?;
        Ok(Analysis::new(self, &catalog).map_or_else(
            |_| {
                catalog
                    .named()
                    .map(|(name, base)| Need::new(name, base, Vec::new(), Vec::new(), ""))
                    .collect()
            },
            |analysis| analysis.needs(),
        ))
    }
}

impl Need {
    /// `base` is `None` for a table that is not there. `usage` goes into the hash.
    pub(crate) fn new(
        table: &TableName,
        base: Option<&Base>,
        mut columns: Vec<String>,
        links: Vec<String>,
        usage: &str,
    ) -> Need {
        let mut key = Vec::from_iter(
            base.iter().flat_map(|base| &base.schema.key).map(|column| column.name.clone()),
        );
        let has_primary_key = base.is_none() || !key.is_empty();
        if !has_primary_key {
            key.clone_from(&links);
        }
        if key.is_empty() {
            key.extend(
                base.and_then(|base| base.schema.columns.first()).map(|first| first.name.clone()),
            );
        }
        columns.extend(key.clone());
        columns.sort();
        columns.dedup();
        let needs_old_values = links.iter().any(|link| !key.contains(link));
        let hash = fingerprint(&format!("{columns:?} {key:?} {usage}"));
        Need { table: table.clone(), columns, links, key, has_primary_key, needs_old_values, hash }
    }
}

#[cfg(test)]
mod fuzz;

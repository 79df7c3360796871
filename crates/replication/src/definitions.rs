//! Gives the columns of a logged table their names.
//!
//! Under `binlog_row_metadata = FULL` the event has them. Otherwise they come from a definition that
//! is proved to be the one in force at the event: it was read from the catalog, and all DDL between
//! that moment and the event has been seen, and applied or undone.

mod catalog;
mod clause;
mod column_syntax;
mod definition;
mod edit;
mod history;
mod lookahead;
mod lookup;
mod proof;
mod record;
mod table_syntax;
mod typed;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use mysql_common::binlog::events::TableMapEvent;
use rowrelay_change::TableName;
use rowrelay_mysql::Naming;
use rowrelay_schema::TableKey;
use rowrelay_state::definitions;
use sqlx::Row;

pub(crate) use self::definition::{Declared, Definition};
use self::history::History;
use self::lookahead::Lookahead;
use self::proof::Verdict;
use crate::layout::{Collations, Logged};
use crate::{Layout, Position, Query, Source};

const RELEASE_EVERY: Duration = Duration::from_secs(5);

/// What one reader knows of the tables, at the place that it has reached.
pub struct Definitions {
    server: Server,
    is_wanted: Box<dyn Fn(&TableName) -> bool + Send + Sync>,
    history: History,
    released: Instant,
    lookahead: Lookahead,
    /// If the server logs names, a place from which it does. No history is needed after that.
    named_from: Option<Position>,
    /// What came of comparing each table with the catalog.
    verdicts: HashMap<TableName, Verdict>,
    /// Events that have names use this. It has each table as it is now, with the table id that it was read for.
    present: HashMap<TableName, (u64, Arc<Definition>)>,
}

/// Whose binlog is read, and by whom.
struct Server {
    source: Source,
    reader: String,
    naming: Naming,
    collations: Collations,
}

/// Why the rows of a table cannot be read for certain. Its later rows may be, so it is never cached.
#[derive(Debug)]
pub struct Unnamed(pub String);

impl Definitions {
    /// Opens them for the reader of this name, which is about to read from a place.
    pub async fn open(
        source: &Source,
        reader: &str,
        from: &Position,
        is_wanted: impl Fn(&TableName) -> bool + Send + Sync + 'static,
    ) -> Result<Definitions> {
        let database = &source.database;
        let setting = database.fetch_one("SELECT @@global.binlog_row_metadata = 'FULL'").await?;
        let (is_full, current) =
            (setting.try_get_unchecked(0)?, Position::current(database).await?);
        let mut definitions = Definitions {
            server: Server {
                source: source.clone(),
                reader: reader.to_owned(),
                naming: database.naming().await?,
                collations: Collations::load(database).await?,
            },
            is_wanted: Box::new(is_wanted),
            history: History::default(),
            released: Instant::now(),
            lookahead: Lookahead::at(from),
            named_from: bool::then(is_full, || current.clone()),
            verdicts: HashMap::new(),
            present: HashMap::new(),
        };
        // It is boxed, or its size would be part of the reader's own future.
        Box::pin(definitions.start(from, &current)).await?;
        Ok(definitions)
    }

    /// The layout of a table in the transaction that starts at a place.
    pub async fn layout(
        &mut self,
        map: &TableMapEvent<'_>,
        key: &TableKey,
        at: &Position,
    ) -> Result<Result<Layout, Unnamed>> {
        let schema = Some(map.database_name().into_owned());
        let name = TableName { schema, table: map.table_name().into_owned() };
        let table = self.server.naming.identity(&name);
        let layout = match Logged::read(map, &self.server.collations) {
            Ok(logged) if logged.has_names() => {
                let types = self.types(&table, map.table_id(), at).await?;
                Layout::of_named(name.clone(), key, &logged, &types, &self.server.collations)
            }
            Ok(logged) => {
                self.named_from.take_if(|named_from| has_passed(at, named_from));
                let proved = Box::pin(self.prove(&table, map.table_id(), &logged, at)).await?;
                proved.and_then(|definition| {
                    Layout::of_defined(
                        name.clone(),
                        key,
                        &logged,
                        &definition,
                        &self.server.collations,
                    )
                })
            }
            Err(error) => Err(format!("{error:#}")),
        };
        self.history.save(&self.server).await?;
        Ok(layout.map_err(|why| Unnamed(format!("the rows of `{name}` cannot be read: {why}"))))
    }

    /// Takes in a statement that the reader has passed. Returns whether earlier layouts may be out of date.
    pub async fn pass(&mut self, query: &Query<'_>, after: &Position) -> Result<bool> {
        if query.ddl().is_empty() {
            return Ok(false);
        }
        if self.history.scanned_to().is_some() {
            let edits = edit::edits(query, &self.server.naming, &self.server.collations);
            let lost = Box::pin(self.apply(&edits, after)).await?;
            // Further DDL may have come by the time that a row is written.
            if self.named_from.is_none() {
                Box::pin(self.record(lost, after)).await?;
            }
            self.history.save(&self.server).await?;
        }
        Ok(true)
    }

    /// Takes in the end of a transaction. Returns whether [`Definitions::release`] is due.
    pub async fn reach(&mut self, at: &Position) -> Result<bool> {
        if self.history.reach(at) {
            Box::pin(self.history.save(&self.server)).await?;
        }
        Ok(self.history.scanned_to().is_some() && self.released.elapsed() > RELEASE_EVERY)
    }

    /// Takes in that the reader will not read from before this place again, but for a seek.
    pub async fn release(&mut self, saved: &Position) -> Result<()> {
        self.released = Instant::now();
        let Server { source, reader, .. } = &self.server;
        let is_named = self.named_from.as_ref().is_some_and(|from| has_passed(saved, from));
        if is_named && self.history.scanned_to().is_some() {
            self.history = History::default();
            return definitions::clear(&source.database, reader).await;
        }
        self.history.release(saved, &self.is_wanted);
        self.history.save(&self.server).await
    }

    /// Where the columns of an event that has names get their declared types.
    async fn types(
        &mut self,
        table: &TableName,
        id: u64,
        at: &Position,
    ) -> Result<Arc<Definition>> {
        if let Some(Some(held)) = self.history.at(table, at) {
            return Ok(held.clone());
        }
        if let Some((_, known)) = self.present.get(table).filter(|(known, _)| *known == id) {
            return Ok(known.clone());
        }
        let Server { source: Source { database, .. }, collations, .. } = &self.server;
        // Only the whole definition tells which of MariaDB's columns ends a row's life.
        let listed = match collations.is_mariadb {
            true => catalog::read_one(database, table, collations).await?.ok(),
            false => database.describe_columns(table).await?.map(Definition::of_types),
        };
        let listed = Arc::new(listed.unwrap_or_default());
        if self.present.len() >= record::MOST_TABLES {
            self.present.clear();
        }
        self.present.insert(table.clone(), (id, listed.clone()));
        Ok(listed)
    }
}

/// Whether `other` comes no later than `own`. Where there are GTIDs only they count, since a stream
/// that was opened by them is at the start of a file until its first transaction.
fn has_passed(own: &Position, other: &Position) -> bool {
    match own.gtids.as_ref().zip(other.gtids.as_ref()) {
        Some((own, other)) => own.contains(other),
        None => own.has_reached(other),
    }
}

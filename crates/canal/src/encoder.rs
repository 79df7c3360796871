//! Turns the events of the tables that a destination matches into entries.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use mysql_common::binlog::events::{RowsEventData, TableMapEvent};
use rowrelay_change::TableName;
use rowrelay_mysql::{Database, TableKey, zone};
use rowrelay_replication::image::Images;
use rowrelay_replication::{
    Content, Definitions, Header, Position, Query, Step, Tracker, Unnamed, image,
};
use rowrelay_runtime::refuse;
use rowrelay_schema::Zone;
use rowrelay_state::cursors;

use crate::Destination;
use crate::entries::{Entry, Origin};
use crate::exclusion::Exclusions;
use crate::leader::Leader;
use crate::rows::Template;
use crate::text::Speller;

/// Table ids are not reused while the server runs, so the cache is emptied now and then.
const MOST_TABLES: usize = 10_000;

/// What one reader needs to know in order to write entries.
pub struct Encoder {
    destination: Arc<Destination>,
    database: Database,
    definitions: Definitions,
    zone: Zone,
    /// Each is under the id that row events refer to.
    tables: HashMap<u64, Mapped>,
    /// The transaction's first event and its thread. They are sent only if rows follow.
    begin: Option<(Header, u32)>,
    has_begun: bool,
    /// Whether an entry lacks a column that its event changed.
    pub has_left_out_json: bool,
}

/// A table as the binlog last described it.
struct Mapped {
    described_by: Vec<u8>,
    /// It is `None` if the destination does not match it.
    template: Option<Template>,
}

impl Encoder {
    pub async fn new(leader: &Leader, from: &Position) -> Result<Encoder> {
        let (destination, database) = (leader.destination.clone(), leader.source.database.clone());
        let (hop, wanted) = (destination.hop(), destination.clone());
        let definitions =
            Definitions::open(&leader.source, &hop, from, move |table| wanted.matches(table));
        Ok(Encoder {
            definitions: definitions.await?,
            zone: match leader.zone {
                Some(zone) => zone,
                None => zone::of_server(&database).await?,
            },
            destination,
            database,
            tables: HashMap::new(),
            begin: None,
            has_begun: false,
            has_left_out_json: false,
        })
    }

    /// Appends the entries of one event.
    pub async fn encode(
        &mut self,
        step: &Step<'_>,
        tracker: &Tracker,
        exclusions: &Exclusions,
        entries: &mut Vec<Entry>,
    ) -> Result<()> {
        let origin = Origin { header: step.header, tracker };
        let mut xid = None;
        match &step.content {
            Content::Begin(begin) => self.begin = Some((step.header, begin.thread_id)),
            Content::TableMap(map, raw) => {
                self.map_table(map, raw, tracker.position(), exclusions).await?
            }
            Content::Rows(rows) => self.rows(rows, origin, entries).await?,
            Content::Query(query) => Box::pin(self.statement(query, origin, entries)).await?,
            Content::Commit(id) => xid = *id,
            Content::Rotate => self.tables.clear(),
            _ => {}
        }
        if step.is_boundary || matches!(step.content, Content::Broken) {
            self.begin = None;
            if self.tables.len() > MOST_TABLES {
                self.tables.clear();
            }
            if std::mem::take(&mut self.has_begun) {
                entries.push(origin.end(xid));
            }
            if self.definitions.reach(tracker.position()).await? {
                Box::pin(self.release(tracker.position())).await?;
            }
        }
        Ok(())
    }

    pub fn wants_rows(&self, table_id: u64) -> bool {
        self.tables.get(&table_id).is_some_and(|mapped| mapped.template.is_some())
    }

    /// Whether the transaction has had rows of a matched table.
    pub fn has_begun(&self) -> bool {
        self.has_begun
    }

    async fn release(&mut self, at: &Position) -> Result<()> {
        let cursor = cursors::load(&self.database, &self.destination.name).await?;
        match cursor.map(|cursor| Position::resume(cursor.position, at)).transpose()?.flatten() {
            Some(saved) => self.definitions.release(&saved).await,
            None => Ok(()),
        }
    }

    async fn map_table(
        &mut self,
        map: &TableMapEvent<'_>,
        raw: &[u8],
        at: &Position,
        exclusions: &Exclusions,
    ) -> Result<()> {
        if self.tables.get(&map.table_id()).is_some_and(|known| known.described_by == raw) {
            return Ok(());
        }
        let name =
            TableName { schema: Some(map.database_name().into()), table: map.table_name().into() };
        let mut template = None;
        if self.destination.matches(&name) {
            let layout =
                match Box::pin(self.definitions.layout(map, &TableKey::Primary, at)).await? {
                    Ok(layout) => layout,
                    Err(Unnamed(cause)) => return self.stop(at, &cause),
                };
            let excluded = self.destination.excluded(&name, exclusions);
            template = Some(Template::new(name, layout, &excluded));
        }
        self.tables.insert(map.table_id(), Mapped { described_by: raw.to_vec(), template });
        Ok(())
    }

    async fn rows(
        &mut self,
        event: &RowsEventData<'_>,
        origin: Origin<'_>,
        entries: &mut Vec<Entry>,
    ) -> Result<()> {
        let at = origin.tracker.position();
        let template = match self.tables.get(&event.table_id()) {
            Some(Mapped { template: Some(template), .. }) => template,
            Some(_) => return Ok(()),
            None => {
                return self.stop(at, "the binlog holds rows of a table that it did not describe");
            }
        };
        let unreadable = || {
            format!("the rows of `{}` were logged in a form that cannot be read", template.name[0])
        };
        let Ok(images) = image::read(event, &template.layout) else {
            return self.stop(at, &unreadable());
        };
        // MariaDB logs a delete from a versioned table as an update, so the rows say which they are.
        let kind = |images: &Images| (images.before.is_some(), images.after.is_some());
        for images in images.chunk_by(|one, other| kind(one) == kind(other)) {
            let mut speller = Speller::new(self.zone);
            let mut rows = template.encode(images, &mut speller);
            if rows.is_some() && speller.has_questions() {
                Box::pin(speller.ask(&self.database)).await?;
                rows = template.encode(images, &mut speller);
            }
            let Some(rows) = rows else { return self.stop(at, &unreadable()) };
            self.has_left_out_json |= speller.has_left_out_json;
            if !std::mem::replace(&mut self.has_begun, true) {
                let (header, thread_id) = self.begin.unwrap_or((origin.header, 0));
                entries.push(Origin { header, ..origin }.begin(thread_id));
            }
            entries.push(origin.rows(&template.name, event.table_id(), images, &rows));
        }
        Ok(())
    }

    async fn statement(
        &mut self,
        query: &Query<'_>,
        origin: Origin<'_>,
        entries: &mut Vec<Entry>,
    ) -> Result<()> {
        let changes = query.ddl();
        if self.definitions.pass(query, origin.tracker.position()).await? || !changes.is_empty() {
            self.tables.clear();
        }
        let named = changes.iter().flat_map(|ddl| std::iter::once(&ddl.table).chain(&ddl.former));
        let matched: Arc<[_]> =
            named.filter(|name| self.destination.matches(name)).cloned().collect();
        // Canal sends a statement once, under the first table that it names.
        if let Some(first) = changes.first().filter(|_| !matched.is_empty()) {
            // `CREATE TABLE ... SELECT` is logged inside the transaction of its rows.
            if let Some((header, thread_id)) = self.begin
                && !std::mem::replace(&mut self.has_begun, true)
            {
                entries.push(Origin { header, ..origin }.begin(thread_id));
            }
            entries.push(origin.ddl(first, query, matched));
        }
        Ok(())
    }

    /// A client has nothing to compare with, so rows are never guessed at or passed over.
    fn stop(&self, at: &Position, cause: &str) -> Result<()> {
        let name = &self.destination.name;
        refuse!(
            "Canal destination `{name}` has stopped at {}:{}: {cause}. To go on without these changes, \
             run `rowrelay seek {name} now` and reload what its client keeps",
            at.file,
            at.offset
        )
    }
}

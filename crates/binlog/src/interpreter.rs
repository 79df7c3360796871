//! Decides what each event means for the tables that are followed.

mod cascades;
mod query_events;
mod row_events;
mod xa;

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::Result;
use chrono::{DateTime, Utc};
use rowrelay_change::{Change, RawRow, Version};
use rowrelay_mysql::Lease;
use rowrelay_replication::{
    Begin, Content, Definitions, Event, Position, ROLLED_BACK, Reach, Source, Tracker,
};
use rowrelay_state::{checkpoint, installation};
use sqlx::Row;
use uuid::Uuid;

use crate::Cascades;
use crate::batch::{Batch, Saving};
use crate::capture::Following;
use crate::rows::Logged;

/// Table ids are not reused while the server runs, so the cache is emptied now and then.
const MOST_TABLES: usize = 10_000;

/// Reads events in order, and fills a batch with what they mean.
pub struct Interpreter<'a> {
    following: &'a Following,
    installation: Uuid,
    tracker: Tracker,
    definitions: Definitions,
    reach: Reach,
    cascades: Cascades,
    /// Whether the server ignores case in table names.
    folds_names: bool,
    /// The `time_zone` of a plain session.
    zone: Vec<u8>,
    /// By the id that row events refer to.
    tables: HashMap<u64, row_events::Mapped>,
    transaction: Option<Transaction>,
    /// The XA transactions that await their outcome, by their ids as logged.
    prepared: HashMap<Vec<u8>, xa::Held>,
    pub batch: Batch,
}

struct Transaction {
    /// Seeds the ids of its changes, so that they are the same when it is read again.
    id: Uuid,
    changes: u64,
    /// The followed tables that it has logged rows of.
    routes: BTreeSet<usize>,
    committed_at: DateTime<Utc>,
    saving: Saving,
    call: u64,
    /// Whether its writer is known to have been in the zone of a plain session.
    in_plain_zone: bool,
    /// Its id and what it has for the dependents, if it is an XA transaction.
    xa: Option<(Vec<u8>, xa::Held)>,
}

impl Transaction {
    fn change(&mut self, Logged { key, op, row, old, moved }: Logged) -> Change<RawRow> {
        self.changes += 1;
        Change {
            id: Uuid::new_v5(&self.id, &self.changes.to_be_bytes()),
            key,
            op,
            version: Version::default(),
            written_at: self.committed_at,
            row,
            old,
            traceparent: None,
            moved,
        }
    }
}

impl<'a> Interpreter<'a> {
    pub async fn new(
        following: &'a Following,
        source: &Source,
        from: Position,
    ) -> Result<Interpreter<'a>> {
        let database = &following.database;
        let naming = database.naming().await?;
        let folds_names = naming.ignores_case;
        let followed = Vec::from_iter(following.routes.iter().map(|it| it.table.name.clone()));
        let cascades = Cascades::load(database).await?;
        let wanted = cascades.ancestors(&followed, database.name()).into_iter().chain(&followed);
        let wanted = HashSet::<_>::from_iter(wanted.map(|table| naming.identity(table)));
        let is_wanted = move |table: &_| wanted.contains(&naming.identity(table));
        Ok(Interpreter {
            following,
            installation: installation::id(database).await?,
            definitions: Definitions::open(source, Lease::BINLOG, &from, is_wanted).await?,
            reach: Reach::new(database.clone()),
            tracker: Tracker::new(from),
            cascades,
            folds_names,
            zone: database.fetch_one("SELECT @@time_zone").await?.try_get_unchecked(0)?,
            tables: HashMap::new(),
            transaction: None,
            prepared: HashMap::new(),
            batch: Batch::default(),
        })
    }

    pub async fn read(&mut self, event: &Event) -> Result<()> {
        let step = self.tracker.read(event);
        // The old file may be purged next, and with it our own last write. Only rows can be our own.
        let mut saving = Saving::Soon;
        match step.content {
            Content::Begin(begin) => self.begin(Some(begin)),
            Content::Query(query) => self.statement(&query).await?,
            Content::TableMap(map, raw) => self.map_table(&map, raw).await?,
            Content::Rows(rows) => self.rows(&rows),
            Content::Commit(_) => saving = Saving::No,
            Content::Prepare { is_committed } => self.prepare(is_committed),
            Content::Outcome { xid, is_committed } => self.conclude(&xid, is_committed),
            Content::Rotate => self.tables.clear(),
            Content::Unreadable(ROLLED_BACK) => self.roll_back(),
            Content::Unreadable(reason) => self.reconcile_all(reason),
            Content::Broken => {
                self.transaction = None;
                self.reconcile_all("a transaction in the binlog could not be read to its end");
            }
            Content::Idle | Content::Nothing => {}
        }
        if step.is_boundary {
            if self.tables.len() > MOST_TABLES {
                self.tables.clear();
            }
            if let Some(transaction) = self.transaction.take() {
                self.batch.call = self.batch.call.max(transaction.call);
                saving = saving.max(transaction.saving);
            }
            self.batch.reached = Some(self.tracker.position().clone());
            self.batch.saving = self.batch.saving.max(saving);
            if self.definitions.reach(self.tracker.position()).await?
                && let Some(saved) = checkpoint::load(&self.following.database).await?
                && let Some(saved) = Position::resume(saved, self.tracker.position())?
            {
                self.definitions.release(&saved).await?;
            }
        }
        Ok(())
    }

    fn begin(&mut self, begin: Option<Begin>) {
        let (logged, (xid, zone)) = (
            self.tracker.transaction(),
            begin.map(|begin| (begin.xid, begin.zone)).unwrap_or_default(),
        );
        self.transaction = Some(Transaction {
            id: Uuid::new_v5(&self.installation, logged.name.as_bytes()),
            changes: 0,
            routes: BTreeSet::new(),
            committed_at: logged.committed_at,
            saving: Saving::No,
            call: 0,
            in_plain_zone: zone.as_ref() == Some(&self.zone),
            xa: xid.map(|xid| (xid, xa::Held::default())),
        });
    }

    fn reconcile_all(&mut self, reason: &'static str) {
        self.batch.reconciles.extend((0..self.following.routes.len()).map(|route| (route, reason)));
    }
}

//! Writes a row's change to Rowrelay's outbox, inside your own transaction.
//!
//! The outbox row's id becomes the change's version, so it must be appended after the row was
//! written and while its lock is held. [`Outbox`] enforces that order, and reads the row back
//! itself, so that defaults, triggers and generated columns are in the change too.

mod read;
mod statements;

use std::collections::HashMap;
use std::slice;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

pub use rowrelay_change::{Key, Op, Row, TableName};
use rowrelay_change::{Payload, Traceparent};
use rowrelay_schema::{Schema, SchemaError, TableKey, sql};
use sqlx::mysql::MySqlDatabaseError;
use sqlx::{AssertSqlSafe, MySqlConnection};

use crate::read::{Stored, read_locked};
pub use crate::statements::in_statements;

/// A column added within this time may miss a change; Rowrelay then copies the whole table anyway.
const DESCRIPTION_LIFETIME: Duration = Duration::from_secs(1);
/// A larger row is recorded by key alone and read by the relay, so it cannot fail your transaction.
const PAYLOAD_BYTES: usize = 64 << 10;

/// Why a change could not be recorded.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no row of `{0}` has that key; insert the row before recording it")]
    NoRow(TableName),
    #[error(transparent)]
    Schema(#[from] SchemaError),
    #[error("could not record the change in the outbox")]
    Database(#[from] sqlx::Error),
}

/// Records the changes of one table. Keep one for the life of the program.
#[derive(Clone, Debug)]
pub struct Outbox {
    table: TableName,
    key: TableKey,
    outbox_table: String,
    described: Arc<Mutex<Option<Described>>>,
    traceparent: Option<Traceparent>,
}

type Described = (Arc<Schema>, Instant);

/// A row that is locked and about to be updated or deleted.
#[must_use = "call `record` after writing the row"]
pub struct Locked<'a> {
    outbox: &'a Outbox,
    before: Stored,
    shown: Row,
}

/// What differs between the outbox rows of one statement.
struct Entry {
    key: Key,
    payload: Option<Vec<u8>>,
}

impl Outbox {
    pub fn new(table: TableName) -> Outbox {
        Outbox {
            table,
            key: TableKey::Primary,
            outbox_table: "rowrelay_outbox".to_owned(),
            described: Arc::default(),
            traceparent: None,
        }
    }

    /// For a table whose section in Rowrelay's config has `key`. Give the same columns.
    pub fn with_key(self, columns: &[&str]) -> Outbox {
        let key = TableKey::Unique(columns.iter().map(|&name| name.to_owned()).collect());
        Outbox { key, described: Arc::default(), ..self }
    }

    /// For Rowrelay's tables in a schema other than the connection's.
    pub fn in_schema(self, schema: &str) -> Outbox {
        Outbox { outbox_table: format!("{}.rowrelay_outbox", sql::identifier(schema)), ..self }
    }

    /// For one request: its changes carry this W3C `traceparent` to the sinks and subscribers.
    pub fn traced(&self, traceparent: Option<&str>) -> Outbox {
        Outbox { traceparent: traceparent.and_then(Traceparent::parse), ..self.clone() }
    }

    /// Call after the INSERT, in the same transaction. Returns the row as stored.
    pub async fn record_insert(
        &self,
        transaction: &mut MySqlConnection,
        key: &Key,
    ) -> Result<Row, Error> {
        Ok(self.record_inserts(transaction, slice::from_ref(key)).await?.remove(0))
    }

    /// The same for many rows, in two statements for every 250. The changes are recorded, and the
    /// rows returned, in the order of `keys`. After an error, roll the transaction back.
    pub async fn record_inserts(
        &self,
        transaction: &mut MySqlConnection,
        keys: &[Key],
    ) -> Result<Vec<Row>, Error> {
        let mut rows = Vec::with_capacity(keys.len());
        // A key is sent in hexadecimal.
        for keys in in_statements(keys, |key| key.as_str().len() * 2) {
            let found = self.read(transaction, keys).await?;
            let mut found: HashMap<_, _> =
                found.into_iter().map(|stored| (stored.key.clone(), stored)).collect();
            let mut changes = Vec::with_capacity(keys.len());
            for key in keys {
                let stored = match found.remove(key) {
                    // Only MySQL can say which row it takes a key of another spelling for.
                    None => self.read_one(transaction, key).await?,
                    stored => stored,
                };
                changes.push((stored.ok_or_else(|| Error::NoRow(self.table.clone()))?, None));
            }
            rows.extend(self.append(transaction, Op::Insert, changes).await?);
        }
        Ok(rows)
    }

    /// Call before an UPDATE or DELETE that leaves the key as it is. `None` if there is no such row.
    pub async fn lock(
        &self,
        transaction: &mut MySqlConnection,
        key: &Key,
    ) -> Result<Option<Locked<'_>>, Error> {
        Ok(self.read_one(transaction, key).await?.map(|before| Locked {
            outbox: self,
            shown: without_details(before.row.clone()),
            before,
        }))
    }

    async fn read_one(
        &self,
        connection: &mut MySqlConnection,
        key: &Key,
    ) -> Result<Option<Stored>, Error> {
        Ok(self.read(connection, slice::from_ref(key)).await?.pop())
    }

    async fn read(
        &self,
        connection: &mut MySqlConnection,
        keys: &[Key],
    ) -> Result<Vec<Stored>, Error> {
        let known = self.described.lock().unwrap_or_else(PoisonError::into_inner).clone();
        if let Some((schema, _)) = known.filter(|(_, at)| at.elapsed() < DESCRIPTION_LIFETIME) {
            match read_locked(connection, &schema, keys).await {
                Err(error) if error.may_be_outdated_description() => {}
                result => return result,
            }
        }
        let schema = Arc::new(Schema::describe_by(connection, &self.table, &self.key).await??);
        *self.described.lock().unwrap_or_else(PoisonError::into_inner) =
            Some((schema.clone(), Instant::now()));
        read_locked(connection, &schema, keys).await
    }

    /// Each change is a row and its old values. Returns the rows.
    async fn append(
        &self,
        connection: &mut MySqlConnection,
        op: Op,
        changes: Vec<(Stored, Option<Row>)>,
    ) -> Result<Vec<Row>, Error> {
        let (entries, rows): (Vec<_>, Vec<_>) = changes.into_iter().map(Entry::of).unzip();
        let table = self.table.to_string();
        let traceparent = self.traceparent.as_ref().map(Traceparent::as_str);
        let shared_bytes = table.len() + traceparent.map_or(0, str::len);
        for entries in in_statements(&entries, |entry| shared_bytes + entry.bytes()) {
            let mut insert = sqlx::query(AssertSqlSafe(format!(
                "INSERT INTO {} (table_name, row_key, op, payload, traceparent) VALUES {}",
                self.outbox_table,
                vec!["(?, ?, ?, ?, ?)"; entries.len()].join(", ")
            )));
            // Text would be taken to be in the session's character set. Bytes are stored as they are.
            for Entry { key, payload } in entries {
                insert = insert.bind(table.as_bytes()).bind(key.as_str().as_bytes());
                insert = insert.bind(op.as_str()).bind(payload.as_deref()).bind(traceparent);
            }
            insert.execute(&mut *connection).await?;
        }
        Ok(rows)
    }
}

impl Entry {
    /// Also gives the row back, as the application is to see it.
    fn of((Stored { key, row, is_exact }, old): (Stored, Option<Row>)) -> (Entry, Row) {
        let payload = Payload::new(row, old);
        let json = serde_json::to_vec(&payload).ok();
        let json = json.filter(|json| is_exact && json.len() <= PAYLOAD_BYTES);
        (Entry { key, payload: json }, without_details(payload.row))
    }

    fn bytes(&self) -> usize {
        self.key.as_str().len() + self.payload.as_ref().map_or(0, Vec::len)
    }
}

impl Locked<'_> {
    /// The row before the write.
    pub fn row(&self) -> &Row {
        &self.shown
    }

    /// Call after the write, in the same transaction. Returns the row as stored, or `None` if deleted.
    pub async fn record(self, transaction: &mut MySqlConnection) -> Result<Option<Row>, Error> {
        let Locked { outbox, before, .. } = self;
        let Some(after) = outbox.read_one(transaction, &before.key).await? else {
            outbox.append(transaction, Op::Delete, vec![(before, None)]).await?;
            return Ok(None);
        };
        if after.key != before.key {
            // The key was respelled under a collation that ignores case: to a sink, another row.
            outbox.append(transaction, Op::Delete, vec![(before, None)]).await?;
            return Ok(outbox.append(transaction, Op::Insert, vec![(after, None)]).await?.pop());
        }
        let mut old = before.row;
        old.retain_different(&after.row);
        Ok(outbox.append(transaction, Op::Update, vec![(after, Some(old))]).await?.pop())
    }
}

/// The details are for Rowrelay, and would show when the application serializes the row.
fn without_details(mut row: Row) -> Row {
    row.clear_details();
    row
}

impl Error {
    fn may_be_outdated_description(&self) -> bool {
        const UNKNOWN_COLUMN: u16 = 1054;
        const UNKNOWN_INDEX: u16 = 1176;
        match self {
            Error::Database(sqlx::Error::Database(error)) => {
                let number = error.try_downcast_ref().map(MySqlDatabaseError::number);
                matches!(number, Some(UNKNOWN_COLUMN | UNKNOWN_INDEX))
            }
            other => matches!(other, Error::Schema(_)),
        }
    }
}

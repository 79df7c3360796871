//! Cascades whose rows are still to be found: the table `rowrelay_cascades`.

use anyhow::Result;
use rowrelay_change::{Key, TableName};
use rowrelay_mysql::Database;
use rowrelay_schema::sql;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use sqlx::{AssertSqlSafe, Row, query};

const FORMAT: u32 = 1;
/// One record holds at most this many parents.
pub const MOST_PARENTS: usize = 500;
/// One read gives records until it has this many bytes.
const READ_BYTES: u64 = 2 << 20;

/// What a row has in the columns of a foreign key. These are row values, so they are never logged.
pub type Values = Vec<Value>;

/// What happens to a row.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    Delete,
    /// These columns change.
    Update(Vec<String>),
    /// Perhaps either, and probably nothing.
    Doubtful,
}

/// The work that one record asks for.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Task {
    Find(Children),
    /// A cascade may have removed the rows of these keys, and their links may be gone before it is followed.
    Vanished(Vec<Key>),
    /// A cascade has changed rows that cannot be found.
    Untraced,
}

/// The children of some parents, by one foreign key.
#[derive(Deserialize, Serialize)]
pub struct Children {
    /// It names the foreign key's columns.
    pub link: String,
    pub effect: Effect,
    /// How many foreign keys the cascade has passed before this one.
    pub depth: u8,
    /// The values that the children had, which a store knows.
    pub former: Vec<Values>,
    /// The values that they have now, if those have given them other keys.
    pub present: Vec<Values>,
}

/// One stored task.
pub struct Record {
    pub id: u64,
    /// The id of the first record of its cascade.
    pub root: u64,
    pub task: Task,
}

/// Where new tasks come from.
#[derive(Clone, Copy)]
pub enum Cause<'a> {
    Committed,
    /// An XA transaction with this id, which [`conclude`] ends.
    Prepared(&'a [u8]),
    /// The cascade with this root.
    Cascade(u64),
}

#[derive(Deserialize, Serialize)]
struct Stored<T> {
    format: u32,
    task: T,
}

impl Children {
    pub fn new(link: String, effect: Effect, depth: u8) -> Children {
        Children { link, effect, depth, former: Vec::new(), present: Vec::new() }
    }

    /// How many parents it stands for.
    pub fn parents(&self) -> usize {
        self.former.len().max(self.present.len())
    }
}

/// The subject of the records of a table, whose name is spelled as its foreign keys spell it.
pub fn subject_of(table: &TableName) -> String {
    format!("table {table}")
}

pub async fn add(database: &Database, subject: &str, cause: Cause<'_>, task: &Task) -> Result<()> {
    let (root, xid) = match cause {
        Cause::Committed => (None, None),
        Cause::Prepared(xid) => (None, Some(Sha256::digest(xid).to_vec())),
        Cause::Cascade(root) => (Some(root), None),
    };
    let insert =
        query("INSERT INTO rowrelay_cascades (subject, root, xid, task) VALUES (?, ?, ?, ?)");
    let task = serde_json::to_string(&Stored { format: FORMAT, task })?;
    database.execute(insert.bind(subject).bind(root).bind(xid).bind(task)).await.map(drop)
}

/// Makes the records of an XA transaction due, or drops them.
pub async fn conclude(database: &Database, xid: &[u8], is_committed: bool) -> Result<()> {
    let statement = query(match is_committed {
        true => "UPDATE rowrelay_cascades SET xid = NULL WHERE xid = ?",
        false => "DELETE FROM rowrelay_cascades WHERE xid = ?",
    });
    database.execute(statement.bind(Sha256::digest(xid).to_vec())).await.map(drop)
}

/// The subjects that have records which are due.
pub async fn subjects(database: &Database) -> Result<Vec<String>> {
    let rows =
        database.fetch("SELECT DISTINCT subject FROM rowrelay_cascades WHERE xid IS NULL").await?;
    rows.iter().map(|row| Ok(row.try_get_unchecked(0)?)).collect()
}

/// The subject's oldest records that are due. One that cannot be read is [`Task::Untraced`].
pub async fn next(database: &Database, subject: &str) -> Result<Vec<Record>> {
    // The sizes are added up here, since a windowed SUM can crash MySQL 8.0.33.
    let sizes = "SELECT id, LENGTH(task) FROM rowrelay_cascades
        WHERE xid IS NULL AND subject = ? ORDER BY id LIMIT 200";
    let (mut ids, mut bytes) = (Vec::new(), 0);
    for row in database.fetch(query(sizes).bind(subject)).await? {
        if bytes < READ_BYTES {
            ids.push(row.try_get_unchecked::<u64, _>(0)?.to_string());
            bytes += row.try_get_unchecked::<u64, _>(1)?;
        }
    }
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let ids = ids.join(", ");
    let select = format!(
        "SELECT id, COALESCE(root, id), task FROM rowrelay_cascades WHERE id IN ({ids}) ORDER BY id"
    );
    let mut records = Vec::new();
    for row in database.fetch(AssertSqlSafe(select)).await? {
        let stored = serde_json::from_str::<Stored<Task>>(row.try_get_unchecked(2)?).ok();
        let task = stored.filter(|it| it.format == FORMAT).map_or(Task::Untraced, |it| it.task);
        records.push(Record {
            id: row.try_get_unchecked(0)?,
            root: row.try_get_unchecked(1)?,
            task,
        });
    }
    Ok(records)
}

pub async fn remove(database: &Database, ids: &[u64]) -> Result<()> {
    if ids.is_empty() {
        return Ok(());
    }
    let ids = Vec::from_iter(ids.iter().map(u64::to_string)).join(", ");
    let delete = format!("DELETE FROM rowrelay_cascades WHERE id IN ({ids})");
    database.execute(AssertSqlSafe(delete)).await.map(drop)
}

/// Removes some old records of a subject that is not followed. It is reconciled if it comes back.
pub async fn expire(database: &Database, subject: &str) -> Result<()> {
    let delete = "DELETE FROM rowrelay_cascades
        WHERE xid IS NULL AND subject = ? AND recorded_at < UTC_TIMESTAMP() - INTERVAL 1 HOUR LIMIT 1000";
    database.execute(query(delete).bind(subject)).await.map(drop)
}

/// No record that is there now has a higher root.
pub async fn last(database: &Database) -> Result<u64> {
    let row = database.fetch_one("SELECT MAX(id) FROM rowrelay_cascades").await?;
    Ok(row.try_get_unchecked::<Option<u64>, _>(0)?.unwrap_or_default())
}

/// Whether one of these subjects has a record that is due, with a root up to `through`.
pub async fn any_through(database: &Database, subjects: &[String], through: u64) -> Result<bool> {
    let subjects = Vec::from_iter(subjects.iter().map(|subject| sql::text(subject))).join(", ");
    let select = format!(
        "SELECT 1 FROM rowrelay_cascades
         WHERE xid IS NULL AND subject IN ({subjects}) AND COALESCE(root, id) <= {through} LIMIT 1"
    );
    Ok(!database.fetch(AssertSqlSafe(select)).await?.is_empty())
}

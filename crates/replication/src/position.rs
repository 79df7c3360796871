//! A place in the binlog, between two transactions.

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use rowrelay_mysql::dialect::SERVER;
use rowrelay_mysql::{Database, errno, error_number};
use rowrelay_state::checkpoint::Checkpoint;
use sqlx::mysql::MySqlRow;
use sqlx::{AssertSqlSafe, Row};

use crate::gtid::GtidSet;

/// A place in the binlog of one server.
#[derive(Clone, Debug)]
pub struct Position {
    /// The file and offset mean nothing on any other server.
    pub server: String,
    /// It is empty after a failover, until the new server's stream has named its file.
    pub file: String,
    pub offset: u64,
    /// It is `None` where GTIDs are off.
    pub gtids: Option<GtidSet>,
    pub committed_at: DateTime<Utc>,
}

impl Position {
    pub async fn current(database: &Database) -> Result<Position> {
        let status = log_status(database).await?.context("the binlog is off")?;
        // MariaDB always has GTIDs, but does not show them beside the offset. They are read after it,
        // so that the offset never claims more than they do.
        let select = format!(
            "SELECT {SERVER}, /*!80000 @@gtid_mode = 'ON', NULL */ /*M! TRUE, @@gtid_binlog_pos */"
        );
        let server = database.fetch_one(AssertSqlSafe(select)).await?;
        let gtids = match (server.try_get_unchecked(1)?, server.try_get_unchecked(2)?) {
            (true, None::<&str>) => Some(status.try_get_unchecked("Executed_Gtid_Set")?),
            (_, gtids) => gtids,
        };
        Ok(Position {
            server: server.try_get_unchecked(0)?,
            file: status.try_get_unchecked("File")?,
            offset: status.try_get_unchecked("Position")?,
            gtids: gtids.map(str::parse).transpose()?,
            committed_at: Utc::now(),
        })
    }

    /// Returns `None` if the checkpoint cannot be found on the server that is now at `current`.
    pub fn resume(saved: Checkpoint, current: &Position) -> Result<Option<Position>> {
        let Checkpoint { server, file, offset, gtids, committed_at } = saved;
        let gtids: Option<GtidSet> = gtids.map(|set| set.parse()).transpose()?;
        let gtids = gtids.filter(|set| current.gtids.as_ref().is_some_and(|own| own.is_like(set)));
        // Once GTIDs are switched on we must learn the whole set, which only a new start gives us.
        let found = gtids.is_some() || (server == current.server && current.gtids.is_none());
        let (file, offset) =
            if server == current.server { (file, offset) } else { Default::default() };
        Ok(found.then_some(Position {
            server: current.server.clone(),
            file,
            offset,
            gtids,
            committed_at,
        }))
    }

    /// Whether all that comes before `other` comes before this position too.
    pub fn has_reached(&self, other: &Position) -> bool {
        let by_gtids = self.gtids.as_ref().zip(other.gtids.as_ref());
        let by_file = self.place().zip(other.place()).filter(|_| self.server == other.server);
        by_gtids.is_some_and(|(own, other)| own.contains(other))
            || by_file.is_some_and(|(own, other)| own >= other)
    }

    /// The number that ends the file's name, and the offset.
    fn place(&self) -> Option<(u64, u64)> {
        Some((self.file.rsplit_once('.')?.1.parse().ok()?, self.offset))
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            server: self.server.clone(),
            file: self.file.clone(),
            offset: self.offset,
            gtids: self.gtids.as_ref().map(ToString::to_string),
            committed_at: self.committed_at,
        }
    }
}

pub async fn is_mariadb(database: &Database) -> Result<bool> {
    Ok(database.fetch_one("SELECT FALSE /*M! OR TRUE */").await?.try_get_unchecked(0)?)
}

pub async fn log_status(database: &Database) -> Result<Option<MySqlRow>> {
    either(database, "SHOW BINARY LOG STATUS", "SHOW MASTER STATUS")
        .await
        .map(|mut rows| rows.pop())
}

/// MySQL 8.4 dropped the old names of statements, and early 8.0 lacks the new.
pub async fn either(
    database: &Database,
    new: &'static str,
    old: &'static str,
) -> Result<Vec<MySqlRow>> {
    match database.fetch(new).await {
        Err(error) if error_number(&error) == Some(errno::SYNTAX) => database.fetch(old).await,
        rows => rows,
    }
}

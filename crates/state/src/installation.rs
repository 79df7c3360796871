//! Which installation these tables are, and whether this config may use them.
//!
//! An installation is one config's `name`, one database on one server, and an id. The stores and
//! the broker carry the id. A dump carries all of it, so a copy does not fit its own record.

use anyhow::Result;
use rowrelay_runtime::{refuse, refuse_all};
use sqlx::{AssertSqlSafe, Row, query};
use uuid::Uuid;

use crate::memos::{self, Kind};
use rowrelay_mysql::{Database, dialect, errno, error_number};

/// What the tables have on record, beside what is the case now.
pub struct Installation {
    /// `migrate` draws it. Replicas and backups share it.
    pub id: Uuid,
    /// `None` until the tables are first used.
    recorded: Option<Place>,
    now: Place,
    /// Whether a release that kept no record has fed sinks from these tables, and from another server.
    was_used_unrecorded: bool,
    has_moved_unrecorded: bool,
    read_only: bool,
}

struct Place {
    name: String,
    database: String,
    server: String,
}

impl Installation {
    pub async fn read(database: &Database) -> Result<Installation> {
        let select = format!(
            "SELECT id, name, database_name, known.server, DATABASE(), {server}, @@read_only,
                name IS NULL AND EXISTS (SELECT 1 FROM rowrelay_sinks s WHERE BINARY s.server NOT IN ('', {server})),
                name IS NULL AND EXISTS (SELECT 1 FROM rowrelay_sinks)
             FROM rowrelay_installation LEFT JOIN rowrelay_identity known USING (one)",
            server = dialect::SERVER
        );
        let row = match database.fetch_one(AssertSqlSafe(select)).await {
            Err(error) if error_number(&error) == Some(errno::NO_SUCH_TABLE) => {
                refuse_all!(
                    "database `{}` lacks Rowrelay's tables; run `rowrelay migrate`",
                    database.name()
                )
            }
            row => row?,
        };
        let text = |index: usize| row.try_get_unchecked::<String, _>(index);
        let recorded = match row.try_get_unchecked(1)? {
            Some(name) => Some(Place { name, database: text(2)?, server: text(3)? }),
            None => None,
        };
        Ok(Installation {
            id: text(0)?.parse()?,
            recorded,
            now: Place { name: database.owner().to_owned(), database: text(4)?, server: text(5)? },
            read_only: row.try_get_unchecked(6)?,
            has_moved_unrecorded: row.try_get_unchecked(7)?,
            was_used_unrecorded: row.try_get_unchecked(8)?,
        })
    }

    /// Refuses the tables of another config, a copy under another name, and a read-only server.
    pub fn check(&self) -> Result<()> {
        let Place { name, database, .. } = &self.now;
        match &self.recorded {
            _ if rowrelay_runtime::taken_out("identity") => Ok(()),
            Some(recorded) if recorded.database != *database => refuse_all!(
                "database `{database}` is a copy of `{}`, and following it would overwrite that one's stores. \
                 Check DATABASE_URL. For a staging copy, choose another `name`, indices, prefixes and exchanges, and run \
                 `rowrelay take-over`; after a move or a rename, just run it",
                recorded.database
            ),
            Some(recorded) if recorded.name != *name => refuse_all!(
                "the outbox of database `{database}` belongs to the Rowrelay named `{}`, and two would eat each \
                 other's rows. Put all the tables in one config, or give this one a database of its own in \
                 DATABASE_URL. If you have renamed it, run `rowrelay take-over`, which says what each store needs",
                recorded.name
            ),
            _ if self.read_only => {
                refuse!(
                    "the server is read-only, and Rowrelay must write to its outbox. Point DATABASE_URL at the primary"
                )
            }
            _ => Ok(()),
        }
    }

    /// Whether this is not the server on record: a promoted replica, a restore, or a copy.
    pub fn has_moved(&self) -> bool {
        let recorded = self.recorded.as_ref();
        recorded.map_or(self.has_moved_unrecorded, |recorded| recorded.server != self.now.server)
    }

    pub fn is_recorded(&self) -> bool {
        self.recorded.is_some()
    }

    /// Whether these tables could be a copy that their record does not give away.
    pub fn may_be_copy(&self) -> bool {
        self.has_moved() || self.was_used_unrecorded
    }

    /// Tells this database on this server from every copy and replica of it.
    pub fn fingerprint(&self) -> Uuid {
        self.fingerprint_at(&self.now)
    }

    /// The fingerprint that it had on the server on record.
    pub fn recorded_fingerprint(&self) -> Uuid {
        self.fingerprint_at(self.recorded.as_ref().unwrap_or(&self.now))
    }

    fn fingerprint_at(&self, place: &Place) -> Uuid {
        Uuid::new_v5(&self.id, format!("{} {}", place.server, place.database).as_bytes())
    }

    /// Puts this server on record, and at first use the name and the database too.
    pub async fn record(&self, database: &Database) -> Result<()> {
        if self.has_moved() {
            memos::note_every_sink(database, Kind::Moved).await?;
        }
        let record =
            "INSERT INTO rowrelay_identity (one, name, database_name, server) VALUES (1, ?, ?, ?)
            ON DUPLICATE KEY UPDATE server = VALUES(server)";
        let record =
            query(record).bind(&self.now.name).bind(&self.now.database).bind(&self.now.server);
        database.execute(record).await.map(drop)
    }

    /// Makes these tables an installation of their own, with an id that no original or copy shares.
    pub async fn found_anew(&self, database: &Database) -> Result<()> {
        // The id comes first: a crash in between must not leave a copy that passes for its original.
        let id = query("UPDATE rowrelay_installation SET id = ? WHERE one = 1");
        database.execute(id.bind(Uuid::new_v4().to_string())).await?;
        let record = query(
            "REPLACE INTO rowrelay_identity (one, name, database_name, server) VALUES (1, ?, ?, ?)",
        );
        database
            .execute(record.bind(&self.now.name).bind(&self.now.database).bind(&self.now.server))
            .await
            .map(drop)
    }
}

/// The installation, if this process may work on it now.
pub async fn current(database: &Database) -> Result<Installation> {
    let installation = Installation::read(database).await?;
    // Idle connections may still lead to a primary that has been demoted.
    installation.check().inspect_err(|_| database.discard_idle())?;
    if installation.has_moved() {
        refuse!(
            "MySQL is another server than before. `rowrelay run` follows it once it has seen that the old one \
             is no longer followed; if this is a copy, check DATABASE_URL"
        );
    }
    Ok(installation)
}

/// The id of the [`current`] installation.
pub async fn id(database: &Database) -> Result<Uuid> {
    Ok(current(database).await?.id)
}

/// The `name` of the config that uses this very database, if one does.
pub async fn recorded_name(database: &Database) -> Result<Option<String>> {
    match database
        .fetch("SELECT name FROM rowrelay_identity WHERE database_name = BINARY DATABASE()")
        .await
    {
        Err(error) if error_number(&error) == Some(errno::NO_SUCH_TABLE) => Ok(None),
        rows => Ok(rows?.pop().map(|row| row.try_get_unchecked(0)).transpose()?),
    }
}

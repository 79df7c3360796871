use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use futures::TryStreamExt;
use rowrelay_change::TableName;
use rowrelay_schema::{Schema, SchemaError};
use sqlx::mysql::{MySqlConnectOptions, MySqlQueryResult, MySqlRow};
use sqlx::{AssertSqlSafe, ConnectOptions, Execute, Executor, MySql, MySqlConnection, Row};

use crate::error::answer;
use crate::pool::{Borrowed, Pool};
use crate::{Naming, Transaction, dialect, is_unavailable};

const STATEMENT_LIMIT: Duration = Duration::from_secs(30);
/// The most that one read of users' rows holds in memory, give or take a row.
const READ_BYTES: usize = 4 << 20;

/// The database of `DATABASE_URL`. Connects on first use, and again whenever it must.
#[derive(Clone)]
pub struct Database {
    pool: Arc<Pool>,
    /// The config's `name`.
    owner: Arc<str>,
}

/// The leading rows of a result.
pub struct Capped {
    pub rows: Vec<MySqlRow>,
    pub bytes: usize,
    pub complete: bool,
}

impl Database {
    /// `ca`, in PEM, signs the server's certificate.
    pub fn new(url: &str, ca: Option<&str>) -> Result<Database> {
        const FORM: &str =
            "mysql://USER:PASSWORD@HOST:PORT/DATABASE, with any special characters percent-encoded";
        // The parser's own message may quote the password.
        let options =
            url.parse::<MySqlConnectOptions>().ok().filter(|_| url.starts_with("mysql://"));
        let mut options =
            options.ok_or_else(|| anyhow!("DATABASE_URL must have the form {FORM}"))?;
        ensure!(
            options.get_database().is_some(),
            "DATABASE_URL names no database; its form is {FORM}"
        );
        if let Some(ca) = ca {
            options = options.ssl_ca_from_pem(ca.into());
        }
        // Statements hold keys, which must not reach the log.
        Ok(Database {
            pool: Arc::new(Pool::new(options.disable_statement_logging())),
            owner: Arc::default(),
        })
    }

    /// For the config of this `name`, which must be the one that its tables have on record.
    pub fn used_by(self, name: &str) -> Database {
        Database { owner: name.into(), ..self }
    }

    /// The same database with a pool of its own, so that neither can use up the other's.
    pub fn with_own_pool(&self) -> Database {
        Database { pool: Arc::new(Pool::new(self.pool.options.clone())), ..self.clone() }
    }

    pub fn name(&self) -> &str {
        self.pool.options.get_database().unwrap_or_default()
    }

    pub(crate) fn owner(&self) -> &str {
        &self.owner
    }

    pub async fn naming(&self) -> Result<Naming> {
        let row = self.fetch_one("SELECT @@lower_case_table_names > 0").await?;
        Ok(Naming {
            default_schema: self.name().to_owned(),
            ignores_case: row.try_get_unchecked(0)?,
        })
    }

    /// Makes the next statement connect again, to whichever server the address now leads to.
    pub(crate) fn discard_idle(&self) {
        self.pool.discard_idle();
    }

    pub async fn fetch<'q>(&self, query: impl Execute<'q, MySql> + 'q) -> Result<Vec<MySqlRow>> {
        let mut borrowed = self.pool.borrow().await?;
        let result = answer(STATEMENT_LIMIT, borrowed.connection.fetch_all(query)).await;
        self.settle(borrowed, result)
    }

    pub async fn fetch_one<'q>(&self, query: impl Execute<'q, MySql> + 'q) -> Result<MySqlRow> {
        self.fetch(query).await?.pop().context("MySQL returned no row")
    }

    /// Reads rows until they fill a fixed amount of memory.
    pub async fn fetch_capped<'q>(&self, query: impl Execute<'q, MySql> + 'q) -> Result<Capped> {
        let mut borrowed = self.pool.borrow().await?;
        let read = async {
            let (mut rows, mut bytes) = (Vec::new(), 0);
            let mut results = borrowed.connection.fetch(query);
            while let Some(row) = results.try_next().await? {
                if bytes > READ_BYTES {
                    return Ok(Capped { rows, bytes, complete: false });
                }
                bytes += (0..row.len())
                    .map(|index| row.try_get_unchecked(index).map_or(0, <[u8]>::len))
                    .sum::<usize>();
                rows.push(row);
            }
            Ok::<_, sqlx::Error>(Capped { rows, bytes, complete: true })
        };
        match answer(STATEMENT_LIMIT, read).await {
            // The rest of the result is still on the wire, so the connection is closed.
            Ok(cut @ Capped { complete: false, .. }) => Ok(cut),
            result => self.settle(borrowed, result),
        }
    }

    /// Runs one statement, or several that are sent together and end any transaction they begin.
    pub async fn execute<'q>(
        &self,
        query: impl Execute<'q, MySql> + 'q,
    ) -> Result<MySqlQueryResult> {
        let mut borrowed = self.pool.borrow().await?;
        let result = answer(STATEMENT_LIMIT, borrowed.connection.execute(query)).await;
        self.settle(borrowed, result)
    }

    /// Runs one locking read. False if a row was busy, which is routine and leaves nothing open.
    pub(crate) async fn try_locking(&self, read: String) -> Result<bool> {
        let mut borrowed = self.pool.borrow().await?;
        let result =
            match answer(STATEMENT_LIMIT, borrowed.connection.execute(AssertSqlSafe(read))).await {
                Err(error) if dialect::is_busy(&error) => Ok(false),
                result => result.map(|_| true),
            };
        self.settle(borrowed, result)
    }

    pub(crate) async fn describe(&self, table: &TableName) -> Result<Result<Schema, SchemaError>> {
        let mut borrowed = self.pool.borrow().await?;
        let result =
            answer(STATEMENT_LIMIT, Schema::describe(&mut borrowed.connection, table)).await;
        self.settle(borrowed, result)
    }

    pub async fn begin(&self) -> Result<Transaction> {
        Transaction::begin(self.pool.borrow().await?)
            .await
            .inspect_err(|_| self.pool.discard_idle())
    }

    /// A connection of the caller's own, for session state or work that has no time limit.
    pub async fn connect(&self) -> Result<MySqlConnection> {
        self.pool.connect().await
    }

    fn settle<T>(&self, borrowed: Borrowed, result: Result<T>) -> Result<T> {
        match &result {
            Ok(_) => borrowed.give_back(),
            Err(error) if is_unavailable(error) => self.pool.discard_idle(),
            Err(_) => {}
        }
        result
    }
}

//! An application that writes with plain SQL, rolls some writes back, and commits some late.

use std::time::Duration;

use fastrand::Rng;
use sqlx::mysql::MySqlDatabaseError;
use sqlx::{AssertSqlSafe, Connection, Executor, MySqlConnection};
use url::Url;

use super::history::Outcome;
use super::traffic::{POISON, Route, SHARDS, Write};

/// Its writers take no gap locks, so only Rowrelay could be in their way. They give up on a lock
/// before MySQL would end the session of a frozen holder.
const SESSION: &str = "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED;
    SET SESSION innodb_lock_wait_timeout = 6";

/// A table is full, the server has been demoted, or it ends since it cannot write its binlog.
const SERVER_FAULTS: [u16; 3] = [1114, 1290, 1598];

pub struct SqlClient {
    url: Url,
    route: Route,
    connection: Option<MySqlConnection>,
}

impl SqlClient {
    pub fn new(url: Url, route: Route) -> SqlClient {
        SqlClient { url, route, connection: None }
    }

    pub async fn send(&mut self, write: &Write, rng: &mut Rng) -> Outcome {
        let (commits, late, key_first) = (rng.u8(..8) > 0, rng.u8(..50) == 0, rng.bool());
        let statements = match self.route {
            Route::Sharded => sharded_statements(write, rng),
            _ => self.statements(write, key_first),
        };
        if !self.run(&statements).await {
            return Outcome::NotWritten;
        }
        if late {
            tokio::time::sleep(Duration::from_millis(rng.u64(..2500))).await;
        }
        if !commits {
            self.run("ROLLBACK").await;
            return Outcome::NotWritten;
        }
        if self.run("COMMIT").await { Outcome::Acknowledged } else { Outcome::Unknown }
    }

    fn statements(&self, write: &Write, key_first: bool) -> String {
        let (Write { id, existed, state, city, hot }, table) = (write, self.route.table());
        let change = match state {
            None => format!("DELETE FROM {table} WHERE id = {id};"),
            Some(name) if *existed => {
                format!("UPDATE {table} SET name = '{name}', city = '{city}' WHERE id = {id};")
            }
            Some(name) if self.route == Route::Binlog => {
                let size = if name.ends_with(POISON) { "large" } else { "1" };
                format!("INSERT INTO items VALUES ({id}, '{name}', '{city}', '{size}');")
            }
            Some(name) => format!(
                "INSERT INTO tb_hotel (id, name, city, address, price, score, brand, latitude, longitude)
                 VALUES ({id}, '{name}', '{city}', '', 300, 45, '如家', '31.25', '121.47');"
            ),
        };
        let key =
            format!("INSERT INTO rowrelay_outbox (table_name, row_key) VALUES ('{table}', {id});");
        let both = match self.route {
            Route::KeyOnly if key_first => key + &change,
            Route::KeyOnly => change + &key,
            _ => change,
        };
        // A second lock, before or behind the first, is what a locking scan could deadlock with.
        format!("BEGIN; {both} SELECT id FROM {table} WHERE id = {hot} FOR UPDATE")
    }

    /// False if MySQL is away. It has no reason to refuse a statement.
    async fn run(&mut self, statements: &str) -> bool {
        let run = async {
            let mut connection = match self.connection.take() {
                Some(connection) => connection,
                None => {
                    let mut connection = MySqlConnection::connect(self.url.as_str()).await?;
                    connection.execute(SESSION).await?;
                    connection
                }
            };
            connection.execute(AssertSqlSafe(statements)).await.map(|_| connection)
        };
        match run.await {
            Ok(connection) => self.connection = Some(connection),
            Err(error) => assert_unhindered(&error, statements),
        }
        self.connection.is_some()
    }
}

/// A row goes to any shard, and half of its updates move it.
fn sharded_statements(Write { id, existed, state, city, .. }: &Write, rng: &mut Rng) -> String {
    let delete = SHARDS.map(|shard| format!("DELETE FROM {shard} WHERE id = {id}")).join("; ");
    let change = match state {
        None => delete,
        Some(name) if *existed && rng.bool() => SHARDS
            .map(|shard| {
                format!("UPDATE {shard} SET name = '{name}', city = '{city}' WHERE id = {id}")
            })
            .join("; "),
        Some(name) => {
            let shard = rng.choice(SHARDS).unwrap();
            format!("{delete}; INSERT INTO {shard} VALUES ({id}, '{name}', '{city}')")
        }
    };
    format!("BEGIN; {change}")
}

/// Panics unless the error comes from MySQL being away, demoted or out of room.
#[track_caller]
pub fn assert_unhindered(error: &sqlx::Error, statements: &str) {
    let Some(refusal) = error.as_database_error() else { return };
    // SQLSTATE class 08 is about the connection.
    let is_away = refusal.code().is_some_and(|code| code.starts_with("08"));
    let is_unfit = SERVER_FAULTS.contains(&refusal.downcast_ref::<MySqlDatabaseError>().number());
    assert!(is_away || is_unfit, "the application was hindered: {error}: {statements}");
}

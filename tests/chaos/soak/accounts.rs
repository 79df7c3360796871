//! Two tables whose caches are keyed by a unique column, and writers that rename and swap its values.
//!
//! Each table has one writer, since MySQL's check of a unique key takes gap locks. It works on a
//! *group* of rows and usernames and then leaves it for good, so that no later write hides a lost one.

use std::cell::Cell;
use std::convert::Infallible;
use std::time::Duration;

use fastrand::Rng;
use futures::future::select_all;
use rowrelay_outbox::{Error, Key, Outbox};
use sqlx::{AssertSqlSafe, Connection, Executor, MySqlConnection};
use tokio::sync::RwLock;

use crate::chaos::sql_client::assert_unhindered;
use crate::chaos::traffic::CITIES;
use crate::support::servers::Server;
use crate::support::tables::numbers;
use crate::support::world::World;

/// It goes through the outbox.
pub const MEMBERS: &str = "members";
/// It goes through the binlog.
pub const GUESTS: &str = "guests";
pub const TABLES: [&str; 2] = [MEMBERS, GUESTS];
/// SQL for a row as JSON.
pub const ROW: &str =
    "CAST(JSON_OBJECT('id', id, 'username', username, 'name', name, 'city', city) AS CHAR)";
/// The name that a row has in a transaction that is going to be rolled back.
pub const ROLLED_BACK: &str = "rolled back";

const STEPS_IN_A_GROUP: u64 = 16;
const ROWS_IN_A_GROUP: u64 = 3;
const USERNAMES_IN_A_GROUP: u64 = 5;
const LONGEST_PAUSE_MS: u64 = 400;

#[derive(Default)]
pub struct Accounts {
    gate: RwLock<()>,
    /// How many transactions each table's writer has begun.
    steps: [Cell<u64>; 2],
    pub renames: Cell<usize>,
    pub swaps: Cell<usize>,
}

/// The statements of one transaction, and the rows that they change.
struct Write {
    ids: Vec<u64>,
    statements: String,
    kind: Kind,
}

enum Kind {
    Rename,
    Swap,
    Other,
}

pub async fn create_tables(world: &World) {
    let columns =
        "id BIGINT PRIMARY KEY, username VARCHAR(40) NOT NULL UNIQUE, name TEXT, city TEXT";
    // Without older rows, a lost tail could be a tenth of the table, which only an operator may delete.
    let older = format!("SELECT -n, CONCAT('0-older-', n), 'older', '上海' FROM {}", numbers(200));
    let create = |table| format!("CREATE TABLE {table} ({columns}); INSERT INTO {table} {older}");
    world.sql(&TABLES.map(create).join(";")).await;
}

/// Whether Rowrelay is told of each row that takes or leaves this username. In every other group of
/// members, half of the outbox rows have only a key, so a short-lived username may pass unseen.
pub fn is_always_told(table: &str, username: &str) -> bool {
    let group: u64 = username.split_once('-').unwrap().0.parse().unwrap();
    table == GUESTS || group.is_multiple_of(2)
}

impl Accounts {
    /// Lets the writes in flight finish. There are no more until the guard is dropped.
    pub async fn pause(&self) -> impl Sized {
        self.gate.write().await
    }

    /// Holds off a pause, and waits for one to end.
    pub async fn turn(&self) -> impl Sized {
        self.gate.read().await
    }

    /// Those that are changing hands just now.
    pub fn busy_usernames(&self, table: &str) -> Vec<String> {
        let group = self.step(table).get() / STEPS_IN_A_GROUP;
        (0..USERNAMES_IN_A_GROUP).map(|nth| format!("{group}-{nth}")).collect()
    }

    pub async fn keep_writing(&self, world: &World, mut rng: Rng) -> Infallible {
        select_all(TABLES.map(|table| Box::pin(self.write_to(world, table, rng.fork())))).await.0
    }

    fn step(&self, table: &str) -> &Cell<u64> {
        &self.steps[usize::from(table == GUESTS)]
    }

    async fn write_to(&self, world: &World, table: &str, mut rng: Rng) -> Infallible {
        let (outbox, mut connection) = (Outbox::new(table.parse().unwrap()), None);
        loop {
            tokio::time::sleep(Duration::from_millis(rng.u64(..LONGEST_PAUSE_MS))).await;
            let _writing = self.turn().await;
            self.step(table).update(|step| step + 1);
            let transact = async {
                let mut mysql = match connection.take() {
                    Some(mysql) => mysql,
                    None => MySqlConnection::connect(world.url(Server::Mysql).as_str()).await?,
                };
                self.transact(&mut mysql, table, &outbox, &mut rng).await.map(|()| mysql)
            };
            match transact.await {
                Ok(mysql) => connection = Some(mysql),
                Err(Error::Database(error)) => assert_unhindered(&error, table),
                Err(error) => panic!("{error}"),
            }
        }
    }

    async fn transact(
        &self,
        mysql: &mut MySqlConnection,
        table: &str,
        outbox: &Outbox,
        rng: &mut Rng,
    ) -> Result<(), Error> {
        let (step, usernames) = (self.step(table).get(), self.busy_usernames(table));
        let first = step / STEPS_IN_A_GROUP * ROWS_IN_A_GROUP;
        mysql.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED; BEGIN").await?;
        let select = format!("SELECT id, username FROM {table} WHERE id >= {first}");
        let rows: Vec<(i64, String)> =
            sqlx::query_as(AssertSqlSafe(select)).fetch_all(&mut *mysql).await?;

        let commits = rng.u8(..8) > 0;
        let name = if commits { step.to_string() } else { ROLLED_BACK.to_owned() };
        let id = first + rng.u64(..ROWS_IN_A_GROUP);
        let username = rng.choice(&usernames).unwrap();
        let Write { ids, statements, kind } = plan(table, &rows, id, username, &name, rng);
        let keys = Vec::from_iter(ids.iter().map(|id| Key::new(id.to_string())));
        if table == GUESTS {
            mysql.execute(AssertSqlSafe(statements)).await?;
        } else if is_always_told(table, username) || rng.bool() {
            write_with_payloads(mysql, outbox, &keys, statements).await?;
        } else {
            let rows = Vec::from_iter(ids.iter().map(|id| format!("('{table}', {id})"))).join(",");
            let record = format!("INSERT INTO rowrelay_outbox (table_name, row_key) VALUES {rows}");
            mysql.execute(AssertSqlSafe(format!("{statements}; {record}"))).await?;
        }
        mysql.execute(if commits { "COMMIT" } else { "ROLLBACK" }).await?;
        match kind {
            Kind::Rename if commits => self.renames.update(|count| count + 1),
            Kind::Swap if commits => self.swaps.update(|count| count + 1),
            _ => {}
        }
        Ok(())
    }
}

/// Gives the row `id` that username, whoever has it now, or sometimes deletes the row.
fn plan(
    table: &str,
    rows: &[(i64, String)],
    id: u64,
    username: &str,
    name: &str,
    rng: &mut Rng,
) -> Write {
    let former = rows.iter().find(|row| row.0 as u64 == id).map(|row| row.1.as_str());
    let holder = rows.iter().find(|row| row.1 == username).map(|row| row.0 as u64);
    let values = format!("name = '{name}', city = '{}'", rng.choice(CITIES).unwrap());
    let update = |id, username: &str| {
        format!("UPDATE {table} SET username = '{username}', {values} WHERE id = {id}")
    };
    let insert = format!("INSERT INTO {table} SET id = {id}, username = '{username}', {values}");
    let delete = |id| format!("DELETE FROM {table} WHERE id = {id}");
    let (kind, mut ids, statements) = match (former, holder.filter(|&holder| holder != id)) {
        (Some(_), _) if rng.u8(..8) == 0 => (Kind::Other, vec![id], vec![delete(id)]),
        (Some(former), None) if former == username => {
            (Kind::Other, vec![id], vec![update(id, username)])
        }
        (Some(_), None) => (Kind::Rename, vec![id], vec![update(id, username)]),
        (Some(former), Some(holder)) => {
            let steps = vec![update(id, "0-aside"), update(holder, former), update(id, username)];
            (Kind::Swap, vec![id, holder], steps)
        }
        (None, None) => (Kind::Other, vec![id], vec![insert]),
        (None, Some(holder)) => (Kind::Other, vec![id, holder], vec![delete(holder), insert]),
    };
    // So the outbox may say that a username is taken before it says that it was left.
    rng.shuffle(&mut ids);
    Write { ids, statements: statements.join("; "), kind }
}

async fn write_with_payloads(
    mysql: &mut MySqlConnection,
    outbox: &Outbox,
    keys: &[Key],
    statements: String,
) -> Result<(), Error> {
    let mut locks = Vec::new();
    for key in keys {
        locks.push(outbox.lock(mysql, key).await?);
    }
    mysql.execute(AssertSqlSafe(statements)).await?;
    for (key, locked) in keys.iter().zip(locks) {
        match locked {
            Some(locked) => drop(locked.record(mysql).await?),
            None => drop(outbox.record_insert(mysql, key).await?),
        }
    }
    Ok(())
}

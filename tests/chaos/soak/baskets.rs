//! A view of three levels, and its writers: an order, its lines, and the item of each line.
//!
//! Orders and lines go through the outbox. The items are those that other writers change in the binlog.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use fastrand::Rng;
use rowrelay_outbox::{Error, Key, Outbox};
use sqlx::{AssertSqlSafe, Connection, Executor, MySqlConnection};
use tokio::sync::RwLock;
use tokio::task::JoinSet;
use url::Url;

use crate::chaos::sql_client::assert_unhindered;
use crate::chaos::traffic::{Route, WRITTEN_ONCE};
use crate::support::servers::Server;
use crate::support::tables::numbers;
use crate::support::views::View;
use crate::support::world::World;

pub const NAME: &str = "baskets";
const QUERY: &str = "SELECT o.id, o.name,
    (SELECT JSON_ARRAYAGG(JSON_OBJECT('line', l.id, 'quantity', l.quantity, 'item', i.name))
     FROM order_lines l LEFT JOIN items i ON i.id = l.item_id WHERE l.order_id = o.id) AS contents
    FROM orders o WHERE o.name <> 'cancelled'";
/// This item is in enough orders that renaming it is a fan-out. Its id is in no route's range.
pub const BESTSELLER: u64 = 1_000_000_000;
const BESTSELLER_ORDERS: u64 = 5100;
const WRITERS: u64 = 2;
const LONGEST_PAUSE_MS: u64 = 200;

/// The writers, which stop when it is dropped.
pub struct Baskets {
    shared: Arc<Shared>,
    writers: JoinSet<()>,
}

struct Shared {
    mysql: Url,
    /// Held for reading during each write.
    gate: RwLock<()>,
    commits: AtomicU64,
}

pub fn view() -> View {
    View::new(NAME, &["id"], QUERY)
}

/// The table `items` must exist.
pub async fn create_tables(world: &World) {
    let numbers = numbers(BESTSELLER_ORDERS);
    world
        .sql(&format!(
            "CREATE TABLE orders (id BIGINT PRIMARY KEY, name TEXT NOT NULL);
             CREATE TABLE order_lines (id BIGINT PRIMARY KEY, order_id BIGINT NOT NULL, item_id BIGINT,
                 quantity INT NOT NULL, KEY (order_id), KEY (item_id));
             INSERT INTO items VALUES ({BESTSELLER}, 'bestseller', '上海', '1');
             INSERT INTO orders SELECT -n, 'earlier' FROM {numbers};
             INSERT INTO order_lines SELECT id, id, {BESTSELLER}, 1 FROM orders"
        ))
        .await;
}

impl Baskets {
    pub fn new(world: &World) -> Baskets {
        let (mysql, (gate, commits)) = (world.url(Server::Mysql), Default::default());
        Baskets { shared: Arc::new(Shared { mysql, gate, commits }), writers: JoinSet::new() }
    }

    pub fn start(&mut self, rng: &mut Rng) {
        self.writers =
            (0..WRITERS).map(|writer| self.shared.clone().write(writer, rng.fork())).collect();
    }

    /// Lets the writes in flight finish. There are no more until the guard is dropped.
    pub async fn pause(&self) -> impl Sized {
        // A writer that has failed has dropped its share.
        assert_eq!(
            Arc::strong_count(&self.shared) as u64,
            1 + WRITERS,
            "a writer of orders failed"
        );
        self.shared.gate.write().await
    }

    pub fn commits(&self) -> u64 {
        self.shared.commits.load(Ordering::Relaxed)
    }

    pub async fn stop(&mut self) {
        self.writers.shutdown().await;
    }
}

impl Shared {
    async fn write(self: Arc<Shared>, writer: u64, mut rng: Rng) {
        let (lines, mut connection) = (Outbox::new("order_lines".parse().unwrap()), None);
        for step in 0.. {
            tokio::time::sleep(Duration::from_millis(rng.u64(..LONGEST_PAUSE_MS))).await;
            let _writing = self.gate.read().await;
            let transact = async {
                let mut mysql = match connection.take() {
                    Some(mysql) => mysql,
                    None => MySqlConnection::connect(self.mysql.as_str()).await?,
                };
                mysql.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED; BEGIN").await?;
                for _ in 0..rng.u8(1..=3) {
                    change(&mut mysql, &lines, writer, step, &mut rng).await?;
                }
                let commits = rng.u8(..8) > 0;
                mysql.execute(if commits { "COMMIT" } else { "ROLLBACK" }).await?;
                self.commits.fetch_add(commits.into(), Ordering::Relaxed);
                Ok(mysql)
            };
            match transact.await {
                Ok(mysql) => connection = Some(mysql),
                Err(Error::Database(error)) => assert_unhindered(&error, "orders and their lines"),
                Err(error) => panic!("{error}"),
            }
        }
    }
}

/// Each writer has rows of its own, and keeps moving on, so that no later write hides a lost one.
async fn change(
    mysql: &mut MySqlConnection,
    lines: &Outbox,
    writer: u64,
    step: u64,
    rng: &mut Rng,
) -> Result<(), Error> {
    let mut own = |first: u64, count| 1 + writer + WRITERS * (first + rng.u64(..count));
    let (order, line) = (own(step / 6, 3), own(step / 3, 5));
    let mut run = async |sql: String| mysql.execute(AssertSqlSafe(sql)).await.map(drop);
    if writer == 0 && rng.u8(..200) == 0 {
        return Ok(run(format!(
            "UPDATE items SET name = 'bestseller {step}' WHERE id = {BESTSELLER}"
        ))
        .await?);
    }
    if rng.u8(..3) == 0 {
        let write = match rng.u8(..8) {
            0 => format!("DELETE FROM orders WHERE id = {order}"),
            1 => format!("UPDATE orders SET name = 'cancelled' WHERE id = {order}"),
            _ => format!(
                "INSERT INTO orders VALUES ({order}, 'new') ON DUPLICATE KEY UPDATE name = 'order {step}'"
            ),
        };
        let record =
            format!("INSERT INTO rowrelay_outbox (table_name, row_key) VALUES ('orders', {order})");
        return Ok(run(format!("{write}; {record}")).await?);
    }
    // The newest items below each of these bounds are the ones that are being written just now.
    let bound = Route::Binlog.ids().start + WRITTEN_ONCE * rng.choice([5, 8, 10]).unwrap() / 10;
    let newest = format!(
        "SELECT id FROM items WHERE id < {bound} ORDER BY id DESC LIMIT {}, 1",
        rng.u8(..4)
    );
    // Inside a write, this SELECT would lock the item against its own writers.
    let item: Option<i64> =
        sqlx::query_scalar(AssertSqlSafe(newest)).fetch_optional(&mut *mysql).await?;
    let (key, item) = (Key::new(line.to_string()), item.unwrap_or_default());
    let set = format!("order_id = {order}, item_id = {item}, quantity = {step}");
    let Some(locked) = lines.lock(mysql, &key).await? else {
        mysql
            .execute(AssertSqlSafe(format!("INSERT INTO order_lines SET id = {line}, {set}")))
            .await?;
        return lines.record_insert(mysql, &key).await.map(drop);
    };
    let write = match rng.u8(..3) {
        0 => format!("DELETE FROM order_lines WHERE id = {line}"),
        _ => format!("UPDATE order_lines SET {set} WHERE id = {line}"),
    };
    mysql.execute(AssertSqlSafe(write)).await?;
    locked.record(mysql).await.map(drop)
}

//! Several SQL clients that write the same row, some of them with `FOR UPDATE NOWAIT`.
//!
//! The clients that wait for the row contend for it in MySQL. One that will not wait first keeps
//! the others out by a lock in this process, so only Rowrelay could make its NOWAIT fail.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use sqlx::{AssertSqlSafe, Connection, Executor, MySqlConnection};
use tokio::sync::RwLock;
use tokio::time::sleep;

use super::{CITIES, Route, Shared, Traffic};
use crate::chaos::history::{Outcome, State};
use crate::chaos::sql_client::assert_unhindered;

const RIVALS: usize = 4;
/// The first shared row of a route, above the hot rows and below those that are written once.
const SHARED: u64 = 800_000;
/// The rivals then move to a new row, so that no later write hides a wrong last state.
const WRITES_TO_A_ROW: u64 = 25;
/// A rival must outwait a frozen MySQL, whose clock runs on.
const SESSION: &str = "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED;
    SET SESSION innodb_lock_wait_timeout = 120";
const HOTEL: &str = "JSON_OBJECT('id', id, 'name', name, 'address', address, 'price', price,
    'score', score, 'brand', brand, 'city', city, 'star_name', star_name, 'business', business,
    'latitude', latitude, 'longitude', longitude, 'pic', pic, 'is_ad', is_ad)";

/// How much the rivals of one route have met.
#[derive(Default)]
pub struct Contention {
    /// The locks that were granted without waiting.
    pub nowait: AtomicU64,
    /// The writes that began while another to the same row was under way.
    pub overlapping: AtomicU64,
}

#[derive(Default)]
struct SharedRow {
    id: u64,
    /// A NOWAIT writer holds this alone, and the others share it.
    turn: RwLock<()>,
    /// Taken after MySQL's lock and kept until the outcome is known, so the history is in commit order.
    recording: tokio::sync::Mutex<()>,
    writes: AtomicU64,
    /// A writer lost its connection, and MySQL may still hold the lock of its transaction.
    abandoned: AtomicBool,
}

struct Rival {
    shared: Arc<Shared>,
    row: Arc<Mutex<Arc<SharedRow>>>,
    connection: Option<MySqlConnection>,
    rng: Rng,
}

impl Traffic {
    /// Adds the writers that share rows. The route must be one of plain SQL.
    pub fn with_rivals(mut self, rng: &mut Rng) -> Traffic {
        let first = SharedRow { id: self.route.ids().start + SHARED, ..SharedRow::default() };
        let row = Arc::new(Mutex::new(Arc::new(first)));
        for _ in 0..RIVALS {
            let (shared, row) = (self.shared.clone(), row.clone());
            self.writers.spawn(Rival { shared, row, connection: None, rng: rng.fork() }.run());
        }
        self
    }

    pub fn contention(&self) -> &Contention {
        &self.shared.contention
    }
}

impl Rival {
    async fn run(mut self) {
        let shared = self.shared.clone();
        let _failure = shared.stop.drop_guard_ref();
        while !shared.stop.is_cancelled() {
            sleep(Duration::from_millis(self.rng.u64(..3 * shared.mean_pause_ms))).await;
            let (_writing, row) = (shared.gate.read().await, self.next_row());
            // Only a writer that is alone may create the row, as MySQL cannot lock an absent one.
            if self.rng.u8(..3) == 0 || shared.history().exists(row.id) != Some(true) {
                let _alone = row.turn.write().await;
                self.write(&row, true).await;
            } else {
                let overlaps = row.turn.try_write().is_err();
                shared.contention.overlapping.fetch_add(overlaps.into(), SeqCst);
                let _with_others = row.turn.read().await;
                self.write(&row, false).await;
            }
        }
    }

    fn next_row(&self) -> Arc<SharedRow> {
        let mut row = self.row.lock().unwrap();
        if row.writes.fetch_add(1, SeqCst) >= WRITES_TO_A_ROW || row.abandoned.load(SeqCst) {
            *row = Arc::new(SharedRow { id: row.id + 1, ..SharedRow::default() });
        }
        row.clone()
    }

    async fn write(&mut self, row: &SharedRow, nowait: bool) {
        let (shared, id) = (self.shared.clone(), row.id);
        let (table, patience) = (shared.route.table(), if nowait { "NOWAIT" } else { "" });
        let lock = format!("BEGIN; SELECT id FROM {table} WHERE id = {id} FOR UPDATE {patience}");
        if row.abandoned.load(SeqCst) || !self.send(row, &lock).await {
            return;
        }
        shared.contention.nowait.fetch_add(nowait.into(), SeqCst);
        let _recording = row.recording.lock().await;
        let exists = shared.history().exists(id);
        let Some(existed) = exists.filter(|&existed| existed || nowait) else {
            self.send(row, "ROLLBACK").await;
            return;
        };
        let deletes = existed && nowait && self.rng.u8(..4) == 0;
        let state = (!deletes).then(|| format!("shared {:x}", self.rng.u64(..)));
        let statements = self.statements(id, existed, &state);

        shared.history().begin(id, state);
        let outcome = self.finish(row, &statements).await;
        shared.history().end(id, outcome);
    }

    async fn finish(&mut self, row: &SharedRow, statements: &str) -> Outcome {
        if !self.send(row, statements).await {
            return Outcome::NotWritten;
        }
        // The change stays uncommitted for long enough that rivals and refreshes meet it.
        sleep(Duration::from_millis(self.rng.u64(..100))).await;
        if self.rng.u8(..8) == 0 {
            self.send(row, "ROLLBACK").await;
            return Outcome::NotWritten;
        }
        if self.send(row, "COMMIT").await { Outcome::Acknowledged } else { Outcome::Unknown }
    }

    fn statements(&mut self, id: u64, existed: bool, state: &State) -> String {
        let route = self.shared.route;
        let (table, city) = (route.table(), self.rng.choice(CITIES).unwrap());
        let others = match route {
            Route::Binlog => "size = '1'",
            _ => "address = '', price = 1, score = 1, brand = '', latitude = '1', longitude = '1'",
        };
        let set = |name| format!("{table} SET name = '{name}', city = '{city}'");
        let (op, change) = match state {
            None => ("delete", format!("DELETE FROM {table} WHERE id = {id};")),
            Some(name) if existed => ("update", format!("UPDATE {} WHERE id = {id};", set(name))),
            Some(name) => ("insert", format!("INSERT INTO {}, id = {id}, {others};", set(name))),
        };
        let key = format!("INSERT INTO rowrelay_outbox SET table_name = '{table}', row_key = {id}");
        let read = format!(
            "SELECT JSON_OBJECT('format', 1, 'row', {HOTEL}) INTO @payload FROM {table} WHERE id = {id};"
        );
        let payload = format!("{key}, op = '{op}', payload = @payload");
        match route {
            Route::Binlog => change,
            Route::KeyOnly => change + &key,
            _ if state.is_none() => read + &change + &payload,
            _ => change + &read + &payload,
        }
    }

    /// False if MySQL is away. Any refusal fails the test, that of a NOWAIT included.
    async fn send(&mut self, row: &SharedRow, statements: &str) -> bool {
        match self.execute(statements).await {
            Ok(()) => return true,
            Err(error) => assert_unhindered(&error, statements),
        }
        self.connection = None;
        row.abandoned.store(true, SeqCst);
        false
    }

    async fn execute(&mut self, statements: &str) -> sqlx::Result<()> {
        if self.connection.is_none() {
            let connection = MySqlConnection::connect(self.shared.mysql.as_str()).await?;
            self.connection.insert(connection).execute(SESSION).await?;
        }
        self.connection.as_mut().unwrap().execute(AssertSqlSafe(statements)).await.map(drop)
    }
}

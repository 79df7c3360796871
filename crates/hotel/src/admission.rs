//! Decides when a write may use a MySQL connection, so that writes which wait for locks never hold
//! them all.
//!
//! Writes to one hotel go one at a time. A few may wait for their locks inside MySQL. Any others
//! ask for theirs without waiting, and give the connection back until they try again.

use std::sync::Arc;
use std::time::Duration;

use rowrelay_mysql::{Database, Transaction, errno, error_number};
use sqlx::MySqlConnection;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep};

use crate::failure::Failure;
use crate::line::{Line, Lines, STUCK_AFTER, Subject, Turn};
use crate::options::WriteOptions;
use crate::store;
use crate::writer::{Write, chosen_ids};

/// How long a write may wait here. Its wait inside MySQL has a limit of its own.
const WAIT_LIMIT: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// With `INSERTING`, this leaves a quarter of the pool's connections that no row lock can hold.
const WAITING_IN_MYSQL: usize = 8;
/// An INSERT can wait for a lock on a gap, and there is no asking for one of those beforehand.
const INSERTING: usize = 16;

/// The gate between the API's writes and its pool.
pub(crate) struct Admission {
    database: Database,
    lines: Lines,
    inserting: Arc<Line>,
    waiting_in_mysql: Arc<Semaphore>,
}

/// A transaction that may go ahead.
pub(crate) struct Admitted {
    pub(crate) transaction: Transaction,
    /// This is to be held until the transaction has ended.
    pub(crate) turn: Option<Turn>,
    /// These are to be held until its statements have run.
    pub(crate) permits: (Option<Turn>, Option<OwnedSemaphorePermit>),
}

impl Admission {
    pub(crate) fn new(database: Database, max_in_flight: usize) -> Self {
        // A write that waits inside MySQL keeps its place in flight.
        let waiting_in_mysql = Arc::new(Semaphore::new(WAITING_IN_MYSQL.min(max_in_flight / 4)));
        Self {
            database,
            lines: Lines::default(),
            inserting: Line::new(INSERTING),
            waiting_in_mysql,
        }
    }

    pub(crate) async fn begin(
        &self,
        write: &Write,
        options: &WriteOptions,
    ) -> Result<Admitted, Failure> {
        let (deadline, ids) = (Instant::now() + WAIT_LIMIT, named_ids(write));
        let turn = match subject(write, &ids) {
            Some(subject) => Some(self.lines.join(subject).take_turn(options, deadline).await?),
            None => None,
        };
        let names_rows = turn.is_some() || !ids.is_empty();
        let mut pause = FIRST_PAUSE;
        loop {
            let inserting = match write {
                Write::Create(..) => {
                    Some(self.inserting.clone().take_turn(options, deadline).await?)
                }
                _ => None,
            };
            // With this permit a write needs no extra statement, and that is the usual case.
            let may_wait = names_rows.then(|| self.waiting_in_mysql.clone().try_acquire_owned());
            let may_wait = may_wait.and_then(Result::ok);
            let mut transaction = self.database.begin().await?;
            if may_wait.is_some() || try_lock(&mut transaction, write, &ids).await? {
                return Ok(Admitted { transaction, turn, permits: (inserting, may_wait) });
            }
            transaction.rollback().await?;
            drop(inserting);
            if Instant::now() >= deadline || !(options.step_aside() || pause * 2 < STUCK_AFTER) {
                return Err(Failure::Busy);
            }
            // The jitter parts writes that met their locks together.
            let left = deadline.saturating_duration_since(Instant::now());
            sleep(left.min(pause.mul_f64(0.5 + fastrand::f64() / 2.0))).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}

/// The ids that the client chose. Nobody else can hold a lock on one that is yet to be made.
fn named_ids(write: &Write) -> Vec<i64> {
    match write {
        Write::Create(hotels, _) => chosen_ids(hotels),
        Write::Edit(id, _) | Write::Patch(id, _) | Write::Delete(id) => vec![*id],
    }
}

/// A write that names several hotels joins no hotel's line, or one lock would hold up them all.
fn subject(write: &Write, ids: &[i64]) -> Option<Subject> {
    match (write, ids) {
        (Write::Create(_, Some(idempotency)), _) => Some(idempotency.subject()),
        (_, [id]) => Some(Subject::Hotel(*id)),
        _ => None,
    }
}

/// Locks the rows that the write names. Returns false at once if another transaction holds one.
async fn try_lock(conn: &mut MySqlConnection, write: &Write, ids: &[i64]) -> anyhow::Result<bool> {
    let lock = async {
        if let Write::Create(_, Some(idempotency)) = write
            && idempotency.lock_at_once(conn).await?
        {
            // A retry is answered from its key's row, whoever holds the hotels by now.
            return Ok(());
        }
        store::lock_at_once(conn, ids).await
    };
    let Err(error) = lock.await else { return Ok(true) };
    match error_number(&error) {
        // MariaDB reports a refused NOWAIT as a time-out.
        Some(errno::MYSQL_LOCKED | errno::LOCK_WAIT_TIMEOUT) => Ok(false),
        _ => Err(error),
    }
}

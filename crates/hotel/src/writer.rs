//! The write path: one transaction that holds the rows and their outbox rows.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use rowrelay_change::Version;
use rowrelay_mysql::{Database, Transaction, errno};
use rowrelay_outbox::{Outbox, Row};
use rowrelay_runtime::failpoint;
use sqlx::MySqlConnection;
use tokio::sync::{Notify, Semaphore};
use tokio::time::{Instant, timeout, timeout_at};

use crate::admission::{Admission, Admitted};
use crate::failure::Failure;
use crate::idempotency::Idempotency;
use crate::input::Input;
use crate::options::WriteOptions;
use crate::{Hotel, TABLE, store};

/// A write has this long to be admitted, and as long for its statements. The commit has its own limit.
const DEADLINE: Duration = Duration::from_secs(10);

/// How often a write is tried that loses a deadlock, or whose made id another process has made too.
const ATTEMPTS: u32 = 20;

/// Writes outlive their requests, so the limit on requests puts no bound on them.
const MAX_IN_FLIGHT: u32 = 1024;

pub(crate) enum Write {
    /// A hotel whose id is 0 is given one.
    Create(Vec<Hotel>, Option<Idempotency>),
    Edit(i64, Input),
    Patch(i64, Input),
    Delete(i64),
}

/// What a transaction wrote.
pub(crate) struct Written {
    /// They are as they were committed, or as they last were if the write deleted them.
    pub(crate) hotels: Vec<Hotel>,
    /// It is known for an edit or a delete that will be waited for.
    pub(crate) version: Option<Version>,
}

pub(crate) struct Writer {
    database: Database,
    admission: Admission,
    outbox: Outbox,
    committed: Arc<Notify>,
    in_flight: Arc<Semaphore>,
}

impl Writer {
    pub(crate) fn new(
        database: Database,
        committed: Arc<Notify>,
        max_requests: usize,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            admission: Admission::new(database.clone(), max_requests),
            database,
            outbox: Outbox::new(TABLE.parse()?),
            committed,
            in_flight: Arc::new(Semaphore::new(MAX_IN_FLIGHT as usize)),
        })
    }

    pub(crate) async fn commit(
        self: &Arc<Self>,
        write: Write,
        options: &WriteOptions,
    ) -> Result<Written, Failure> {
        let slot = self.in_flight.clone().try_acquire_owned().map_err(|_| Failure::Busy)?;
        let (writer, options) = (self.clone(), options.clone());
        // A client that goes away drops this future. The task runs on, so that where the
        // transaction ends never depends on when that happened.
        let task = tokio::spawn(async move {
            let _slot = slot;
            writer.transact_or_retry(&write, &options).await
        });
        task.await.unwrap_or(Err(Failure::OutcomeUnknown(0)))
    }

    /// Waits for the writes in flight, each of which ends by its deadline.
    pub(crate) async fn finish(&self) {
        drop(self.in_flight.acquire_many(MAX_IN_FLIGHT).await);
    }

    async fn transact_or_retry(
        &self,
        write: &Write,
        options: &WriteOptions,
    ) -> Result<Written, Failure> {
        let admit_by = Instant::now() + DEADLINE;
        for _ in 1..ATTEMPTS {
            let outcome = self.transact(write, options, admit_by).await;
            match (outcome.as_ref().err().and_then(Failure::error_number), write) {
                (Some(errno::DUPLICATE_KEY), Write::Create(hotels, _)) => {
                    timeout(DEADLINE, self.check_ids(hotels))
                        .await
                        .map_err(|_| Failure::Busy)??;
                }
                (Some(errno::DEADLOCK), _) => {}
                _ => return outcome,
            }
        }
        self.transact(write, options, admit_by).await
    }

    /// Refuses the first id that the client chose and that a stored or an earlier hotel has.
    async fn check_ids(&self, hotels: &[Hotel]) -> Result<(), Failure> {
        let chosen = chosen_ids(hotels);
        let stored = store::find_all(&self.database, &chosen).await?;
        let mut taken: HashSet<_> = stored.iter().map(|hotel| hotel.id).collect();
        chosen
            .into_iter()
            .find(|id| !taken.insert(*id))
            .map_or(Ok(()), |id| Err(Failure::IdTaken(id)))
    }

    async fn transact(
        &self,
        write: &Write,
        options: &WriteOptions,
        admit_by: Instant,
    ) -> Result<Written, Failure> {
        // Until COMMIT is sent, giving up is safe: a dropped transaction closes its connection.
        let admitted = timeout_at(admit_by, self.admission.begin(write, options)).await;
        let Admitted { transaction, turn: _turn, permits } =
            admitted.map_err(|_| Failure::Busy)??;
        let staged = timeout(DEADLINE, self.stage(transaction, write, options)).await;
        let (transaction, written) = staged.map_err(|_| Failure::Busy)??;
        drop(permits);

        failpoint("api.before_commit");
        let reply = transaction.commit().await;
        // Whatever the reply, the commit may have happened.
        self.committed.notify_one();
        if reply.is_err() {
            tracing::warn!("MySQL did not confirm a commit; the client is told to check");
            return Err(Failure::OutcomeUnknown(
                written.hotels.first().map_or(0, |hotel| hotel.id),
            ));
        }
        failpoint("api.after_commit");
        Ok(written)
    }

    async fn stage(
        &self,
        mut transaction: Transaction,
        write: &Write,
        options: &WriteOptions,
    ) -> Result<(Transaction, Written), Failure> {
        let outbox = self.outbox.traced(options.traceparent());
        let wants_version = options.wait && !matches!(write, Write::Create(..));
        match apply(&outbox, &mut transaction, write, options).await {
            Ok(rows) => {
                let hotels = rows.iter().map(Hotel::from_row).collect::<Result<_, _>>()?;
                let version = match wants_version {
                    true => Some(last_version(&mut transaction).await?),
                    false => None,
                };
                Ok((transaction, Written { hotels, version }))
            }
            Err(failure) => {
                // This only saves the connection. If it fails, closing rolls back as well.
                transaction.rollback().await.ok();
                Err(failure)
            }
        }
    }
}

/// Leaves out the hotels whose ids are yet to be made.
pub(crate) fn chosen_ids(hotels: &[Hotel]) -> Vec<i64> {
    hotels.iter().map(|hotel| hotel.id).filter(|id| *id != 0).collect()
}

async fn last_version(conn: &mut MySqlConnection) -> anyhow::Result<Version> {
    let id = sqlx::query_scalar("SELECT CAST(LAST_INSERT_ID() AS UNSIGNED)").fetch_one(conn);
    Ok(Version(id.await?))
}

/// The outbox row comes last, under the row lock, so that versions rise in commit order.
async fn apply(
    outbox: &Outbox,
    conn: &mut MySqlConnection,
    write: &Write,
    options: &WriteOptions,
) -> Result<Vec<Row>, Failure> {
    let id = match write {
        Write::Create(hotels, idempotency) => {
            return create(outbox, conn, hotels, idempotency.as_ref()).await;
        }
        Write::Edit(id, _) | Write::Patch(id, _) | Write::Delete(id) => *id,
    };
    // Merging under the lock is what lets concurrent edits of other fields survive.
    let locked = outbox.lock(conn, &id.into()).await?.ok_or(Failure::NotFound(id))?;
    let before = locked.row().clone();
    let stored = Hotel::from_row(&before)?;
    options.check_if_match(&stored)?;
    match write {
        Write::Edit(_, input) => store::update(conn, &input.lay_over(stored)?).await?,
        Write::Patch(_, input) => store::update(conn, &input.patch(stored)?).await?,
        Write::Delete(_) | Write::Create(..) => store::delete(conn, id).await?,
    }
    Ok(vec![locked.record(conn).await?.unwrap_or(before)])
}

async fn create(
    outbox: &Outbox,
    conn: &mut MySqlConnection,
    hotels: &[Hotel],
    idempotency: Option<&Idempotency>,
) -> Result<Vec<Row>, Failure> {
    if let Some(idempotency) = idempotency
        && let Some(earlier) = idempotency.claim(conn).await?
    {
        return Ok(earlier);
    }
    let keys = store::insert(conn, hotels).await?;
    let rows = outbox.record_inserts(conn, &keys).await?;
    if let Some(idempotency) = idempotency {
        idempotency.remember(conn, &rows).await?;
    }
    Ok(rows)
}

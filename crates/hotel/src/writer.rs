//! The write path: one transaction that holds the rows and their outbox rows.

use std::sync::Arc;
use std::time::Duration;

use rowrelay_mysql::Transaction;
use rowrelay_outbox::{Outbox, Row};
use rowrelay_runtime::failpoint;
use sqlx::MySqlConnection;
use tokio::sync::{Notify, Semaphore};
use tokio::time::timeout;

use crate::admission::{Admission, Admitted};
use crate::failure::Failure;
use crate::idempotency::Idempotency;
use crate::input::Input;
use crate::terms::Terms;
use crate::{Hotel, TABLE, id, store};

/// A write has this long to be admitted, and as long for its statements. The commit has its own limit.
const DEADLINE: Duration = Duration::from_secs(10);

/// Writes outlive their requests, so the limit on requests puts no bound on them.
const MAX_IN_FLIGHT: u32 = 1024;

pub(crate) enum Write {
    /// A hotel whose id is 0 is given one.
    Create(Vec<Hotel>, Option<Idempotency>),
    Edit(i64, Input),
    Patch(i64, Input),
    Delete(i64),
}

pub(crate) struct Writer {
    admission: Admission,
    outbox: Outbox,
    committed: Arc<Notify>,
    in_flight: Arc<Semaphore>,
}

impl Writer {
    pub(crate) fn new(admission: Admission, committed: Arc<Notify>) -> anyhow::Result<Self> {
        let in_flight = Arc::new(Semaphore::new(MAX_IN_FLIGHT as usize));
        Ok(Self { admission, outbox: Outbox::new(TABLE.parse()?), committed, in_flight })
    }

    /// Returns the hotels as they were committed, or as they last were if the write deleted them.
    /// An edit or delete that will be waited for also gives the id of its outbox row.
    pub(crate) async fn commit(
        self: &Arc<Self>,
        write: Write,
        terms: &Terms,
    ) -> Result<(Vec<Hotel>, Option<u64>), Failure> {
        let slot = self.in_flight.clone().try_acquire_owned().map_err(|_| Failure::Busy)?;
        let (writer, terms) = (self.clone(), terms.clone());
        // A client that goes away drops this future. The task runs on, so that where the
        // transaction ends never depends on when that happened.
        let task = tokio::spawn(async move {
            let _slot = slot;
            writer.transact(write, &terms).await
        });
        task.await.unwrap_or(Err(Failure::OutcomeUnknown(0)))
    }

    /// Waits for the writes in flight, each of which ends by its deadline.
    pub(crate) async fn finish(&self) {
        drop(self.in_flight.acquire_many(MAX_IN_FLIGHT).await);
    }

    async fn transact(
        &self,
        write: Write,
        terms: &Terms,
    ) -> Result<(Vec<Hotel>, Option<u64>), Failure> {
        // Until COMMIT is sent, giving up is safe: a dropped transaction closes its connection.
        let admitted = timeout(DEADLINE, self.admission.begin(&write, terms)).await;
        let Admitted { transaction, turn: _turn, permits } =
            admitted.map_err(|_| Failure::Busy)??;
        let staged = timeout(DEADLINE, self.stage(transaction, write, terms)).await;
        let (transaction, hotels, outbox_id) = staged.map_err(|_| Failure::Busy)??;
        drop(permits);

        failpoint("api.before_commit");
        let reply = transaction.commit().await;
        // Whatever the reply, the commit may have happened.
        self.committed.notify_one();
        if reply.is_err() {
            tracing::warn!("MySQL did not confirm a commit; the client is told to check");
            return Err(Failure::OutcomeUnknown(hotels.first().map_or(0, |hotel| hotel.id)));
        }
        failpoint("api.after_commit");
        Ok((hotels, outbox_id))
    }

    async fn stage(
        &self,
        mut transaction: Transaction,
        write: Write,
        terms: &Terms,
    ) -> Result<(Transaction, Vec<Hotel>, Option<u64>), Failure> {
        let outbox = self.outbox.traced(terms.traceparent());
        let wants_id = terms.wait && !matches!(write, Write::Create(..));
        match apply(&outbox, &mut transaction, write, terms).await {
            Ok(rows) => {
                let hotels = rows.into_iter().map(Hotel::from_row).collect::<Result<_, _>>()?;
                let id = if wants_id { Some(last_id(&mut transaction).await?) } else { None };
                Ok((transaction, hotels, id))
            }
            Err(failure) => {
                // This only saves the connection. If it fails, closing rolls back as well.
                transaction.rollback().await.ok();
                Err(failure)
            }
        }
    }
}

async fn last_id(conn: &mut MySqlConnection) -> anyhow::Result<u64> {
    Ok(sqlx::query_scalar("SELECT CAST(LAST_INSERT_ID() AS UNSIGNED)").fetch_one(conn).await?)
}

/// The outbox row comes last, under the row lock, so that versions rise in commit order.
async fn apply(
    outbox: &Outbox,
    conn: &mut MySqlConnection,
    write: Write,
    terms: &Terms,
) -> Result<Vec<Row>, Failure> {
    let id = match write {
        Write::Create(hotels, idempotency) => {
            return create(outbox, conn, hotels, idempotency).await;
        }
        Write::Edit(id, _) | Write::Patch(id, _) | Write::Delete(id) => id,
    };
    // Merging under the lock is what lets concurrent edits of other fields survive.
    let locked = outbox.lock(conn, &id.into()).await?.ok_or(Failure::NotFound(id))?;
    let before = locked.row().clone();
    let stored = Hotel::from_row(before.clone())?;
    terms.check_if_match(&stored)?;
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
    hotels: Vec<Hotel>,
    idempotency: Option<Idempotency>,
) -> Result<Vec<Row>, Failure> {
    if let Some(idempotency) = &idempotency
        && let Some(earlier) = idempotency.claim(conn).await?
    {
        return Ok(earlier);
    }
    let mut rows = Vec::with_capacity(hotels.len());
    for mut hotel in hotels {
        let chosen = hotel.id != 0;
        loop {
            hotel.id = if chosen { hotel.id } else { id::generate() };
            match store::insert(conn, &hotel).await? {
                true => break,
                false if chosen => return Err(Failure::IdTaken(hotel.id)),
                false => {}
            }
        }
        rows.push(outbox.record_insert(conn, &hotel.id.into()).await?);
    }
    if let Some(idempotency) = idempotency {
        idempotency.remember(conn, &rows).await?;
    }
    Ok(rows)
}

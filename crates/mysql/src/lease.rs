//! The one leader election: a MySQL named lock, held by a session of its own.
//!
//! MySQL frees the lock when the session ends: at once if the holder is killed, and after the
//! session's `wait_timeout` if it is frozen or cut off. Holding it writes nothing to the binlog.

use std::collections::HashSet;
use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Context, Result};
use rowrelay_schema::sql;
use sqlx::mysql::MySqlRow;
use sqlx::{AssertSqlSafe, Connection, Execute, Executor, MySql, MySqlConnection, Row};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use crate::error::answer;
use crate::{Database, server};

const RENEW_EVERY: Duration = Duration::from_secs(2);
const ANSWER_LIMIT: Duration = Duration::from_secs(5);

/// The right to play one role, for as long as its session lasts.
pub struct Lease {
    session: Mutex<MySqlConnection>,
    leader: metrics::Gauge,
    /// It is set only while a test has taken the lease out, and then any session will do.
    any_session: Option<Database>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.leader.set(0);
    }
}

impl Lease {
    /// The roles that others look for.
    pub const RELAY: &str = "relay";
    pub const BINLOG: &str = "binlog";
    /// Its name is a label of the metric `rowrelay_leader`.
    pub const SUPERVISOR: &str = "upkeep";

    /// Stands by until `role` is free, then runs `work` for as long as the lease is held.
    pub async fn lead(
        database: &Database,
        role: &str,
        shutdown: &CancellationToken,
        work: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        match shutdown.run_until_cancelled(Lease::acquire(database, role)).await {
            Some(lease) => lease?.during(work).await,
            None => Ok(()),
        }
    }

    pub async fn acquire(database: &Database, role: &str) -> Result<Lease> {
        // It may have been down when the process started, or been replaced since.
        server::check(database).await?;
        let mut session = database.connect().await?;
        if !try_lock(&mut session, role, Duration::ZERO).await? {
            tracing::info!(role, "standing by");
            while !try_lock(&mut session, role, RENEW_EVERY).await? {}
        }
        tracing::info!(role, "leading");
        Ok(Lease::held(database, session, role))
    }

    fn held(database: &Database, session: MySqlConnection, role: &str) -> Lease {
        let leader = metrics::gauge!("rowrelay_leader", "role" => role.to_owned());
        leader.set(1);
        let any_session = rowrelay_runtime::taken_out("leases").then(|| database.clone());
        Lease { session: session.into(), leader, any_session }
    }

    pub async fn try_acquire(database: &Database, role: &str) -> Result<Option<Lease>> {
        let mut session = database.connect().await?;
        if try_lock(&mut session, role, Duration::ZERO).await? {
            return Ok(Some(Lease::held(database, session, role)));
        }
        answer(ANSWER_LIMIT, session.close()).await.map(|()| None)
    }

    /// Holds the lease whenever it is free, to show that some process plays a role that needs no leader.
    pub async fn attend(database: &Database, role: &str) -> Result<Infallible> {
        let mut session = database.connect().await?;
        while !try_lock(&mut session, role, RENEW_EVERY).await? {}
        Lease::held(database, session, role).renew().await
    }

    pub async fn is_held(database: &Database, role: &str) -> Result<bool> {
        Ok(!Lease::held_among(database, vec![role.to_owned()]).await?.is_empty())
    }

    /// Those of these leases that some process holds. It takes one statement.
    pub async fn held_among(database: &Database, roles: Vec<String>) -> Result<HashSet<String>> {
        let digit = |role: &String| format!(", IS_USED_LOCK({}) IS NOT NULL", lock_name(role));
        let select = format!("SELECT CONCAT(''{})", String::from_iter(roles.iter().map(digit)));
        let digits: Vec<u8> =
            database.fetch_one(AssertSqlSafe(select)).await?.try_get_unchecked(0)?;
        Ok(roles
            .into_iter()
            .zip(digits)
            .filter(|(_, digit)| *digit == b'1')
            .map(|(role, _)| role)
            .collect())
    }

    /// Runs `work`, and abandons it if the lease is lost.
    pub fn during<T>(
        &self,
        work: impl Future<Output = Result<T>>,
    ) -> impl Future<Output = Result<T>> {
        // Boxed at once, or a debug build copies it into every frame above and can run out of stack.
        let work = Box::pin(work);
        async move {
            tokio::select! {
                // A process that wakes from a freeze should learn that it was replaced before it does more.
                biased;
                Err(error) = self.renew() => Err(error),
                result = work => result,
            }
        }
    }

    /// Runs on the session that holds the lease, so success proves that it was held at that moment.
    pub async fn fetch<'q>(&self, query: impl Execute<'q, MySql> + 'q) -> Result<Vec<MySqlRow>> {
        if let Some(database) = &self.any_session {
            return answer(ANSWER_LIMIT * 2, database.connect().await?.fetch_all(query)).await;
        }
        answer(ANSWER_LIMIT * 2, self.session.lock().await.fetch_all(query)).await
    }

    async fn renew(&self) -> Result<Infallible> {
        loop {
            tokio::time::sleep(RENEW_EVERY).await;
            if self.any_session.is_some() {
                continue;
            }
            answer(ANSWER_LIMIT, self.session.lock().await.ping())
                .await
                .context("lost the lease")?;
        }
    }
}

async fn try_lock(session: &mut MySqlConnection, role: &str, wait: Duration) -> Result<bool> {
    let lock = AssertSqlSafe(format!("SELECT GET_LOCK({}, {})", lock_name(role), wait.as_secs()));
    let rows = answer(wait + ANSWER_LIMIT, session.fetch_all(lock)).await?;
    Ok(rows.first().is_some_and(|row| matches!(row.try_get_unchecked(0), Ok(1i64))))
}

/// Lock names are shared by the whole server, and limited to 64 characters.
fn lock_name(role: &str) -> String {
    format!(
        "CONCAT('rowrelay:', LEFT(SHA2(CONCAT(DATABASE(), ':', {}), 256), 48))",
        sql::text(role)
    )
}

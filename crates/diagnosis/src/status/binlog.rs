//! How far the binlog reader has come.

use std::time::{Duration, Instant};

use anyhow::Result;
use chrono::Utc;
use rowrelay_mysql::Database;
use rowrelay_state::checkpoint::{self, Checkpoint};
use serde::Serialize;

const ANSWER_LIMIT: Duration = Duration::from_secs(1);
/// A reader is late if it lags by this much. An idle server's last transaction may be as old, so
/// the reader then gets longer to answer.
const LATE_SECONDS: f64 = 60.0;
const LAST_CHANCE: Duration = Duration::from_secs(3);

/// Whether a binlog reader runs, and where it is.
#[derive(Serialize)]
pub struct BinlogStatus {
    pub running: bool,
    pub position: Option<Checkpoint>,
    pub lag_seconds: Option<f64>,
}

/// The age of the last transaction read would also grow on an idle server. So the lag is the time
/// that a fresh write takes to be read, and that age only if it takes too long.
pub async fn status(database: &Database, running: bool) -> Result<BinlogStatus> {
    let limit = match checkpoint::load(database).await?.as_ref().map(age) {
        Some(LATE_SECONDS..) => LAST_CHANCE,
        _ => ANSWER_LIMIT,
    };
    let lag = if running { time_a_call(database, limit).await? } else { None };
    let position = checkpoint::load(database).await?;
    Ok(BinlogStatus { running, lag_seconds: lag.or(position.as_ref().map(age)), position })
}

impl BinlogStatus {
    /// Its lag, if it runs and is far behind.
    pub(crate) fn lateness(&self) -> Option<f64> {
        self.lag_seconds.filter(|lag| self.running && *lag >= LATE_SECONDS)
    }
}

fn age(position: &Checkpoint) -> f64 {
    (Utc::now() - position.committed_at).as_seconds_f64().max(0.0)
}

async fn time_a_call(database: &Database, limit: Duration) -> Result<Option<f64>> {
    let call = checkpoint::call(database).await?;
    let called = Instant::now();
    while called.elapsed() < limit {
        tokio::time::sleep(Duration::from_millis(5)).await;
        if call.is_answered(database).await? {
            return Ok(Some(called.elapsed().as_secs_f64()));
        }
    }
    Ok(None)
}

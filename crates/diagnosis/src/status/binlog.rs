//! How far the binlog reader has come.

use std::time::{Duration, Instant};

use anyhow::Result;
use chrono::Utc;
use rowrelay_mysql::Database;
use rowrelay_state::checkpoint::{self, Checkpoint};
use serde::Serialize;

const ANSWER_LIMIT: Duration = Duration::from_secs(1);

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
    let lag = if running { time_a_call(database).await? } else { None };
    let position = checkpoint::load(database).await?;
    let age = position
        .as_ref()
        .map(|position| (Utc::now() - position.committed_at).as_seconds_f64().max(0.0));
    Ok(BinlogStatus { running, position, lag_seconds: lag.or(age) })
}

async fn time_a_call(database: &Database) -> Result<Option<f64>> {
    let call = checkpoint::call(database).await?;
    let called = Instant::now();
    while called.elapsed() < ANSWER_LIMIT {
        tokio::time::sleep(Duration::from_millis(5)).await;
        if call.is_answered(database).await? {
            return Ok(Some(called.elapsed().as_secs_f64()));
        }
    }
    Ok(None)
}

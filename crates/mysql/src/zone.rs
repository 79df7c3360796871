//! Asks which time zone the server's sessions are in.

use anyhow::{Context, Result};
use chrono::DateTime;
use rowrelay_runtime::refuse;
use rowrelay_schema::Zone;
use sqlx::{AssertSqlSafe, Row};

use crate::Database;

/// About ten days, so that the samples fall on every weekday and hour.
const SAMPLE_EVERY_SECONDS: usize = 241 * 3600;

/// The zone in which a plain `SELECT` shows a TIMESTAMP.
pub async fn of_server(database: &Database) -> Result<Zone> {
    let name: String = database.fetch_one("SELECT @@time_zone").await?.try_get_unchecked(0)?;
    if let Ok(zone) = Zone::try_from(name.clone()) {
        return Ok(zone);
    }
    // For `SYSTEM`, MySQL tells only an abbreviation, and `CST` is both Chicago and Shanghai. So
    // the zone is told by its offsets, over all the years that a TIMESTAMP can hold.
    let moments = Vec::from_iter((86_400..i32::MAX - 86_400).step_by(SAMPLE_EVERY_SECONDS));
    let select = format!(
        "SELECT unix, TIMESTAMPDIFF(SECOND, '1970-01-01', FROM_UNIXTIME(unix)) - unix
         FROM JSON_TABLE('{moments:?}', '$[*]' COLUMNS (unix BIGINT PATH '$')) moments"
    );
    let mut seen = Vec::new();
    for row in database.fetch(AssertSqlSafe(select)).await? {
        let moment = DateTime::from_timestamp(row.try_get_unchecked(0)?, 0);
        seen.push((moment.context("MySQL returned no moment")?, row.try_get_unchecked(1)?));
    }
    match Zone::with_offsets(&seen) {
        Some(zone) => Ok(zone),
        None => refuse!("MySQL's time zone, `{name}`, fits no known zone; set `time_zone`"),
    }
}

//! Keeps the journals in the table `rowrelay_journal`, where other processes can read them.

mod writer;

use std::time::Duration;

use anyhow::Result;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use rowrelay_mysql::Database;
use rowrelay_transport::{Journal, Record, Since};
use sqlx::{Row, query};
use tokio::time::sleep;

pub use writer::Writer;

/// In this format a body is a zstd frame that holds a line of JSON for each record.
const FORMAT: u8 = 1;
/// No body unpacks to more than this.
const BODY_BYTES: usize = 4 << 20;
const POLL_EVERY: Duration = Duration::from_secs(1);

pub async fn read(
    database: &Database,
    journal: Journal,
    since: Since,
) -> Result<BoxStream<'static, Result<Vec<Record>>>> {
    let age = match since {
        Since::Start => Duration::MAX,
        Since::Ago(ago) => ago,
        Since::Now => return follow(database.clone(), journal).await,
    };
    Ok(unpack(fetch(database, journal, 0, age).await?))
}

async fn follow(
    database: Database,
    journal: Journal,
) -> Result<BoxStream<'static, Result<Vec<Record>>>> {
    let newest =
        query("SELECT MAX(id) FROM rowrelay_journal WHERE journal = ?").bind(journal.name());
    let newest: Option<u64> = database.fetch_one(newest).await?.try_get_unchecked(0)?;
    let polls = stream::try_unfold(newest.unwrap_or_default(), move |after| {
        let database = database.clone();
        async move {
            sleep(POLL_EVERY).await;
            let rows = fetch(&database, journal, after, Duration::MAX).await?;
            let last = rows.last().map_or(after, |(id, _)| *id);
            anyhow::Ok(Some((unpack(rows), last)))
        }
    });
    Ok(polls.try_flatten().boxed())
}

/// Returns ids and packed bodies. One read is enough, since a journal holds only a few megabytes.
async fn fetch(
    database: &Database,
    journal: Journal,
    after: u64,
    age: Duration,
) -> Result<Vec<(u64, Vec<u8>)>> {
    let select = query(
        "SELECT id, body FROM rowrelay_journal
         WHERE journal = ? AND id > ? AND format = ?
           AND TIMESTAMPDIFF(SECOND, written_at, UTC_TIMESTAMP()) <= ?
         ORDER BY id",
    );
    let seconds = i64::try_from(age.as_secs()).unwrap_or(i64::MAX);
    let rows = database.fetch(select.bind(journal.name()).bind(after).bind(FORMAT).bind(seconds));
    let rows = rows.await?;
    rows.iter().map(|row| Ok((row.try_get_unchecked(0)?, row.try_get_unchecked(1)?))).collect()
}

/// Unpacks one body at a time, and skips whatever cannot be read.
fn unpack(rows: Vec<(u64, Vec<u8>)>) -> BoxStream<'static, Result<Vec<Record>>> {
    let records = |(_, body): (u64, Vec<u8>)| {
        let lines = zstd::bulk::decompress(&body, BODY_BYTES).unwrap_or_default();
        let lines = lines.split(|&byte| byte == b'\n');
        let records = lines.filter_map(|line| serde_json::from_slice(line).ok());
        Ok(records.filter(Record::is_readable).collect())
    };
    stream::iter(rows).map(records).boxed()
}

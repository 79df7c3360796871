//! Accounts for every queued message: the table `rowrelay_deliveries`.
//!
//! A policy can make RabbitMQ drop a message that it has confirmed, whatever the queue's arguments
//! say. So publishers number the changes and record what they sent, and consumers record what they
//! applied. The difference is also how many changes wait.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use chrono::Utc;
use rowrelay_change::SinkName;
use rowrelay_schema::sql;
use rowrelay_transport::Serial;
use sqlx::{AssertSqlSafe, Row, query};

use rowrelay_mysql::Database;

use crate::activity::Waiting;

/// The first and last of some consecutive numbers.
type Run = (u64, u64);

/// The confirmed messages that are not yet on record. Save them before their changes are forgotten.
#[derive(Default)]
pub struct Sent(Mutex<BTreeMap<(SinkName, u64), Serial>>);

/// One publisher's messages to one sink.
pub struct Account {
    pub sink: SinkName,
    pub publisher: u64,
    pub sent: u64,
    pub settled: u64,
    applied: String,
    /// No change that waits was sent before this, in Unix milliseconds.
    oldest_at: u64,
}

impl Sent {
    /// Those of a view's several tables may be confirmed in any order, so a run always starts just
    /// after the last one that was saved.
    pub fn note(&self, sink: &SinkName, serial: Serial) {
        let mut runs = self.runs();
        let run = runs.entry((sink.clone(), serial.publisher));
        let run = run.or_insert(Serial { first: 1, ..serial });
        (run.last, run.sent_at) = (run.last.max(serial.last), run.sent_at.min(serial.sent_at));
    }

    /// The SQL that saves them, for a transaction of the caller's. Empty if there are none.
    pub fn take_statement(&self) -> String {
        let row = |((sink, _), run): (&(SinkName, u64), &mut Serial)| {
            let next = Serial { first: run.last + 1, sent_at: u64::MAX, ..*run };
            let Serial { publisher, first, last, sent_at } = std::mem::replace(run, next);
            (first <= last).then(|| {
                let (sink, settled) = (sql::text(sink.as_str()), first - 1);
                format!("({sink}, {publisher}, {last}, {settled}, {sent_at}, '')")
            })
        };
        let rows: Vec<_> = self.runs().iter_mut().filter_map(row).collect();
        if rows.is_empty() {
            return String::new();
        }
        // An account with nothing sent is new, or was removed when all its earlier numbers had settled.
        format!(
            "INSERT INTO rowrelay_deliveries (sink, publisher, sent, settled, oldest_at, applied) VALUES {}
             ON DUPLICATE KEY UPDATE
                oldest_at = IF(sent <= GREATEST(settled, reached), VALUES(oldest_at), oldest_at),
                settled = IF(sent = 0, GREATEST(settled, VALUES(settled)), settled),
                sent = GREATEST(sent, VALUES(sent)), updated_at = UTC_TIMESTAMP();",
            rows.join(", ")
        )
    }

    pub async fn save(&self, database: &Database) -> Result<()> {
        match self.take_statement() {
            statement if statement.is_empty() => Ok(()),
            statement => database.execute(AssertSqlSafe(statement)).await.map(drop),
        }
    }

    fn runs(&self) -> MutexGuard<'_, BTreeMap<(SinkName, u64), Serial>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Call before the messages are acknowledged.
pub async fn note_applied(
    database: &Database,
    sink: &SinkName,
    serials: &mut [Serial],
) -> Result<()> {
    serials.sort_unstable();
    for of_one in serials.chunk_by(|one, next| one.publisher == next.publisher) {
        let runs = of_one.chunk_by(|one, next| next.first <= one.last.saturating_add(1));
        let runs = spell(runs.map(|run| (run[0].first, run[run.len() - 1].last)));
        // What still waits was sent no earlier than the newest of these.
        let Serial { publisher, last, sent_at, .. } = of_one[of_one.len() - 1];
        let note = "INSERT INTO rowrelay_deliveries (sink, publisher, applied, reached, oldest_at) VALUES (?, ?, ?, ?, ?)
            ON DUPLICATE KEY UPDATE applied = CONCAT(applied, VALUES(applied)), reached = GREATEST(reached, VALUES(reached)),
                oldest_at = GREATEST(oldest_at, VALUES(oldest_at)), updated_at = UTC_TIMESTAMP()";
        let note = query(note).bind(sink.as_str()).bind(publisher).bind(runs);
        database.execute(note.bind(last).bind(sent_at)).await?;
    }
    Ok(())
}

/// The changes that are in each sink's queue or in its consumers' hands.
pub async fn waiting(database: &Database) -> Result<HashMap<SinkName, Waiting>> {
    let (mut waiting, now) = (HashMap::<_, Waiting>::new(), Utc::now().timestamp_millis());
    for account in unsettled(database).await? {
        let changes = account.awaited();
        let seconds = now.cast_unsigned().saturating_sub(account.oldest_at) as f64 / 1000.0;
        let oldest_seconds = (changes > 0 && account.oldest_at > 0).then_some(seconds);
        waiting.entry(account.sink).or_default().add(Waiting { changes, oldest_seconds });
    }
    Ok(waiting)
}

/// For a loss that has been reported in another way, so that it is not reported twice.
pub async fn write_off(database: &Database, sink: &SinkName) -> Result<()> {
    let settle =
        query("UPDATE rowrelay_deliveries SET settled = GREATEST(settled, sent) WHERE sink = ?");
    database.execute(settle.bind(sink.as_str())).await.map(drop)
}

/// Settles what was applied, and returns the accounts in which some message is still awaited.
pub async fn settle(database: &Database) -> Result<Vec<Account>> {
    let mut open = Vec::new();
    for mut account in unsettled(database).await? {
        account.compact(database).await?;
        open.extend((account.sent > account.settled).then_some(account));
    }
    Ok(open)
}

async fn unsettled(database: &Database) -> Result<Vec<Account>> {
    let select =
        "SELECT sink, publisher, sent, settled, applied, oldest_at FROM rowrelay_deliveries
        WHERE sent > settled OR applied <> ''";
    let mut accounts = Vec::new();
    for row in database.fetch(select).await? {
        let Some(sink) = SinkName::stored(row.try_get_unchecked(0)?) else { continue };
        accounts.push(Account {
            sink,
            publisher: row.try_get_unchecked(1)?,
            sent: row.try_get_unchecked(2)?,
            settled: row.try_get_unchecked(3)?,
            applied: row.try_get_unchecked(4)?,
            oldest_at: row.try_get_unchecked(5)?,
        });
    }
    Ok(accounts)
}

/// Removes the accounts of publishers that have long been silent.
pub async fn expire(database: &Database) -> Result<()> {
    let delete = "DELETE FROM rowrelay_deliveries WHERE sent <= settled AND updated_at < UTC_TIMESTAMP() - INTERVAL 1 DAY";
    database.execute(delete).await.map(drop)
}

impl Account {
    /// Settles every message that had been sent when this account was read.
    pub async fn write_off(&self, database: &Database) -> Result<()> {
        let settle = query(
            "UPDATE rowrelay_deliveries SET settled = GREATEST(settled, ?) WHERE sink = ? AND publisher = ?",
        );
        database
            .execute(settle.bind(self.sent).bind(self.sink.as_str()).bind(self.publisher))
            .await
            .map(drop)
    }

    /// A consumer may have applied changes that their publisher has yet to put on record.
    fn awaited(&self) -> u64 {
        let (settled, later) = merge(self.settled, &self.applied);
        let on_record = later.iter().filter(|(first, _)| *first <= self.sent);
        let applied =
            on_record.map(|&(first, last)| (last.min(self.sent) + 1).saturating_sub(first));
        self.sent.saturating_sub(settled).saturating_sub(applied.sum())
    }

    async fn compact(&mut self, database: &Database) -> Result<()> {
        let (settled, later) = merge(self.settled, &self.applied);
        let later = spell(later.into_iter());
        if later != self.applied {
            // Consumers only append, so what they have added since the read is kept.
            let compact = "UPDATE rowrelay_deliveries
                SET settled = GREATEST(settled, ?), applied = CONCAT(?, SUBSTRING(applied, ? + 1))
                WHERE sink = ? AND publisher = ? AND LEFT(CONCAT(applied, ' '), ? + 1) = CONCAT(?, ' ')";
            let length = self.applied.len() as u64;
            let compact = query(compact).bind(settled).bind(&later).bind(length);
            let compact = compact
                .bind(self.sink.as_str())
                .bind(self.publisher)
                .bind(length)
                .bind(&self.applied);
            database.execute(compact).await?;
        }
        (self.settled, self.applied) = (settled, later);
        Ok(())
    }
}

/// Moves `settled` over the runs that continue it, and returns it with the runs beyond.
fn merge(settled: u64, applied: &str) -> (u64, Vec<Run>) {
    let run = |text: &str| {
        let (first, last) = text.split_once('-')?;
        Some((first.parse().ok()?, last.parse().ok()?))
    };
    let mut runs: Vec<Run> = applied.split(' ').filter_map(run).collect();
    runs.sort_unstable();
    runs.insert(0, (0, settled));
    runs.dedup_by(|next, kept| {
        let touches = next.0 <= kept.1.saturating_add(1);
        kept.1 = if touches { kept.1.max(next.1) } else { kept.1 };
        touches
    });
    (runs.remove(0).1, runs)
}

fn spell(runs: impl Iterator<Item = Run>) -> String {
    runs.map(|(first, last)| format!(" {first}-{last}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_that_was_never_applied_holds_back_those_after_it() {
        assert_eq!(merge(0, " 3-4 1-2 2-2"), (4, vec![]));
        assert_eq!(merge(4, " 9-9 1-5 7-8 12-12"), (5, vec![(7, 9), (12, 12)]));
    }

    #[test]
    fn only_what_was_sent_and_not_applied_is_awaited() {
        let (sink, applied) = (SinkName::stored("cache.a").unwrap(), " 1-5 8-20 30-31".to_owned());
        let account = Account { sink, publisher: 1, sent: 10, settled: 2, applied, oldest_at: 0 };
        assert_eq!(account.awaited(), 2);
    }
}

//! Keeps a copy of the database off the stores of its original.
//!
//! A copy on another server looks just like a promoted replica. Two things tell them apart: the
//! original may still be writing to the stores, and a replica lacks few of their rows.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use futures::stream::FuturesUnordered;
use futures::{StreamExt, TryStreamExt};
use rowrelay_change::{SinkName, Version};
use rowrelay_mysql::Database;
use rowrelay_runtime::refuse;
use rowrelay_schema::Schema;
use rowrelay_state::assignment;
use rowrelay_state::memos::{self, Kind};
use tokio::time::timeout;

use crate::delivery::Pause;
use crate::supervisor::{ROTATED, ROUND_EVERY};
use crate::{Engine, Fault, Mirror, Note, Pace, Sink};

/// How long a Rowrelay that uses a store may take to say so: three rounds of its supervisor.
pub const ANSWER_WITHIN: Duration = Duration::from_secs(6);

/// How many rows a store holds, and how many of them the table lacks.
#[derive(Default, serde::Serialize)]
pub struct Surplus {
    pub held: u64,
    pub extra: u64,
}

/// One of these stores for which a running Rowrelay answers. One that cannot be asked counts as unused.
///
/// That Rowrelay looks at its stores in rotation. So the wait is longer by the time that it can
/// spend on those which are on record and are not among these.
pub async fn store_in_use(database: &Database, mirrors: &[Mirror]) -> Option<SinkName> {
    let mut unasked = assignment::all(database).await.unwrap_or_default();
    mirrors.iter().for_each(|mirror| _ = unasked.remove(mirror.name()));
    let kinds: HashSet<_> = mirrors.iter().map(|mirror| mirror.name().kind()).collect();
    let others =
        kinds.into_iter().map(|kind| unasked.keys().filter(|sink| sink.kind() == kind).count());
    let rounds = (others.max()? / ROTATED) as u32;
    let answers = FuturesUnordered::from_iter(mirrors.iter().map(Mirror::await_answer));
    let mut answers = answers.filter_map(|answer| std::future::ready(answer.ok()));
    timeout(ANSWER_WITHIN + ROUND_EVERY * rounds * 5 / 4, answers.next()).await.ok()?
}

impl Mirror {
    /// Returns once some running Rowrelay says that this store is in step with its database.
    async fn await_answer(&self) -> Result<SinkName> {
        let question = Version(self.store.note(Note::Question).await?.0 + 1);
        self.store.raise(Note::Question, question).await?;
        let mut pause = Pause::new();
        while self.store.note(Note::Answer).await? < question {
            pause.take().await;
        }
        Ok(self.name().clone())
    }

    /// Answers a new question. Call only while the store is known to follow this database.
    pub(crate) async fn answer_rivals(
        &self,
        engine: &Engine,
        answered: &mut Version,
    ) -> Result<()> {
        let question = self.store.note(Note::Question).await?;
        if question > *answered {
            // This process holds the lock while it asks, and must not answer itself.
            drop(engine.history.lock().await);
            self.store.raise(Note::Answer, question).await?;
            *answered = question;
        }
        Ok(())
    }

    /// What a reconcile would delete. Changes nothing.
    pub async fn surplus(&self, schema: &Schema) -> Result<Surplus> {
        let mut surplus = Surplus::default();
        let mut pages = self.store.scan(schema, Pace::default().chunk_rows(), None);
        while let Some(page) = pages.try_next().await? {
            surplus.held += page.rows.len() as u64;
            let differences = self.differences(schema, page.rows).await?;
            surplus.extra +=
                differences.iter().filter(|found| found.fault == Fault::Extra).count() as u64;
        }
        Ok(surplus)
    }

    pub(crate) async fn has_moved(&self) -> Result<bool> {
        Ok(memos::find(self.database(), Kind::Moved, self.name().as_str()).await?.is_some())
    }

    /// After a change of server, refuses a reconcile that would delete over a tenth of the store.
    pub async fn refuse_mass_delete(&self, schema: &Schema) -> Result<()> {
        if !self.has_moved().await? {
            return Ok(());
        }
        let Surplus { held, extra } = self.surplus(schema).await?;
        if extra * 10 > held && !rowrelay_runtime::taken_out("mass_delete") {
            refuse!(
                "MySQL is another server than before, and its table `{}` lacks {extra} of the {held} rows in the store. \
                 Nothing was deleted. If this is a copy, correct DATABASE_URL; if they should go, run `rowrelay take-over`",
                self.projection.name()
            );
        }
        memos::remove(self.database(), Kind::Moved, Some(self.name().as_str())).await
    }
}

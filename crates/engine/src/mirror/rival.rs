//! Keeps a copy of the database off the stores of its original.
//!
//! A copy on another server looks just like a promoted replica. Two things tell them apart: the
//! original may still be writing to the stores, and a replica lacks few of their rows.

use std::time::Duration;

use anyhow::Result;
use futures::TryStreamExt;
use rowrelay_change::Version;
use rowrelay_runtime::refuse;
use rowrelay_schema::Schema;
use rowrelay_state::memos::{self, Kind};
use tokio::time::timeout;

use crate::delivery::Pause;
use crate::{Fault, Mirror, Note, Pace, Sink};

/// How long a Rowrelay that uses a store may take to say so: three rounds of its supervisor.
pub const ANSWER_WITHIN: Duration = Duration::from_secs(6);

/// How many rows a store holds, and how many of them the table lacks.
#[derive(Default, serde::Serialize)]
pub struct Surplus {
    pub held: u64,
    pub extra: u64,
}

impl Mirror {
    /// Whether some running Rowrelay says that this store is in step with its database.
    pub async fn is_in_use(&self) -> Result<bool> {
        let question = Version(self.store.note(Note::Question).await?.0 + 1);
        self.store.raise(Note::Question, question).await?;
        let answered = async {
            let mut pause = Pause::new();
            while self.store.note(Note::Answer).await? < question {
                pause.take().await;
            }
            Ok(true)
        };
        timeout(ANSWER_WITHIN, answered).await.unwrap_or(Ok(false))
    }

    /// Answers a new question. Call only while the store is known to follow this database.
    pub(crate) async fn answer_rivals(&self, answered: &mut Version) -> Result<()> {
        let question = self.store.note(Note::Question).await?;
        if question > *answered {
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
        if extra * 10 > held {
            refuse!(
                "MySQL is another server than before, and its table `{}` lacks {extra} of the {held} rows in the store. \
                 Nothing was deleted. If this is a copy, correct DATABASE_URL; if they should go, run `rowrelay take-over`",
                self.projection.name()
            );
        }
        memos::remove(self.database(), Kind::Moved, Some(self.name().as_str())).await
    }
}

//! Finds the definition that was in force at an event, or says why it cannot be known.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use rowrelay_change::TableName;
use rowrelay_schema::sql;

use super::Definitions;
use super::catalog::{self, Unlisted};
use super::definition::Definition;
use super::lookup::Uncertainty;
use super::record::MOST_TABLES;
use crate::layout::Logged;
use crate::{Position, grant};

/// A table whose rows could not be named is not asked about again for so long.
const RETRY_AFTER: Duration = Duration::from_secs(1);
const WAY_OUT: &str = "With `binlog_row_metadata = FULL`, later rows name their own columns";

/// What came of comparing a table with the catalog. DDL that is not logged shows as a new table id.
pub struct Verdict {
    table_id: u64,
    /// A server that has restarted gives out the same ids again, in a new file.
    file: String,
    /// Why its rows could not be named, and when that was found.
    unproved: Option<(String, Instant)>,
}

impl Definitions {
    /// The definition for an event that has no names. The error is the cause and the way out.
    pub(super) async fn prove(
        &mut self,
        table: &TableName,
        table_id: u64,
        logged: &Logged,
        at: &Position,
    ) -> Result<Result<Arc<Definition>, String>> {
        let held = self.history.at(table, at).cloned().flatten();
        let held = held.filter(|held| logged.fits(held, &self.server.collations));
        let verdict = self.verdicts.get(table);
        let verdict = verdict.filter(|last| last.table_id == table_id && last.file == at.file);
        match (verdict.map(|last| &last.unproved), &held) {
            (Some(None), Some(held)) => return Ok(Ok(held.clone())),
            (Some(Some((why, since))), _) if since.elapsed() < RETRY_AFTER => {
                return Ok(Err(why.clone()));
            }
            _ => {}
        }
        let proved = match self.compare(table, held, logged, at).await? {
            Ok(definition) => Ok(definition),
            Err(why) => Err(self.explain(table, why).await?),
        };
        match &proved {
            Ok(definition) => self.history.set(table, at, Some(definition.clone()))?,
            Err(_) if self.verdicts.get(table).is_some_and(|last| last.unproved.is_some()) => {}
            Err(why) => tracing::warn!(%table, why, "rows in the binlog cannot be read"),
        }
        if self.verdicts.len() >= MOST_TABLES {
            self.verdicts.clear();
        }
        let unproved = proved.as_ref().err().map(|why| (why.clone(), Instant::now()));
        self.verdicts.insert(table.clone(), Verdict { table_id, file: at.file.clone(), unproved });
        Ok(proved)
    }

    /// Checks what is held against the catalog, or takes the catalog's word if nothing is.
    async fn compare(
        &mut self,
        table: &TableName,
        held: Option<Arc<Definition>>,
        logged: &Logged,
        at: &Position,
    ) -> Result<Result<Arc<Definition>, Uncertainty>> {
        if let Some(held) = &held {
            let (database, collations) = (&self.server.source.database, &self.server.collations);
            match catalog::read_one(database, table, collations).await? {
                Ok(listed) if listed.unmasked_by(held) != **held => {}
                _ => return Ok(Ok(held.clone())),
            }
        }
        let lookups = self.look_up(std::slice::from_ref(table), at, held.is_some()).await?;
        let (collations, Some(lookup)) = (&self.server.collations, lookups.first()) else {
            return Ok(Err(Uncertainty::Overtaken));
        };
        let (undone, alterations) = (lookup.undone(), &lookup.trail.alterations);
        let fits = undone.as_ref().is_ok_and(|undone| logged.fits(undone, collations));
        let Some(held) = held else {
            let misfit =
                if alterations.is_empty() { Uncertainty::Unlogged } else { Uncertainty::Overtaken };
            return Ok(undone.and_then(|undone| fits.then(|| Arc::new(undone)).ok_or(misfit)));
        };
        let redo = |last: Definition, clauses: &Arc<[_]>| last.after(clauses, collations);
        let (Some(expected), Ok(listed)) =
            (alterations.iter().try_fold(Definition::clone(&held), redo), &lookup.listed)
        else {
            // Later DDL may fail on what is held because DDL that was not logged came first.
            let has_rival = fits && undone.as_ref().is_ok_and(|undone| held.contradicts(undone));
            return Ok(if has_rival { Err(Uncertainty::Unlogged) } else { Ok(held) });
        };
        Ok(match expected.contradicts(listed) {
            false if fits && alterations.is_empty() => Ok(Arc::new(listed.unmasked_by(&held))),
            false => Ok(held),
            // DDL that was not logged has changed the table, and the event shows that it came later.
            true if undone.is_ok() && !fits => Ok(held),
            true => {
                if let Some(name) = &lookup.trail.name {
                    self.history.set(name, &lookup.place, Some(Arc::new(listed.clone())))?;
                }
                Err(Uncertainty::Unlogged)
            }
        })
    }

    async fn explain(&self, table: &TableName, why: Uncertainty) -> Result<String> {
        let cause = match why {
            Uncertainty::Overtaken => {
                "the binlog does not name their columns, no definition on record fits them, and later DDL has changed or dropped the table"
            }
            Uncertainty::Unlogged | Uncertainty::Unlisted(Unlisted::Gone) => {
                "the binlog does not name their columns, and DDL that is not in the binlog has changed the table, before or after they were written"
            }
            Uncertainty::Unlisted(Unlisted::NotUnderstood) => {
                "the binlog does not name their columns, and the table's definition is not understood"
            }
            Uncertainty::Unlisted(Unlisted::Denied) => {
                let right = format!("REFERENCES ON {}", sql::table(table));
                let fix = grant(&self.server.source.database, &right).await?;
                return Ok(format!(
                    "the binlog does not name their columns, and this MySQL user may not see the whole table's definition. Run: {fix}"
                ));
            }
        };
        Ok(format!("{cause}. {WAY_OUT}"))
    }
}

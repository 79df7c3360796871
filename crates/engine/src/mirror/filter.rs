//! Applies a store's `where`: to the store, a row that it hides is a deleted one.

use anyhow::Result;
use rowrelay_change::{Change, Key, Op, Row, Version};
use rowrelay_schema::Schema;
use rowrelay_state::parked::Parking;

use crate::{Mirror, Origin, Sink};

/// The changes of a batch on which `where` has failed.
#[derive(Default)]
pub(super) struct Undecided {
    pub refused: Vec<(Key, Parking)>,
    /// These were written before a column was added, so their rows must be read again.
    pub outdated: Vec<Key>,
}

impl Mirror {
    /// The store's thorough check, with those of these rows that it would be given. It returns advice.
    pub async fn try_out(&self, origin: &Origin, sample: &[Row]) -> Result<Vec<String>> {
        let (schema, mut shown, mut failures) = (&origin.schema, Vec::new(), 0);
        for row in sample {
            match self.shows(schema, row) {
                Ok(true) => shown.push(schema.present(row).into_owned()),
                Ok(false) => {}
                Err(_) => failures += 1,
            }
        }
        let mut advice = self.store.try_out(origin, &shown).await?;
        if failures > 0 {
            advice.push(format!(
                "{failures} of {} rows that were tried would be parked: `where` fails on them",
                sample.len()
            ));
        }
        Ok(advice)
    }

    pub(super) fn check_filter(&self, schema: &Schema) -> Result<()> {
        self.store.filter().map_or(Ok(()), |filter| filter.check(schema))
    }

    /// Whether the store is to hold this row, which is as it travels.
    pub(super) fn shows(&self, schema: &Schema, row: &Row) -> Result<bool> {
        self.store.filter().map_or(Ok(true), |filter| filter.admits(schema, &schema.present(row)))
    }

    /// Names the changes that leave a hidden row.
    pub(super) fn hidden_among(&self, schema: &Schema, changes: &[Change]) -> Vec<(Key, Version)> {
        let is_hidden =
            |change: &&Change| change.after().is_some_and(|row| self.hides(schema, row));
        changes
            .iter()
            .filter(is_hidden)
            .map(|change| (change.key.clone(), change.version))
            .collect()
    }

    /// Turns the changes that leave a hidden row into deletes, and takes out those it cannot judge.
    pub(super) fn hide(&self, schema: &Schema, changes: &mut Vec<Change>) -> Result<Undecided> {
        self.check_filter(schema)?;
        let mut undecided = Undecided::default();
        changes.retain_mut(|change| {
            let Some(row) = change.after() else { return true };
            match self.shows(schema, row) {
                Ok(true) => {}
                Ok(false) => (change.op, change.row, change.old) = (Op::Delete, None, None),
                Err(error) => {
                    let key = change.key.clone();
                    if has_every_column(schema, row) {
                        let reason = format!("{error:#}");
                        undecided
                            .refused
                            .push((key.clone(), self.refusal(key, change.version, reason)));
                    } else {
                        undecided.outdated.push(key);
                    }
                    return false;
                }
            }
            true
        });
        Ok(undecided)
    }
}

pub(super) fn has_every_column(schema: &Schema, row: &Row) -> bool {
    let names = schema.columns.iter().map(|column| column.name.as_str());
    // They are nearly always in the same order, which is far quicker to see.
    names.clone().eq(row.columns()) || names.into_iter().all(|name| row.get(name).is_some())
}

//! A store's `where`.

use anyhow::{Context, Result};
use rowrelay_change::Row;
use rowrelay_expression::Field;
use rowrelay_runtime::refuse;
use rowrelay_schema::Schema;
use serde::Deserialize;

use crate::fingerprint;

/// Says which rows a store holds. To the store, any other row is deleted.
#[derive(Clone, Debug, Deserialize)]
#[serde(transparent)]
pub struct Filter(Field);

impl Filter {
    /// Refuses one that could not work on rows of this schema.
    pub fn check(&self, schema: &Schema) -> Result<()> {
        if let Err(fault) = self.0.check_condition(schema) {
            refuse!("`where` does not fit `{}`: {fault}", schema.table);
        }
        Ok(())
    }

    /// Whether the store is to hold this row, which [`Schema::present`] has made.
    pub fn admits(&self, schema: &Schema, row: &Row) -> Result<bool> {
        self.0.holds(schema, row).context("`where` fails on this row")
    }

    pub fn reads(&self, column: &str) -> bool {
        self.0.reads(column)
    }

    pub fn fingerprint(&self) -> String {
        fingerprint(&String::from(self.0.clone()))
    }
}

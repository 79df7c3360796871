//! What Redis would be given, worked out with no server.

use anyhow::Result;
use rowrelay_change::{Key, Row};
use rowrelay_schema::Schema;
use serde::Serialize;

use crate::entry::{self, Entry};
use crate::{Format, Settings};

/// One row's entry in a cache.
#[derive(Debug, Default, Serialize)]
pub struct Preview {
    pub prefix: String,
    pub format: Format,
    /// The name of the entry. It is `None` with no row, a hidden row or `rows = false`.
    pub key: Option<String>,
    /// The hash, or the JSON object, as the format has it.
    pub fields: Option<Row>,
    pub json: Option<Row>,
    pub ttl_seconds: Option<f64>,
    /// The group that the row is counted in, for each column of `count_by` that is not NULL.
    pub counts: Row,
    /// Whether `where` hides the row.
    pub hidden: bool,
}

impl Settings {
    /// Fails where the sink would wait, or would park this row. [`Settings::check_key`] is left to the caller.
    pub fn preview(&self, schema: &Schema, row: Option<(&Key, &Row)>) -> Result<Preview> {
        self.filter.iter().try_for_each(|filter| filter.check(schema))?;
        self.check_columns(schema)?;
        let mut preview = Preview {
            prefix: self.prefix.clone(),
            format: self.format,
            ttl_seconds: self.ttl.map(|ttl| ttl.as_secs_f64()),
            ..Preview::default()
        };
        let Some((key, row)) = row else { return Ok(preview) };
        let row = schema.present(row);
        preview.hidden = !self.filter.as_ref().map_or(Ok(true), |it| it.admits(schema, &row))?;
        if preview.hidden {
            return Ok(preview);
        }
        let counted = row.iter().filter(|(column, _)| self.counts_by(column));
        preview.counts =
            counted.filter_map(|(column, it)| Some((column, entry::text(it)?.into()))).collect();
        preview.key = self.rows.then(|| self.name(schema, key, &row)).transpose()?;
        if self.keeps_entries() {
            let content = Some(Entry::of(self, schema, &row)?.content(self.format));
            *if self.format == Format::Json { &mut preview.json } else { &mut preview.fields } =
                content;
        }
        Ok(preview)
    }
}

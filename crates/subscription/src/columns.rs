//! A subscription's `columns`. They are applied last, so that `where` and `core` see the whole row.

use anyhow::Result;
use rowrelay_change::{Change, LoggedDdl, Op};
use rowrelay_mysql::{Columns, Rule, Table};
use rowrelay_runtime::refuse;
use rowrelay_schema::Schema;

use crate::Settings;

/// The listed columns of one table, which are all that a message may tell of.
pub struct SentColumns {
    columns: Columns,
    /// The table as subscribers see it.
    pub schema: Schema,
}

impl SentColumns {
    /// `None` if the subscription lists none. It refuses a list that does not fit the table.
    pub fn of(settings: &Settings, table: &Table, schema: &Schema) -> Result<Option<SentColumns>> {
        let Settings { name, columns: Some(listed), .. } = settings else { return Ok(None) };
        if let Some(column) = listed.iter().find(|column| table.columns.excludes(column)) {
            refuse!(
                "subscription `{name}`, table `{}`: `columns` lists `{column}`, which is not among the columns \
                 that the [[table]] lets out of MySQL",
                table.name
            );
        }
        let columns = Columns { rule: Rule::Only(listed.clone()), required: listed.clone() };
        match columns.narrow(schema.clone()) {
            Ok(schema) => Ok(Some(SentColumns { columns, schema })),
            Err(fault) => refuse!("subscription `{name}`, {fault}"),
        }
    }

    /// The change with no other column in its row or its old values.
    pub fn narrow(&self, change: &Change) -> Change {
        let mut change = change.clone();
        for row in change.row.iter_mut().chain(&mut change.old) {
            self.columns.strip(row);
        }
        change
    }

    /// Takes away a row that was written while a listed column was absent or had another name, so
    /// that it is read again. A subscriber would take the missing value for NULL.
    pub fn discard_incomplete_row(&self, change: &mut Change) {
        if change.op != Op::Delete {
            let listed = &self.schema.columns;
            change.row.take_if(|row| listed.iter().any(|column| row.get(&column.name).is_none()));
        }
    }
}

/// A statement's text can name any column, and hold its default.
pub fn narrow_ddl(settings: &Settings, ddl: LoggedDdl) -> LoggedDdl {
    if settings.columns.is_some() { LoggedDdl { sql: String::new(), ..ddl } } else { ddl }
}

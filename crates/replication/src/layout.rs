//! A table's columns as they were when its rows were logged.

mod collations;
mod declared;
mod defined;
mod logged;

use rowrelay_change::TableName;
use rowrelay_schema::{Column, Kind, Schema, TableKey, same_column};

pub(crate) use self::collations::Collations;
pub(crate) use self::declared::{as_listed, label_list};
pub(crate) use self::logged::{Logged, LoggedColumn};
use crate::definitions::{Declared, Definition};
use crate::value::Stored;

/// It starts the name of each column that the server keeps for itself, as in MySQL's functional indexes.
const HIDDEN: &str = "!hidden!";

/// How a table's rows are laid out in the binlog.
pub struct Layout {
    pub fields: Vec<Field>,
    /// It has only the key, to build keys with. That is empty if the table had no such key.
    pub schema: Schema,
    /// In a table of MariaDB's with system versioning, the field that tells past rows from present ones.
    pub row_end: Option<usize>,
}

/// One column of a layout.
pub struct Field {
    pub name: String,
    pub stored: Stored,
    /// Its name, declared type, kind and nullability when the row was written.
    pub column: Column,
}

impl Layout {
    /// Lays out an event that names its columns. Each takes its declared type from `types`, unless the
    /// event shows that it had another.
    pub(crate) fn of_named(
        table: TableName,
        key: &TableKey,
        logged: &Logged,
        types: &Definition,
        collations: &Collations,
    ) -> Result<Layout, String> {
        let (mut fields, mut row_end) = (Vec::new(), None);
        for logged in &logged.columns {
            let name = logged.name.as_deref().ok_or("the event does not name every column")?;
            let declared = types.columns.iter().find(|column| column.name == name);
            let is_own = collations.is_mariadb && declared.is_none() && logged.is_mariadbs_own();
            if declared.is_some_and(|column| column.is_row_end) || is_own && name == "row_end" {
                row_end = Some(fields.len());
            }
            let name = if is_own { format!("{HIDDEN}{name}") } else { name.to_owned() };
            let column = declared.map(Declared::column).filter(|it| logged.fits(it, collations));
            fields.push(logged.field(column.unwrap_or_else(|| logged.work_out(name, collations)))?);
        }
        let primary = logged.key.iter().filter(|&&index| Some(index) != row_end);
        let primary = primary.filter_map(|&index| Some(fields.get(index)?.name.clone()));
        let primary = Vec::from_iter(primary);
        Ok(Layout::new(table, fields, row_end, key, &primary))
    }

    /// Lays out an event that does not name its columns, and fits this definition.
    pub(crate) fn of_defined(
        table: TableName,
        key: &TableKey,
        logged: &Logged,
        definition: &Definition,
        collations: &Collations,
    ) -> Result<Layout, String> {
        let mut row_end = definition.columns.iter().position(|column| column.is_row_end);
        let mut hidden = definition.hidden_period().iter().chain(std::iter::repeat(&"index"));
        let mut fields = Vec::new();
        for (index, logged) in logged.columns.iter().enumerate() {
            fields.push(match definition.columns.get(index) {
                Some(column) if column.declared.is_empty() => {
                    logged.field(logged.work_out(column.name.clone(), collations))?
                }
                Some(column) => logged.completed_by(column).field(column.column())?,
                None => {
                    let name = hidden.next().copied().unwrap_or_default();
                    row_end = row_end.or((name == "row_end").then_some(index));
                    logged.field(logged.work_out(format!("{HIDDEN}{name}"), collations))?
                }
            });
        }
        Ok(Layout::new(table, fields, row_end, key, &definition.key))
    }

    fn new(
        table: TableName,
        fields: Vec<Field>,
        row_end: Option<usize>,
        key: &TableKey,
        primary: &[String],
    ) -> Layout {
        let names = match key {
            TableKey::Primary => primary,
            TableKey::Unique(names) | TableKey::Loose(names) => names,
        };
        let column = |name: &String| {
            let field = fields.iter().find(|field| same_column(&field.name, name))?;
            // A key needs to know only which of its columns are bytes.
            let kind =
                if field.stored.is_bytes() { Kind::Binary { width: None } } else { Kind::Json };
            Some(Column { kind, ..Column::new(field.name.clone(), String::new(), None, None) })
        };
        let key = names.iter().map(column).collect::<Option<_>>().unwrap_or_default();
        Layout { fields, schema: Schema::new(table, Vec::new(), key), row_end }
    }
}

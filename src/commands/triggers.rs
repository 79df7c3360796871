//! `rowrelay triggers`: prints the SQL for triggers that write the outbox rows.

mod body;
pub mod installed;
mod script;
mod values;

use anyhow::{Result, ensure};
use rowrelay_binlog::Cascades;
use rowrelay_change::{Capture, Op, TableName};
use rowrelay_engine::fingerprint;
use rowrelay_schema::sql;

use self::body::{BROKEN, Body};
use super::output::print;
use crate::system::System;
use crate::tables::TableConfig;

/// With what stands around it, this much of a table's name fits in a trigger's 64 characters.
const NAME_CHARS: usize = 32;
const OPS: [Op; 3] = [Op::Insert, Op::Update, Op::Delete];

// The doc comments of this type are the text of `--help`.
#[derive(clap::Args)]
pub struct Arguments {
    /// Only these tables, or the tables that these views read [default: all with outbox capture]
    #[arg(value_name = "TABLE")]
    tables: Vec<TableName>,
}

/// One of the three triggers of a table, as the config and the table call for it now.
pub struct Trigger {
    /// It always has its schema.
    pub table: TableName,
    pub name: String,
    pub op: Op,
    pub body: String,
}

pub async fn run(system: &System, arguments: Arguments) -> Result<()> {
    let (tables, mut triggers) = (chosen(system, &arguments.tables)?, Vec::new());
    for table in &tables {
        triggers.push(Trigger::all_of(system, table).await?);
    }
    for (table, advice) in unrecorded_cascades(system, &tables).await? {
        tracing::warn!(%table, "{advice}");
    }
    print(script::write(&system.database, &triggers).await?)
}

/// All the tables that have outbox capture, those that only views read included.
pub fn outbox_tables(system: &System) -> Vec<&TableConfig> {
    system.tables.routed().filter(|table| table.capture == Capture::Outbox).collect()
}

/// Those of them that these names stand for. With no name, that is all.
fn chosen<'a>(system: &'a System, names: &[TableName]) -> Result<Vec<&'a TableConfig>> {
    let (mut tables, mut named) = (outbox_tables(system), Vec::new());
    for name in names {
        let meant: Vec<_> = match (system.projection_named(name), system.tables.find_routed(name)) {
            (Ok(projection), _) => system.tables.read_by(projection).collect(),
            (Err(_), Some(table)) => vec![table],
            (Err(unknown), None) => return Err(unknown),
        };
        ensure!(
            meant.iter().any(|table| table.capture == Capture::Outbox),
            "`{name}` has no table with outbox capture, and so needs no triggers"
        );
        named.extend(meant.into_iter().map(|table| &table.name));
    }
    tables.retain(|table| names.is_empty() || named.contains(&&table.name));
    Ok(tables)
}

impl Trigger {
    pub async fn all_of(system: &System, config: &TableConfig) -> Result<[Trigger; 3]> {
        let source = system.table(config);
        let schema = source.schema().await?;
        source.check_engine().await?;
        let home = config.name.schema_or(system.database.name());
        let table = config.name.qualified(home);
        let body = Body::new(outbox_from(home, system), &config.name, &schema, &config.needs);
        Ok(OPS.map(|op| Trigger {
            table: table.clone(),
            name: Trigger::name_of(system, &table, op).table,
            op,
            body: body.after(op),
        }))
    }

    /// The names, with their schema, that the table's three triggers have if it has any.
    pub fn names_of(system: &System, table: &TableName) -> [TableName; 3] {
        OPS.map(|op| Trigger::name_of(system, table, op))
    }

    fn name_of(system: &System, table: &TableName, op: Op) -> TableName {
        let home = table.schema_or(system.database.name());
        // The hash keeps apart tables with long or similar names, and two installations on one table.
        let hash = fingerprint(&format!("{} {}", outbox_from(home, system), table.table));
        let plain = table.table.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_');
        let stem = String::from_iter(plain.take(NAME_CHARS));
        let name = format!("rowrelay_{stem}_{hash:.8}_{}", op.as_str());
        TableName { schema: Some(home.to_owned()), table: name }
    }

    /// Its name in SQL, with `suffix` added.
    pub fn quoted(&self, suffix: &str) -> String {
        sql::table(&TableName { table: format!("{}{suffix}", self.name), ..self.table.clone() })
    }
}

/// The outbox as a trigger in the schema `home` names it. In the outbox's own schema the name is bare,
/// so that a copy of the database writes to its own outbox and not to the original's.
fn outbox_from(home: &str, system: &System) -> String {
    let schema = Some(system.database.name().to_owned()).filter(|own| own != home);
    sql::table(&TableName { schema, table: "rowrelay_outbox".to_owned() })
}

/// The tables in which a foreign key changes rows that nothing then refreshes, each with advice.
pub async fn unrecorded_cascades<'a>(
    system: &System,
    tables: &[&'a TableConfig],
) -> Result<Vec<(&'a TableName, String)>> {
    let (cascades, mut found) = (Cascades::load_all(&system.database).await?, Vec::new());
    // A view follows the parents as well, and learns of a cascade from their changes.
    for table in tables.iter().filter(|table| table.has_section || table.needs.is_empty()) {
        let parents = cascades.ancestors(std::slice::from_ref(&table.name), system.database.name());
        if let Some(parent) = parents.first() {
            let advice = format!(
                "a foreign key cascades into it from `{parent}`, and MySQL runs no trigger for the rows that \
                 this changes. They reach its own sinks only with the next sweep, or `rowrelay verify --repair`. \
                 Delete or update those rows first, or use binlog capture"
            );
            found.push((&table.name, advice));
        }
    }
    Ok(found)
}

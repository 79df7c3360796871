//! `rowrelay uninstall`: lists, or removes, all that this installation made.
//!
//! The outbox stays. Nothing can show that no application writes to it, and one that does would fail.

use anyhow::{Result, bail, ensure};
use rowrelay_canal::Destination;
use rowrelay_change::TableName;
use rowrelay_mysql::{Lease, errno, error_number};
use rowrelay_schema::sql;
use rowrelay_state::installation;
use rowrelay_state::unused::{self, Configured, Unused};
use sqlx::Row;

use crate::commands::prune::{Arguments, Item, Removal, Report, Scope};
use crate::roles::Role;
use crate::system::System;
use crate::{identity, migrations};

const OUTBOX: &str = "rowrelay_outbox";

pub async fn run(system: &System, arguments: Arguments) -> Result<()> {
    let system = &system.discover_unmigrated().await?;
    let (removal, mut report) =
        (Removal::new(system, Scope::Everything, &arguments), Report::default());
    let mut tables = own_tables(system).await?;
    let has_outbox = tables.extract_if(.., |table| table == OUTBOX).count() > 0;
    let mut relayed = Vec::new();
    if !tables.is_empty() {
        sinks(&removal, &mut report).await?;
        relayed = unused::outbox_tables(&system.database).await?;
    }
    // These come last, so that the next run still knows what to look for.
    if report.is_whole() || !arguments.yes {
        removal.triggers(relayed, &mut report).await;
    }
    if !tables.is_empty() && (report.is_whole() || !arguments.yes) {
        let result = drop_tables(&removal, tables, &mut report).await;
        report.check("Rowrelay's tables", result);
    }
    if has_outbox {
        let schema = Some(system.database.name().to_owned());
        let why = format!(
            "an application or a trigger that still writes to it would fail without it. Once none does, run: DROP TABLE {};",
            sql::table(&TableName { schema, table: OUTBOX.to_owned() })
        );
        report.keep(OUTBOX, &why);
    }
    report.finish(Scope::Everything, &arguments)
}

async fn sinks(removal: &Removal<'_>, report: &mut Report) -> Result<()> {
    let (system, database) = (removal.system, &removal.system.database);
    system.check_migrations().await?;
    let installation = installation::current(database).await?;
    identity::refuse_copy(system, &installation).await?;
    let mut recorded = Unused::find(database, &Configured::default()).await?;
    if removal.yes {
        let roles = [Role::Relay, Role::Binlog, Role::Sinks, Role::Api, Role::Console];
        let roles = roles.into_iter().filter_map(Role::lease).map(String::from);
        let destinations = recorded.destinations.iter().map(|name| Destination::hop_of(name));
        ensure!(
            Lease::held_among(database, roles.chain(destinations).collect()).await?.is_empty(),
            "Rowrelay is still running on this database, so nothing was removed. Stop every `rowrelay run` first"
        );
    }
    // Tables that were never used have made nothing, and whatever has their names is another's.
    if !installation.is_recorded() && recorded.sinks.is_empty() {
        return Ok(());
    }
    recorded.sinks.extend(system.configured().sinks);
    removal.sinks(&recorded.sinks, report).await
}

/// Those of Rowrelay's tables that exist.
async fn own_tables(system: &System) -> Result<Vec<String>> {
    let select = "SELECT TABLE_NAME FROM information_schema.TABLES WHERE TABLE_SCHEMA = DATABASE() ORDER BY 1";
    let mut tables = Vec::new();
    for row in system.database.fetch(select).await? {
        let name: String = row.try_get_unchecked(0)?;
        tables.extend(migrations::is_own_table(&name).then_some(name));
    }
    Ok(tables)
}

/// It takes one statement, so that a kill leaves all of them or none.
async fn drop_tables(
    removal: &Removal<'_>,
    tables: Vec<String>,
    report: &mut Report,
) -> Result<()> {
    if removal.yes {
        let quoted = Vec::from_iter(tables.iter().map(|table| sql::identifier(table))).join(", ");
        let dropped = removal.change_schema(&format!("DROP TABLE IF EXISTS {quoted}")).await;
        if dropped.as_ref().is_err_and(|error| error_number(error) == Some(errno::TABLE_DENIED)) {
            let schema = sql::identifier(removal.system.database.name());
            bail!(
                "this account may not drop them. Run this again after: GRANT DROP ON {schema}.* TO the account"
            );
        }
        dropped?;
    }
    tables.into_iter().for_each(|name| report.add(Item::Table { name }));
    Ok(())
}

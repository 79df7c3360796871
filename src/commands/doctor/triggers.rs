//! The triggers that `rowrelay triggers` prints, once any of them is in use.

use anyhow::Result;
use rowrelay_change::TableName;
use rowrelay_mysql::Database;
use rowrelay_schema::sql;

use super::report::Report;
use crate::commands::triggers::installed::{self, Shown};
use crate::commands::triggers::{self, Trigger};
use crate::system::System;
use crate::tables::TableConfig;

const FIX: &str =
    "run the SQL that `rowrelay triggers` prints, and then `rowrelay verify --repair`";

/// What MySQL says of a trigger that should be there.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Found {
    Current,
    Outdated,
    Missing,
    /// It exists, but this account may not read it.
    Hidden,
}

/// Returns the outbox tables that have no triggers.
pub async fn check<'a>(system: &'a System, report: &mut Report) -> Vec<&'a TableConfig> {
    let mut tables = triggers::outbox_tables(system);
    match examine(system, &tables, report).await {
        Ok(in_use) => tables.retain(|table| in_use.iter().all(|other| other.name != table.name)),
        Err(error) => report.unchecked("triggers", error),
    }
    tables
}

/// Returns those of `followed` that have a trigger.
async fn examine<'a>(
    system: &System,
    followed: &[&'a TableConfig],
    report: &mut Report,
) -> Result<Vec<&'a TableConfig>> {
    let (mut tables, mut is_whole) = (Vec::new(), true);
    for &table in followed {
        // A table that cannot be followed has a fault of its own.
        let Ok(wanted) = Trigger::all_of(system, table).await else {
            is_whole = false;
            continue;
        };
        let mut found = Vec::new();
        for trigger in wanted {
            found.push((look_for(&system.database, &trigger).await?, trigger));
        }
        tables.push((table, found));
    }
    let mut unwanted = if is_whole { visible(system).await? } else { Vec::new() };
    let all = || tables.iter().flat_map(|(_, found)| found);
    unwanted.retain(|name| all().all(|(_, trigger)| trigger.quoted("") != *name));
    if unwanted.is_empty() && all().all(|(found, _)| *found == Found::Missing) {
        return Ok(Vec::new());
    }
    tables.iter().for_each(|(table, found)| judge(table, found, report));
    if !unwanted.is_empty() {
        let drops = Vec::from_iter(unwanted.iter().map(|name| format!("DROP TRIGGER {name};")));
        let cause = format!("the config does not call for {}", unwanted.join(", "));
        report.fault(
            "triggers",
            cause,
            format!("once the others are in place: {}", drops.join(" ")),
        );
    }
    let in_use =
        tables.iter().filter(|(_, found)| found.iter().any(|(is, _)| *is != Found::Missing));
    let in_use = Vec::from_iter(in_use.map(|(table, _)| *table));
    for (table, advice) in triggers::unrecorded_cascades(system, &in_use).await? {
        report.advise(&format!("triggers of {table}"), advice);
    }
    Ok(in_use)
}

fn judge(table: &TableConfig, found: &[(Found, Trigger)], report: &mut Report) {
    let subject = format!("triggers of {}", table.name);
    let events = |state: Found| {
        let alike = found.iter().filter(|(found, _)| *found == state);
        Vec::from_iter(alike.map(|(_, trigger)| trigger.op.as_str().to_uppercase()))
    };
    let (missing, outdated) = (events(Found::Missing), events(Found::Outdated));
    if missing.len() == found.len() && table.has_section {
        let advice = "they are missing, while other tables have theirs. Unless the application writes this \
            table's outbox rows, run the SQL that `rowrelay triggers` prints";
        report.advise(&subject, advice);
    } else if !missing.is_empty() {
        let cause = format!("missing for {}, so those writes are not recorded", missing.join(", "));
        report.fault(&subject, cause, FIX);
    } else if !outdated.is_empty() {
        let cause =
            format!("out of date for {}, as the table or a view has changed", outdated.join(", "));
        report.fault(&subject, cause, FIX);
    } else if !events(Found::Hidden).is_empty() {
        let advice = "they exist, but this MySQL user cannot see whether they are up to date. That takes the \
            TRIGGER privilege, which Rowrelay does not need; run `doctor` as a user who has it";
        report.advise(&subject, advice);
    } else {
        report.pass(&subject, "they are up to date");
    }
}

async fn look_for(database: &Database, trigger: &Trigger) -> Result<Found> {
    let name = TableName { table: trigger.name.clone(), ..trigger.table.clone() };
    let statement = match installed::show(database, &name).await? {
        Shown::Statement(statement) => statement,
        Shown::Missing => return Ok(Found::Missing),
        Shown::Hidden => return Ok(Found::Hidden),
    };
    let words = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
    let statement = words(&statement);
    let Some(head) = statement.strip_suffix(&words(&trigger.body)) else {
        return Ok(Found::Outdated);
    };
    // A trigger goes along with a table that is renamed, and the one that takes the name has none.
    let on_table = words(&format!("{} FOR EACH ROW", sql::identifier(&trigger.table.table)));
    let is_on_table = head.trim_end().to_lowercase().ends_with(&on_table.to_lowercase());
    Ok(if is_on_table { Found::Current } else { Found::Missing })
}

/// The quoted names of the printed triggers that write this outbox, as far as this account sees them.
async fn visible(system: &System) -> Result<Vec<String>> {
    let (own, naming) = (system.database.name(), system.database.naming().await?);
    let schemas = system.tables.routed().map(|table| table.name.schema_or(own)).chain([own]);
    let (found, mut names) = (installed::visible(system).await?, Vec::new());
    for schema in std::collections::BTreeSet::from_iter(schemas) {
        for trigger in &found {
            // The name is spelled as the config spells its schema.
            let name = TableName { schema: Some(schema.into()), ..trigger.name.clone() };
            names.extend(naming.same(&name, &trigger.name).then(|| sql::table(&name)));
        }
    }
    Ok(names)
}

//! One of the user's tables: readable, with a key, and as the config describes it.

use anyhow::{Context, Result};
use rowrelay_change::{Capture, Change, Version};
use rowrelay_engine::Route;
use rowrelay_expression::Facts;
use rowrelay_mysql::{Table, TableKey, errno, error_number};
use rowrelay_schema::sql;
use sqlx::{AssertSqlSafe, Row};

use super::Depth;
use super::grants::{Account, is_denied};
use super::report::{Report, connection_fix};
use crate::system::System;
use crate::tables::Rows;

/// What is worth knowing about the config's tables as a whole.
pub fn advise(system: &System, report: &mut Report) {
    for place in system.tables.idle_patterns() {
        report
            .advise("config", format!("the `match` of [[table]] number {place} fits no table yet"));
    }
    for table in &system.tables.dropped {
        let advice = "it was dropped; `rowrelay run` empties its stores and deletes its queues";
        report.advise(&format!("table {table}"), advice);
    }
    for table in system.tables.routed().filter(|table| table.capture == Capture::Outbox) {
        if let TableKey::Loose(columns) = &table.key {
            let advice = format!(
                "it has no primary key, so its outbox rows give ({}) as the key. An update to those columns \
                 needs one for the old values and one for the new, as the triggers of `rowrelay triggers` write",
                columns.join(", ")
            );
            report.advise(&format!("table {}", table.name), advice);
        }
    }
    for subscription in &system.config.subscriptions {
        let is_sharded = |name| {
            system
                .tables
                .projection(name)
                .is_some_and(|named| matches!(named.rows, Rows::Shards { .. }))
        };
        let listed = subscription.tables.iter().flatten();
        for table in listed.filter(|&name| system.tables.find(name).is_none() && !is_sharded(name))
        {
            report.advise(
                "config",
                format!(
                    "subscription `{}` lists `{table}`, which is not followed yet",
                    subscription.name
                ),
            );
        }
    }
}

/// Returns whether it can be followed.
pub async fn check(route: &Route, account: &Account, depth: Depth, report: &mut Report) -> bool {
    let (table, subject) = (&route.table, format!("table {}", route.table.name));
    match obstacle(table, account).await {
        Ok(Some((cause, fix))) => {
            report.fault(&subject, cause, fix);
            false
        }
        Ok(None) => {
            let fits = report.note(
                &subject,
                describe(route, depth).await,
                "do as that says, or correct its [[table]] section",
            );
            if fits && route.needs_old_values && table.capture == Capture::Outbox {
                let advice = "an expression reads `old` or `changed`, which an outbox row that holds only a key cannot \
                    tell: `old` then equals `row`, and every column counts as changed. Write payloads, or use binlog capture";
                report.advise(&subject, advice);
            }
            fits
        }
        Err(error) => {
            let fix = match error_number(&error) {
                Some(errno::NO_SUCH_TABLE | errno::NO_SUCH_DATABASE) => {
                    "create it, or correct `name`; a table in another schema is `schema.table`"
                        .to_owned()
                }
                _ => connection_fix(&error, "DATABASE_URL"),
            };
            report.fault(&subject, error, fix);
            false
        }
    }
}

/// Makes the checks with which its sinks open, and tries `core` on real rows.
async fn describe(route: &Route, depth: Depth) -> Result<String> {
    let table = &route.table;
    table.check_engine().await?;
    let schema = table.schema().await?;
    if let Some(core) = &route.core {
        core.check_facts(&schema).context("`core`")?;
        let sample =
            if depth == Depth::Thorough { table.sample(&schema).await? } else { Vec::new() };
        for row in sample {
            let change = Change::observed(
                schema.key_of(&row),
                Some(schema.present(&row).into_owned()),
                Version::default(),
            );
            let evaluated = Facts::new(&schema, table.database.name(), &change, Some(core));
            evaluated.context("`core` fails on one of its first rows")?;
        }
    }
    let key: Vec<_> = schema.key.into_iter().map(|column| column.name).collect();
    Ok(format!("has the key ({})", key.join(", ")))
}

/// MySQL's refusal to read it, with the grant that is missing.
pub async fn denial(table: &Table, account: &Account) -> Result<Option<(String, String)>> {
    let quoted = qualified(table);
    match table.database.fetch(AssertSqlSafe(format!("SELECT 1 FROM {quoted} WHERE FALSE"))).await {
        Err(error) if is_denied(&error) => {
            Ok(Some((error.to_string(), account.grant("SELECT", &quoted))))
        }
        result => result.map(|_| None),
    }
}

fn qualified(table: &Table) -> String {
    sql::table(&table.name.qualified(table.database.name()))
}

/// Why it cannot be read at all, with the fix.
async fn obstacle(table: &Table, account: &Account) -> Result<Option<(String, String)>> {
    if let Some(denial) = denial(table, account).await? {
        return Ok(Some(denial));
    }
    let (database, quoted) = (&table.database, qualified(table));
    let schema = table.name.schema_or(database.name());
    let this = format!(
        "TABLE_SCHEMA = {} AND TABLE_NAME = {}",
        sql::text(schema),
        sql::text(&table.name.table)
    );
    let describe = format!(
        "SELECT ENGINE, EXISTS (SELECT 1 FROM information_schema.STATISTICS WHERE {this} AND INDEX_NAME = 'PRIMARY')
         FROM information_schema.TABLES WHERE {this}"
    );
    let described = database.fetch_one(AssertSqlSafe(describe)).await?;
    Ok(
        match (described.try_get_unchecked::<Option<&str>, _>(0)?, described.try_get_unchecked(1)?)
        {
            (None, _) => Some(("it is a view".to_owned(), "follow it with a [[view]] whose query selects from it, or name the table behind it".to_owned())),
            (Some(_), false) if matches!(table.key, TableKey::Primary) => Some((
                "it has no primary key, by which Rowrelay tells rows apart".to_owned(),
                format!("ALTER TABLE {quoted} ADD PRIMARY KEY (the columns that identify a row); or name a unique key in `key`"),
            )),
            (Some(_), _) => None,
        },
    )
}

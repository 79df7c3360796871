//! The printed triggers that MySQL has, as far as this account can tell.

use anyhow::Result;
use rowrelay_change::TableName;
use rowrelay_mysql::{Database, errno, error_number};
use rowrelay_schema::sql;
use sqlx::{AssertSqlSafe, Row};

use super::{BROKEN, outbox_from};
use crate::system::System;

const WRONG_DATABASE_NAME: u16 = 1102;
const NO_SUCH_TRIGGER: u16 = 1360;

/// A printed trigger that writes this installation's outbox. Both names have their schema.
pub struct Installed {
    pub name: TableName,
    pub table: TableName,
}

/// What MySQL says when it is asked for one trigger by name.
pub enum Shown {
    Statement(String),
    Missing,
    /// It exists, but this account may not read it.
    Hidden,
}

/// Those on the tables for which this account has the TRIGGER privilege.
pub async fn visible(system: &System) -> Result<Vec<Installed>> {
    let select = "SELECT TRIGGER_SCHEMA, TRIGGER_NAME, EVENT_OBJECT_TABLE, ACTION_STATEMENT
        FROM information_schema.TRIGGERS WHERE TRIGGER_NAME LIKE 'rowrelay%' ORDER BY 1, 2";
    let (naming, mut found) = (system.database.naming().await?, Vec::new());
    for row in system.database.fetch(select).await? {
        let schema: String = row.try_get_unchecked(0)?;
        let named = |table| TableName { schema: Some(schema.clone()), table };
        let (name, table) = (named(row.try_get_unchecked(1)?), named(row.try_get_unchecked(2)?));
        // The server may fold the case of a schema's name, and DATABASE_URL spell it otherwise.
        let is_home = naming.same(&table, &TableName { schema: None, ..table.clone() });
        let outbox = outbox_from(if is_home { system.database.name() } else { &schema }, system);
        let mark = format!("INTO {outbox} (table_name, row_key) VALUES ('{BROKEN}'");
        let body: Option<&[u8]> = row.try_get_unchecked(3)?;
        if String::from_utf8_lossy(body.unwrap_or_default()).contains(&mark) {
            found.push(Installed { name, table });
        }
    }
    Ok(found)
}

/// Unlike `information_schema`, this tells a trigger that is missing from one that may not be read.
pub async fn show(database: &Database, trigger: &TableName) -> Result<Shown> {
    let show = AssertSqlSafe(format!("SHOW CREATE TRIGGER {}", sql::table(trigger)));
    match database.fetch_one(show).await {
        Ok(row) => Ok(Shown::Statement(String::from_utf8_lossy(row.try_get_unchecked(2)?).into())),
        Err(error) => match error_number(&error) {
            Some(NO_SUCH_TRIGGER | WRONG_DATABASE_NAME | errno::NO_SUCH_DATABASE) => {
                Ok(Shown::Missing)
            }
            Some(errno::NEEDS_PRIVILEGE) => Ok(Shown::Hidden),
            _ => Err(error),
        },
    }
}

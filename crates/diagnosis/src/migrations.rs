//! Which migrations a database has had.

use std::collections::HashSet;

use anyhow::Result;
use rowrelay_mysql::{Database, errno, error_number};
use rowrelay_runtime::refuse_all;
use sqlx::Row;

/// The names of those that have run to their end.
pub async fn applied_migrations(database: &Database) -> Result<HashSet<String>> {
    match database.fetch("SELECT name FROM rowrelay_migrations").await {
        Err(error) if error_number(&error) == Some(errno::NO_SUCH_TABLE) => Ok(HashSet::new()),
        rows => rows?.iter().map(|row| Ok(row.try_get_unchecked(0)?)).collect(),
    }
}

/// Refuses a database that lacks one of these.
pub async fn check_migrations(database: &Database, wanted: &[&str]) -> Result<()> {
    let applied = applied_migrations(database).await?;
    match wanted.iter().find(|name| !applied.contains(**name)) {
        Some(name) => {
            refuse_all!("database `{}` lacks {name}. Run `rowrelay migrate`", database.name())
        }
        None => Ok(()),
    }
}

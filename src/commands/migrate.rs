//! `rowrelay migrate`.

use anyhow::{Context, Result};
use rowrelay_diagnosis::applied_migrations;
use rowrelay_mysql::{DriverError, Lease, server};
use sqlx::{AssertSqlSafe, Executor};

use crate::commands::output::print;
use crate::migrations::{self, BRIEF_WAITS, HISTORY};
use crate::system::System;

pub async fn apply(system: &System) -> Result<()> {
    let database = &system.database;
    server::check(database).await?;
    let migrate = async {
        let mut connection = database.connect().await?;
        connection.execute(BRIEF_WAITS).await.map_err(DriverError)?;
        connection.execute(HISTORY).await.map_err(DriverError)?;
        let applied = applied_migrations(database).await?;
        let wanted = migrations::wanted(&system.config);
        for migration in wanted.filter(|migration| !applied.contains(migration.name)) {
            let failed = || {
                format!(
                    "migration {} failed; it is safe to run `rowrelay migrate` again",
                    migration.name
                )
            };
            connection
                .execute(AssertSqlSafe(migration.script()))
                .await
                .map_err(DriverError)
                .with_context(failed)?;
            print(format_args!("applied {}\n", migration.name))?;
        }
        print(format_args!("database `{}` is up to date\n", database.name()))
    };
    Lease::acquire(database, "migrate").await?.during(migrate).await
}

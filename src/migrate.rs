//! The only DDL that Rowrelay runs.
//!
//! MySQL cannot roll DDL back, so each script is safe to run again after being cut short. It is
//! plain SQL that records itself, so a DBA can run it by hand instead.

use anyhow::{Context, Result};
use rowrelay_mysql::{Database, DriverError, Lease, errno, error_number, server};
use rowrelay_runtime::refuse_all;
use sqlx::{AssertSqlSafe, Executor, Row};

use crate::config::Config;
use crate::report::print;
use crate::system::System;

const ENGINE: &[Migration] = &[
    Migration {
        name: "engine/0001_outbox",
        sql: include_str!("../migrations/engine/0001_outbox.sql"),
    },
    Migration {
        name: "engine/0002_identity",
        sql: include_str!("../migrations/engine/0002_identity.sql"),
    },
];
const HOTEL: &[Migration] = &[
    Migration {
        name: "hotel/0001_hotels",
        sql: include_str!("../migrations/hotel/0001_hotels.sql"),
    },
    Migration {
        name: "hotel/0002_requests",
        sql: include_str!("../migrations/hotel/0002_requests.sql"),
    },
];

const HISTORY: &str = "CREATE TABLE IF NOT EXISTS rowrelay_migrations (
    name       VARCHAR(100) NOT NULL PRIMARY KEY,
    applied_at DATETIME NOT NULL DEFAULT (UTC_TIMESTAMP())
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;\n";

/// While DDL waits for a table, every statement of the application queues behind it.
const BRIEF_WAITS: &str = "SET SESSION lock_wait_timeout = 2";

struct Migration {
    name: &'static str,
    sql: &'static str,
}

impl Migration {
    fn script(&self) -> String {
        format!(
            "{}\nINSERT IGNORE INTO rowrelay_migrations (name) VALUES ('{}');\n",
            self.sql, self.name
        )
    }
}

pub async fn apply(system: &System) -> Result<()> {
    let database = &system.database;
    server::check(database).await?;
    let migrate = async {
        let mut connection = database.connect().await?;
        connection.execute(BRIEF_WAITS).await.map_err(DriverError)?;
        connection.execute(HISTORY).await.map_err(DriverError)?;
        for migration in pending(database, &system.config).await? {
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

/// All that `apply` would run on an empty database. Safe on one that has some of it already.
pub fn script(config: &Config) -> String {
    let migrations: String = wanted(config)
        .map(|migration| format!("\n-- {}\n{}", migration.name, migration.script()))
        .collect();
    format!(
        "-- Rowrelay's tables. Run this in the database that DATABASE_URL names; twice is harmless.\n\
         {BRIEF_WAITS};\n\n{HISTORY}{migrations}"
    )
}

/// The tables that the migrations create.
pub fn tables(config: &Config) -> impl Iterator<Item = &'static str> {
    let statements = wanted(config).flat_map(|migration| migration.sql.lines());
    statements
        .filter_map(|line| line.strip_prefix("CREATE TABLE IF NOT EXISTS ")?.split(' ').next())
}

/// Refuses a database that `migrate` has yet to bring up to this release.
pub async fn check(system: &System) -> Result<()> {
    match pending(&system.database, &system.config).await?.first() {
        Some(migration) => refuse_all!(
            "database `{}` lacks {}; run `rowrelay migrate`",
            system.database.name(),
            migration.name
        ),
        None => Ok(()),
    }
}

async fn pending(database: &Database, config: &Config) -> Result<Vec<&'static Migration>> {
    let applied = match database.fetch("SELECT name FROM rowrelay_migrations").await {
        Err(error) if error_number(&error) == Some(errno::NO_SUCH_TABLE) => Vec::new(),
        rows => {
            rows?.iter().map(|row| row.try_get_unchecked(0)).collect::<Result<Vec<String>, _>>()?
        }
    };
    Ok(wanted(config)
        .filter(|migration| !applied.iter().any(|name| name == migration.name))
        .collect())
}

fn wanted(config: &Config) -> impl Iterator<Item = &'static Migration> {
    ENGINE.iter().chain(if config.hotel_api.is_some() { HOTEL } else { &[] })
}

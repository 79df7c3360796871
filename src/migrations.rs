//! The only DDL that Rowrelay runs.
//!
//! MySQL cannot roll DDL back, so each script is safe to run again after being cut short. It is
//! plain SQL that records itself, so a DBA can run it by hand instead.

use crate::config::Config;

macro_rules! migration {
    ($name:literal) => {
        Migration { name: $name, sql: include_str!(concat!("../migrations/", $name, ".sql")) }
    };
}

const ENGINE: &[Migration] = &[
    migration!("engine/0001_outbox"),
    migration!("engine/0002_identity"),
    migration!("engine/0003_progress"),
    migration!("engine/0004_journal"),
    migration!("engine/0005_views"),
    migration!("engine/0006_canal"),
    migration!("engine/0007_definitions"),
    migration!("engine/0008_cascades"),
    migration!("engine/0009_waiting"),
    migration!("engine/0010_failures"),
];
const HOTEL: &[Migration] = &[migration!("hotel/0001_hotels"), migration!("hotel/0002_requests")];

pub const HISTORY: &str = "CREATE TABLE IF NOT EXISTS rowrelay_migrations (
    name       VARCHAR(100) NOT NULL PRIMARY KEY,
    applied_at DATETIME NOT NULL DEFAULT (UTC_TIMESTAMP())
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;\n";

/// While DDL waits for a table, every statement of the application queues behind it.
pub const BRIEF_WAITS: &str = "SET SESSION lock_wait_timeout = 2";

/// One script, and the name under which it records itself.
pub struct Migration {
    pub name: &'static str,
    sql: &'static str,
}

impl Migration {
    pub fn script(&self) -> String {
        format!(
            "{}\nINSERT IGNORE INTO rowrelay_migrations (name) VALUES ('{}');\n",
            self.sql, self.name
        )
    }
}

/// All that `rowrelay migrate` would run on an empty database. Safe on one that has some of it already.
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
    created_by(wanted(config))
}

/// Whether the table is one of Rowrelay's own. The hotel example's hotels are the application's.
pub fn is_own_table(name: &str) -> bool {
    let mut all = created_by(ENGINE.iter().chain(HOTEL)).chain(["rowrelay_migrations"]);
    name.starts_with("rowrelay_") && all.any(|table| table == name)
}

fn created_by(
    migrations: impl Iterator<Item = &'static Migration>,
) -> impl Iterator<Item = &'static str> {
    let statements = migrations.flat_map(|migration| migration.sql.lines());
    statements
        .filter_map(|line| line.strip_prefix("CREATE TABLE IF NOT EXISTS ")?.split(' ').next())
}

/// The migrations that this config needs, in order.
pub fn wanted(config: &Config) -> impl Iterator<Item = &'static Migration> {
    ENGINE.iter().chain(if config.hotel_api.is_some() { HOTEL } else { &[] })
}

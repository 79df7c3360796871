//! The only DDL that Rowrelay runs.
//!
//! MySQL cannot roll DDL back, so each script is safe to run again after being cut short. It is
//! plain SQL that records itself, so a DBA can run it by hand instead.

use crate::config::Config;

const ENGINE: &[Migration] = &[
    Migration {
        name: "engine/0001_outbox",
        sql: include_str!("../migrations/engine/0001_outbox.sql"),
    },
    Migration {
        name: "engine/0002_identity",
        sql: include_str!("../migrations/engine/0002_identity.sql"),
    },
    Migration {
        name: "engine/0003_progress",
        sql: include_str!("../migrations/engine/0003_progress.sql"),
    },
    Migration {
        name: "engine/0004_journal",
        sql: include_str!("../migrations/engine/0004_journal.sql"),
    },
    Migration {
        name: "engine/0005_views",
        sql: include_str!("../migrations/engine/0005_views.sql"),
    },
    Migration {
        name: "engine/0006_canal",
        sql: include_str!("../migrations/engine/0006_canal.sql"),
    },
    Migration {
        name: "engine/0007_definitions",
        sql: include_str!("../migrations/engine/0007_definitions.sql"),
    },
    Migration {
        name: "engine/0008_cascades",
        sql: include_str!("../migrations/engine/0008_cascades.sql"),
    },
    Migration {
        name: "engine/0009_waiting",
        sql: include_str!("../migrations/engine/0009_waiting.sql"),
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

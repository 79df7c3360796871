//! The MySQL server, and Rowrelay's own tables.

use rowrelay_mysql::{errno, error_number, server};
use rowrelay_runtime::Refusal;
use rowrelay_schema::sql;

use super::grants::{self, Account, is_denied};
use super::report::{Report, connection_fix};
use crate::migrations;
use crate::system::System;

const OWN_PRIVILEGES: &str = "SELECT, INSERT, UPDATE, DELETE";

/// Returns `None` if the server cannot be used at all.
pub async fn connect(system: &System, report: &mut Report) -> Option<Account> {
    let database = &system.database;
    let greet =
        async { anyhow::Ok((server::check(database).await?, Account::current(database).await?)) };
    match greet.await {
        Ok((version, account)) => {
            report.pass("mysql", format!("version {version}"));
            Some(account)
        }
        Err(error) => {
            let fix = connecting_fix(&error, &sql::identifier(database.name()));
            report.refusal("mysql", error, fix);
            None
        }
    }
}

/// Returns whether they are up to date.
pub async fn check_own_tables(system: &System, account: &Account, report: &mut Report) -> bool {
    let schema = format!("{}.*", sql::identifier(system.database.name()));
    let grant = account.grant(OWN_PRIVILEGES, &schema);
    let migrated = system.check_migrations().await;
    let fix = match &migrated {
        Err(error) if is_denied(error) => &grant,
        _ => "run `rowrelay migrate`, or give the output of `rowrelay migrate --print` to your DBA",
    };
    if !report.note("migrations", migrated.map(|()| "up to date"), fix) {
        return false;
    }
    for table in migrations::tables(&system.config) {
        if let Err(error) = grants::try_writing(&system.database, table).await {
            let fix = match is_denied(&error) {
                true => &grant,
                false => {
                    "run the output of `rowrelay migrate --print`, which makes any missing table"
                }
            };
            report.fault("grants", error, fix);
            return true;
        }
    }
    report.pass("grants", format!("{OWN_PRIVILEGES} on Rowrelay's tables"));
    true
}

fn connecting_fix(error: &anyhow::Error, schema: &str) -> String {
    if error.is::<Refusal>() {
        "do as that says; Rowrelay needs a single primary, of MySQL 8.0.17 or MariaDB 10.11 or later".to_owned()
    } else if error_number(error) == Some(errno::NO_SUCH_DATABASE) {
        format!("CREATE DATABASE {schema};")
    } else if is_denied(error) {
        // Without a session, only MySQL's message can say which account it was.
        format!("GRANT {OWN_PRIVILEGES} ON {schema}.* TO the account named above")
    } else {
        connection_fix(error, "DATABASE_URL")
    }
}

//! Whether the guarantees can hold on this server.

use anyhow::Result;
use rowrelay_runtime::refuse_all;
use sqlx::Row;

use crate::Database;

/// Returns the server's version, or refuses a server on which the guarantees cannot hold.
pub async fn check(database: &Database) -> Result<String> {
    let version: String = database.fetch_one("SELECT VERSION()").await?.try_get_unchecked(0)?;
    refuse_if_too_old(&version)?;
    refuse_if_many_write(database).await?;
    refuse_if_statements_are_logged(database).await?;
    Ok(version)
}

/// Dirty reads and leases reach no further than one server, so a refresh would miss another's writers.
async fn refuse_if_many_write(database: &Database) -> Result<()> {
    let show = "SHOW GLOBAL VARIABLES WHERE (Variable_name, Value)
        IN (('wsrep_on', 'ON'), ('group_replication_single_primary_mode', 'OFF'))";
    if let Some(setting) = database.fetch(show).await?.pop() {
        let (name, value): (&str, &str) =
            (setting.try_get_unchecked(0)?, setting.try_get_unchecked(1)?);
        refuse_all!(
            "{name} is {value}: a cluster in which several servers take writes is not supported"
        );
    }
    Ok(())
}

/// Such a server refuses every write of a session at READ COMMITTED.
async fn refuse_if_statements_are_logged(database: &Database) -> Result<()> {
    if database
        .fetch_one("SELECT @@log_bin AND @@binlog_format = 'STATEMENT'")
        .await?
        .try_get_unchecked(0)?
    {
        refuse_all!(
            "binlog_format is STATEMENT, under which Rowrelay cannot write to its tables. Run: SET PERSIST binlog_format = 'ROW';"
        );
    }
    Ok(())
}

fn refuse_if_too_old(version: &str) -> Result<()> {
    let numbers: Vec<u32> =
        version.split(['.', '-']).map_while(|number| number.parse().ok()).collect();
    if version.contains("MariaDB") && numbers.as_slice() < [10, 11].as_slice() {
        refuse_all!("MariaDB {version} is too old. Use 10.11 or later");
    }
    if numbers.as_slice() < [8, 0, 17].as_slice() {
        refuse_all!(
            "MySQL {version} is too old: it may reissue auto-increment ids, or confuse TIMESTAMP keys. Use 8.0.17 or later"
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mysql_and_mariadb_each_have_an_oldest_version() {
        for version in ["8.0.17", "8.0.36-28", "9.6.0", "10.11.2-MariaDB-1", "11.4.5-MariaDB-log"] {
            assert!(refuse_if_too_old(version).is_ok(), "{version}");
        }
        for version in ["5.7.44-log", "8.0.16", "5.5.68-MariaDB", "10.6.21-MariaDB"] {
            assert!(refuse_if_too_old(version).is_err(), "{version}");
        }
    }
}

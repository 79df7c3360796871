//! What a reader of the binlog needs of the server, each with the statement that provides it.

use std::collections::BTreeSet;

use anyhow::Result;
use rowrelay_change::TableName;
use rowrelay_mysql::{Database, errno, error_number};
use sqlx::Row;

use crate::position::{either, is_mariadb, log_status};

/// A setting or a grant that a reader lacks, with its fix.
pub struct Unmet {
    pub problem: String,
    pub fix: String,
}

impl Unmet {
    pub fn new(problem: impl Into<String>, fix: impl Into<String>) -> Unmet {
        Unmet { problem: problem.into(), fix: fix.into() }
    }
}

pub async fn unmet_requirements(database: &Database, tables: &[TableName]) -> Result<Vec<Unmet>> {
    let is_mariadb = is_mariadb(database).await?;
    if !database.fetch_one("SELECT @@log_bin").await?.try_get_unchecked::<bool, _>(0)? {
        let fix = match is_mariadb {
            true => "Restart MariaDB with `log_bin` and `binlog_format = ROW` in its option file.",
            false => "Restart MySQL with `log_bin` set, and without `skip-log-bin`.",
        };
        return Ok(vec![Unmet::new("the binlog is off", fix)]);
    }
    let mut unmet = wrong_settings(database, is_mariadb).await?;
    unmet.extend(missing_grants(database, is_mariadb).await?);
    unmet.extend(unlogged_schemas(database, tables).await?);
    Ok(unmet)
}

async fn wrong_settings(database: &Database, is_mariadb: bool) -> Result<Vec<Unmet>> {
    let setting = database.fetch_one("SELECT @@global.binlog_format").await?;
    let format: &str = setting.try_get_unchecked(0)?;
    let fix = match is_mariadb {
        true => "SET GLOBAL binlog_format = 'ROW'; -- and in its option file",
        false => "SET PERSIST binlog_format = 'ROW';",
    };
    let unmet = (format != "ROW").then(|| Unmet::new(format!("binlog_format is {format}"), fix));
    Ok(Vec::from_iter(unmet))
}

/// The statement that gives Rowrelay's account a right, such as `SELECT ON t`.
pub async fn grant(database: &Database, right: &str) -> Result<String> {
    let account: String =
        database.fetch_one("SELECT CURRENT_USER()").await?.try_get_unchecked(0)?;
    let account = account.replace('\'', "''");
    let (user, host) = account.rsplit_once('@').unwrap_or((&account, "%"));
    Ok(format!("GRANT {right} TO '{user}'@'{host}';"))
}

/// Returns false only if MySQL denied the call.
pub fn is_granted<T>(result: Result<T>) -> bool {
    !matches!(granted(result), Ok(None))
}

async fn missing_grants(database: &Database, is_mariadb: bool) -> Result<Vec<Unmet>> {
    let mut unmet = Vec::new();
    let shows_status = granted(log_status(database).await)?.is_some();
    let (monitor, replicates) = match is_mariadb {
        true => ("BINLOG MONITOR", mariadb_lists_replication(database).await?),
        false => {
            let replicas = either(database, "SHOW REPLICAS", "SHOW SLAVE HOSTS").await;
            ("REPLICATION CLIENT", granted(replicas)?.is_some())
        }
    };
    for (privilege, held) in [(monitor, shows_status), ("REPLICATION SLAVE", replicates)] {
        if !held {
            let fix = grant(database, &format!("{privilege} ON *.*")).await?;
            unmet.push(Unmet::new(format!("the user lacks {privilege}"), fix));
        }
    }

    Ok(unmet)
}

/// No statement of MariaDB's needs this privilege, so none can try it. The list covers roles too.
async fn mariadb_lists_replication(database: &Database) -> Result<bool> {
    let allows = |line: &str| {
        let (privileges, _) = line.strip_prefix("GRANT ")?.split_once(" ON *.* TO ")?;
        Some(
            privileges
                .split(", ")
                .any(|one| ["ALL PRIVILEGES", "REPLICATION SLAVE"].contains(&one)),
        )
    };
    let lines = database.fetch("SHOW GRANTS").await?;
    Ok(lines.iter().any(|line| line.try_get_unchecked(0).ok().and_then(allows) == Some(true)))
}

async fn unlogged_schemas(database: &Database, tables: &[TableName]) -> Result<Vec<Unmet>> {
    let Some(status) = granted(log_status(database).await)?.flatten() else {
        return Ok(Vec::new());
    };
    let list = |column| -> Result<Vec<&str>> {
        Ok(status.try_get_unchecked::<&str, _>(column)?.split_terminator(',').collect())
    };
    let (only, ignored) = (list("Binlog_Do_DB")?, list("Binlog_Ignore_DB")?);
    let mut schemas = BTreeSet::from([database.name()]);
    schemas.extend(tables.iter().map(|table| table.schema_or(database.name())));
    schemas
        .retain(|schema| ignored.contains(schema) || !(only.is_empty() || only.contains(schema)));
    let fix = "Restart MySQL without `binlog-do-db` and `binlog-ignore-db`.";
    let unmet = |schema| Unmet::new(format!("the binlog leaves out `{schema}`"), fix);
    Ok(schemas.into_iter().map(unmet).collect())
}

/// Returns `None` if MySQL denied it.
fn granted<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error)
            if matches!(
                error_number(&error),
                Some(errno::TABLE_DENIED | errno::NEEDS_PRIVILEGE)
            ) =>
        {
            Ok(None)
        }
        result => result.map(Some),
    }
}

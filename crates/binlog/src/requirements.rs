//! What binlog capture needs of the server, each with the statement that provides it.

use std::collections::BTreeSet;

use anyhow::Result;
use rowrelay_change::TableName;
use rowrelay_mysql::{Database, errno, error_number};
use rowrelay_schema::sql;
use sqlx::{AssertSqlSafe, Row};

use crate::cascades::Cascades;
use crate::position::{either, log_status};

/// A setting or a grant that binlog capture lacks, with its fix.
pub struct Unmet {
    pub problem: String,
    pub fix: String,
}

impl Unmet {
    fn new(problem: impl Into<String>, fix: impl Into<String>) -> Unmet {
        Unmet { problem: problem.into(), fix: fix.into() }
    }
}

pub async fn unmet_requirements(database: &Database, tables: &[TableName]) -> Result<Vec<Unmet>> {
    let server = database.fetch_one("SELECT VERSION(), CURRENT_USER(), @@log_bin").await?;
    if server.try_get_unchecked::<&str, _>(0)?.contains("MariaDB") {
        let fix = r#"Use capture = "outbox"."#;
        return Ok(vec![Unmet::new("MariaDB's binlog is not supported", fix)]);
    }
    if !server.try_get_unchecked::<bool, _>(2)? {
        let fix = "Restart MySQL with `log_bin` set, and without `skip-log-bin`.";
        return Ok(vec![Unmet::new("the binlog is off", fix)]);
    }
    let mut unmet = wrong_settings(database).await?;
    unmet.extend(missing_grants(database, tables, server.try_get_unchecked(1)?).await?);
    unmet.extend(unlogged_schemas(database, tables).await?);
    Ok(unmet)
}

async fn wrong_settings(database: &Database) -> Result<Vec<Unmet>> {
    let mut unmet = Vec::new();
    for (name, wanted) in [("binlog_format", "ROW"), ("binlog_row_metadata", "FULL")] {
        let setting = database.fetch_one(AssertSqlSafe(format!("SELECT @@global.{name}"))).await?;
        let value: &str = setting.try_get_unchecked(0)?;
        if value != wanted {
            let fix = format!("SET PERSIST {name} = '{wanted}';");
            unmet.push(Unmet::new(format!("{name} is {value}"), fix));
        }
    }
    Ok(unmet)
}

async fn missing_grants(
    database: &Database,
    tables: &[TableName],
    account: &str,
) -> Result<Vec<Unmet>> {
    let account = account.replace('\'', "''");
    let (user, host) = account.rsplit_once('@').unwrap_or((&account, "%"));
    let grant = |what: String| format!("GRANT {what} TO '{user}'@'{host}';");
    let mut unmet = Vec::new();

    let status = granted(log_status(database).await)?;
    let replicas = granted(either(database, "SHOW REPLICAS", "SHOW SLAVE HOSTS").await)?;
    for (privilege, held) in
        [("REPLICATION CLIENT", status.is_some()), ("REPLICATION SLAVE", replicas.is_some())]
    {
        if !held {
            let fix = grant(format!("{privilege} ON *.*"));
            unmet.push(Unmet::new(format!("the user lacks {privilege}"), fix));
        }
    }

    // MySQL shows a table's foreign keys only to those who may read it.
    for parent in Cascades::load(database).await?.ancestors(tables, database.name()) {
        let quoted = sql::table(parent);
        let read = AssertSqlSafe(format!("SELECT 1 FROM {quoted} WHERE FALSE"));
        // A parent may also be missing, where foreign key checks were off.
        if matches!(granted(database.fetch(read).await), Ok(None)) {
            let problem = format!("cascades that pass through `{parent}` cannot be seen");
            unmet.push(Unmet::new(problem, grant(format!("SELECT ON {quoted}"))));
        }
    }
    Ok(unmet)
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

/// `None` if MySQL denied it.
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

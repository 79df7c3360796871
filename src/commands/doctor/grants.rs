//! Finds missing grants by trying statements. `SHOW GRANTS` would leave roles, wildcards and
//! partial revokes for us to work out.

use anyhow::Result;
use rowrelay_mysql::{Database, errno, error_number};
use rowrelay_schema::sql;
use sqlx::{AssertSqlSafe, Row};

/// The account that MySQL matched our login to, quoted for a `GRANT`.
pub struct Account(String);

impl Account {
    pub async fn current(database: &Database) -> Result<Account> {
        let name: String =
            database.fetch_one("SELECT CURRENT_USER()").await?.try_get_unchecked(0)?;
        let (user, host) = name.rsplit_once('@').unwrap_or((&name, "%"));
        Ok(Account(format!("{}@{}", sql::identifier(user), sql::identifier(host))))
    }

    pub fn grant(&self, privileges: &str, on: &str) -> String {
        format!("GRANT {privileges} ON {on} TO {};", self.0)
    }
}

pub fn is_denied(error: &anyhow::Error) -> bool {
    matches!(
        error_number(error),
        Some(errno::DATABASE_DENIED | errno::TABLE_DENIED | errno::COLUMN_DENIED)
    )
}

/// `EXPLAIN` needs the same grants as the statement, and touches no row.
pub async fn try_writing(database: &Database, table: &str) -> Result<()> {
    let table = sql::identifier(table);
    let columns = database.fetch_one(AssertSqlSafe(format!("SHOW COLUMNS FROM {table}"))).await?;
    let column = sql::identifier(columns.try_get_unchecked(0)?);
    for statement in [
        format!("INSERT INTO {table} SELECT * FROM {table}"),
        format!("UPDATE {table} SET {column} = {column}"),
        format!("DELETE FROM {table}"),
    ] {
        database.fetch(AssertSqlSafe(format!("EXPLAIN {statement} WHERE FALSE"))).await?;
    }
    Ok(())
}

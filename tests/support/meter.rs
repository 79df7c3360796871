//! What a private MySQL has been made to do, by its own account.

use sqlx::{AssertSqlSafe, Executor, MySqlConnection, Row};

use super::world::World;

/// Options for a private MySQL, which [`World::reads_of`] needs.
pub const LOGGING: &[&str] = &["--general-log", "--log-output=TABLE"];

/// Reads the server's status counters, less what its own session has added to them.
pub struct Meter(MySqlConnection);

impl Meter {
    pub async fn new(world: &World) -> Meter {
        Meter(world.connect().await)
    }

    /// Commits these statements without their being counted.
    pub async fn commit(&mut self, statements: &str) {
        self.0.execute(AssertSqlSafe(format!("BEGIN; {statements} COMMIT"))).await.unwrap();
    }

    /// Only the difference between two readings has a meaning.
    pub async fn read(&mut self, counter: &str) -> i64 {
        let show = format!("SHOW GLOBAL STATUS LIKE '{counter}'; SHOW STATUS LIKE '{counter}'");
        let rows = self.0.fetch_all(AssertSqlSafe(show)).await.unwrap();
        let value = |row: usize| rows[row].get_unchecked::<&str, _>(1).parse::<i64>().unwrap();
        value(0) - value(1)
    }
}

impl World {
    /// Each statement in which Rowrelay has read `table`, in capitals. Unlike the tests, it puts the
    /// name in backticks.
    pub async fn reads_of(&self, table: &str) -> Vec<String> {
        let log =
            "SELECT argument FROM mysql.general_log WHERE command_type IN ('Query', 'Execute')";
        let (rows, name) = (self.rows(log).await, format!("`{table}`").to_uppercase());
        rows.iter()
            .map(|row| String::from_utf8_lossy(row.get_unchecked(0)).to_uppercase())
            .filter(|statement| statement.contains("SELECT") && statement.contains(&name))
            .collect()
    }
}

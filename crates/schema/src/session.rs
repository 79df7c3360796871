//! Runs a statement under settings of its own, in a session that may be an application's.

use sqlx::mysql::MySqlRow;
use sqlx::{AssertSqlSafe, Executor, MySqlConnection};

/// A session variable, and the SQL of the value that it should have.
#[derive(Clone, Copy)]
pub struct Setting {
    pub name: &'static str,
    pub value: &'static str,
    /// The first version of MySQL that has it, such as 80030, unless every server has it.
    pub since: Option<u32>,
}

/// Statements and their results are in UTF-8.
pub const UTF8: [Setting; 2] = [
    Setting::new("character_set_client", "utf8mb4"),
    Setting::new("character_set_results", "utf8mb4"),
];

impl Setting {
    pub const fn new(name: &'static str, value: &'static str) -> Setting {
        Setting { name, value, since: None }
    }
}

/// The start of a `SELECT` that has these settings. It suits only variables that take a hint.
pub(crate) fn select_under(settings: &[Setting]) -> String {
    if settings.is_empty() {
        return "SELECT".to_owned();
    }
    let assigned: Vec<_> =
        settings.iter().map(|Setting { name, value, .. }| format!("{name} = {value}")).collect();
    format!(
        "/*M! SET STATEMENT {} FOR */ SELECT /*+ SET_VAR({}) */",
        assigned.join(", "),
        assigned.join(") SET_VAR(")
    )
}

/// Sets the variables, runs the statement and puts them back. All three are sent together, so that
/// a caller who stops waiting does not leave the session changed.
pub async fn fetch_under(
    connection: &mut MySqlConnection,
    settings: &[Setting],
    statement: &str,
) -> sqlx::Result<Vec<MySqlRow>> {
    let set = |assign: fn(&str, &str) -> String| {
        let assignment = |&Setting { name, value, since }: &Setting| match since {
            Some(version) => format!(" /*!{version} , {} */", assign(name, value)),
            None => format!(", {}", assign(name, value)),
        };
        // The first assignment only gives each of the others a comma to follow.
        format!("SET @rowrelay = NULL{}", settings.iter().map(assignment).collect::<String>())
    };
    let change =
        set(|name, value| format!("@rowrelay_{name} = @@{name}, SESSION {name} = {value}"));
    let restore = set(|name, _| format!("SESSION {name} = @rowrelay_{name}"));
    let all = format!("{change}; {statement}; {restore}");
    let result = connection.fetch_all(AssertSqlSafe(all)).await;
    if let Err(sqlx::Error::Database(_)) = result {
        // MySQL skips what follows a failure. The statement's own error is the one to report.
        connection.execute(AssertSqlSafe(restore)).await.ok();
    }
    result
}

//! Reads rows in the application's session, as Rowrelay would read them in its own.

use rowrelay_change::{Key, Row};
use rowrelay_schema::session::{self, Setting, UTF8};
use rowrelay_schema::{Schema, SchemaError, Selection};
use sqlx::mysql::MySqlRow;
use sqlx::{AssertSqlSafe, Executor, MySqlConnection, Row as _};

use crate::Error;

/// These decide whether the row is found at all. The SQL mode also keeps a CHAR from being padded.
const FINDING: [Setting; 2] =
    [Setting::new("sql_mode", "'ALLOW_INVALID_DATES'"), Setting::new("sql_big_selects", "1")];

/// These decide what a virtual column holds. The time zone is first.
const COMPUTING: [Setting; 4] = [
    Setting::new("time_zone", "DEFAULT"),
    Setting::new("div_precision_increment", "DEFAULT"),
    Setting::new("lc_time_names", "DEFAULT"),
    Setting::new("default_week_format", "DEFAULT"),
];

/// A row, under the key that MySQL has for it.
pub struct Stored {
    pub key: Key,
    pub row: Row,
    /// False if a new session may compute its virtual columns otherwise. The relay then reads it.
    pub is_exact: bool,
}

/// Reads those of the keys that have a row. A locking read sees the latest even under REPEATABLE READ.
pub async fn read_locked(
    connection: &mut MySqlConnection,
    schema: &Schema,
    keys: &[Key],
) -> Result<Vec<Stored>, Error> {
    let computing = match (schema.follows_zone(), schema.has_virtual_columns()) {
        (true, _) => &COMPUTING[..],
        (false, true) => &COMPUTING[1..],
        (false, false) => &[],
    };
    let all = |first: &str, test: fn(&str) -> String| {
        computing.iter().fold(first.to_owned(), |all, setting| all + " AND " + &test(setting.name))
    };
    let questions = [
        all("@@character_set_results <=> 'utf8mb4'", |name| format!("@@{name} = @@GLOBAL.{name}")),
        all("TRUE", |name| {
            format!("IFNULL(@@GLOBAL.init_connect, '') LIKE '%{name}%' IS NOT TRUE")
        }),
    ];
    let (is_ordinary, is_exact) = (schema.columns.len(), schema.columns.len() + 1);
    let select = schema.select_with(&Selection::Keys(keys.to_vec()), &FINDING, &questions);
    // The limit takes the place of `sql_select_limit`.
    let select = format!("{} LIMIT {} FOR UPDATE", select.map_err(SchemaError::from)?, keys.len());

    let mut results = match select.is_ascii() {
        true => connection.fetch_all(AssertSqlSafe(select.as_str())).await?,
        false => session::fetch_under(connection, &UTF8, &select).await?,
    };
    // Only now is the time zone touched: the rows are locked, so this read cannot fail for a lock.
    if results.first().is_some_and(|result| !holds(result, is_ordinary)) {
        results = session::fetch_under(connection, &[&UTF8, computing].concat(), &select).await?;
    }
    let stored = |result: MySqlRow| {
        let row = schema.decode(&result)?;
        Ok(Stored { key: schema.key_of(&row), row, is_exact: holds(&result, is_exact) })
    };
    results.into_iter().map(stored).collect()
}

fn holds(result: &MySqlRow, question: usize) -> bool {
    matches!(result.try_get_unchecked::<&[u8], _>(question), Ok(b"1"))
}

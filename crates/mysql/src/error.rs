use std::fmt;
use std::time::Duration;

use futures::TryFutureExt;
use rowrelay_runtime::{TimedOut, within};
use sqlx::mysql::MySqlDatabaseError;

use crate::errno;

#[derive(Debug)]
pub(crate) struct Unavailable(pub String);

impl fmt::Display for Unavailable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot connect to MySQL at {}", self.0)
    }
}

/// sqlx's error without its source, which its own text already quotes.
#[derive(Debug)]
pub struct DriverError(pub sqlx::Error);

impl fmt::Display for DriverError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for DriverError {}

/// Gives MySQL `limit` to answer a call.
pub(crate) async fn answer<T>(
    limit: Duration,
    call: impl Future<Output = sqlx::Result<T>>,
) -> anyhow::Result<T> {
    within(limit, "MySQL", call.map_err(DriverError)).await
}

/// MySQL's number for the error, if the server refused a statement.
pub fn error_number(error: &anyhow::Error) -> Option<u16> {
    let refusal = driver_error(error)?.as_database_error()?;
    Some(refusal.try_downcast_ref::<MySqlDatabaseError>()?.number())
}

/// Whether MySQL was out of reach, as opposed to objecting to a statement.
pub fn is_unavailable(error: &anyhow::Error) -> bool {
    error.is::<Unavailable>()
        || error.downcast_ref::<TimedOut>().is_some_and(|call| call.server == "MySQL")
        || matches!(
            driver_error(error),
            Some(sqlx::Error::Io(_) | sqlx::Error::Protocol(_) | sqlx::Error::Tls(_))
        )
        || matches!(
            error_number(error),
            Some(errno::SHUTTING_DOWN | errno::MYSQL_IDLE_TOO_LONG | errno::MARIADB_SESSION_KILLED)
        )
}

/// Whether a query failed on the values that it met, as when a subquery gives two rows.
pub fn is_about_values(error: &anyhow::Error) -> bool {
    let state = driver_error(error).and_then(|error| error.as_database_error()?.code());
    state.is_some_and(|state| state.starts_with("21") || state.starts_with("22"))
        || error_number(error).is_some_and(|number| {
            [errno::OUT_OF_SORT_MEMORY, errno::WRONG_VALUE, errno::CANNOT_CONVERT].contains(&number)
                || errno::REGULAR_EXPRESSION.contains(&number)
        })
}

fn driver_error(error: &anyhow::Error) -> Option<&sqlx::Error> {
    error.chain().find_map(|cause| {
        cause.downcast_ref().map(|DriverError(error)| error).or_else(|| cause.downcast_ref())
    })
}

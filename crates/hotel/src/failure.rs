//! The one place that decides what a failure means to the client, and what is logged about it.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use rowrelay_mysql::{DriverError, errno, error_number, is_unavailable};
use rowrelay_schema::SchemaError;
use rowrelay_web::Problem;

/// Every failure but `OutcomeUnknown` means that nothing was written.
pub(crate) enum Failure {
    Refused(Problem),
    NotFound(i64),
    IdTaken(i64),
    Busy,
    Database(anyhow::Error),
    OutcomeUnknown(i64),
}

impl Failure {
    /// MySQL's number for the error, if the server refused a statement.
    pub(crate) fn error_number(&self) -> Option<u16> {
        match self {
            Self::Database(error) => error_number(error),
            _ => None,
        }
    }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self::Refused(problem)
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::Database(error.downcast().map_or_else(|other| other, |raw| DriverError(raw).into()))
    }
}

impl From<rowrelay_outbox::Error> for Failure {
    fn from(error: rowrelay_outbox::Error) -> Self {
        match error {
            rowrelay_outbox::Error::Schema(SchemaError::NoTable(_)) => {
                Self::Refused(not_migrated())
            }
            error => Self::Database(error.into()),
        }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let problem = match self {
            Self::Refused(problem) => problem,
            Self::NotFound(id) => {
                Problem::in_field(StatusCode::NOT_FOUND, "id", &format!("{id} names no hotel"))
            }
            Self::IdTaken(id) => {
                let fault = format!("{id} is taken; leave it out to have one made");
                Problem::in_field(StatusCode::CONFLICT, "id", &fault)
            }
            Self::Busy => busy(),
            Self::Database(error) => explain(&error),
            // Not a 503, which invites a blind retry and so a second hotel.
            Self::OutcomeUnknown(id) => Problem::new(
                StatusCode::GATEWAY_TIMEOUT,
                format!(
                    "outcome unknown: MySQL did not confirm the commit, which may have happened; \
                     check GET /hotel/{id} before trying again"
                ),
            ),
        };
        problem.into_response()
    }
}

fn explain(error: &anyhow::Error) -> Problem {
    if is_unavailable(error) {
        tracing::warn!(
            error = rowrelay_runtime::explain(error),
            "a hotel request could not reach MySQL"
        );
        return unavailable("MySQL is unavailable; nothing was written");
    }
    let number = error_number(error);
    match number {
        // The server's own text can quote a row's values.
        Some(mysql_error) => tracing::warn!(mysql_error, "MySQL refused a hotel request"),
        None => tracing::warn!(error = rowrelay_runtime::explain(error), "a hotel request failed"),
    }
    match number {
        Some(errno::NO_SUCH_TABLE | errno::NO_SUCH_COLUMN) => not_migrated(),
        Some(errno::LOCK_WAIT_TIMEOUT | errno::DEADLOCK) => busy(),
        Some(errno::READ_ONLY) => {
            unavailable("MySQL is read-only, as it is during a failover; nothing was written")
        }
        Some(errno::TABLE_FULL) => unavailable("MySQL's disk is full; nothing was written"),
        Some(errno::DUPLICATE_KEY) => Problem::new(
            StatusCode::CONFLICT,
            "another hotel has one of these values, and this tb_hotel has a unique index on it",
        ),
        Some(
            errno::OUT_OF_RANGE
            | errno::INCORRECT_STRING
            | errno::TOO_LONG
            | errno::IMPOSSIBLE_CONVERSION,
        ) => Problem::new(
            StatusCode::UNPROCESSABLE_ENTITY,
            "a value does not fit its column in this tb_hotel; emoji, for one, need utf8mb4",
        ),
        _ => Problem::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "the request failed and nothing was written; see Rowrelay's log",
        ),
    }
}

fn not_migrated() -> Problem {
    unavailable("the tables are not ready: run `rowrelay migrate`")
}

fn busy() -> Problem {
    unavailable("MySQL is too busy, or the hotel is locked by another writer; nothing was written")
}

pub(crate) fn unavailable(detail: &str) -> Problem {
    Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail)
}

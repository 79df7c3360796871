//! What the page asks for.

mod branch;
mod dead_letters;
mod overview;

use std::sync::Arc;

use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use rowrelay_diagnosis::Trace;
use rowrelay_mysql::is_unavailable;
use rowrelay_runtime::explain;
use rowrelay_web::{Problem, body_limit};
use serde::Deserialize;

use super::Console;

/// An error, which is answered as a problem document.
pub struct Failure(anyhow::Error);

/// A query string, whose faults the handler turns into a [`Failure`].
type Parameters<T> = Result<Query<T>, QueryRejection>;

#[derive(Deserialize)]
struct Row {
    table: String,
    key: String,
}

pub(super) fn routes() -> Router<Arc<Console>> {
    Router::new()
        .route("/api/overview", get(overview::get))
        .route("/api/trace", get(trace))
        .route("/api/dead-letters", get(dead_letters::list))
        .route("/api/retry", post(dead_letters::retry))
        .route("/api/drop", post(dead_letters::drop))
        .layer(body_limit(2048))
}

async fn trace(
    State(console): State<Arc<Console>>,
    row: Parameters<Row>,
) -> Result<Json<Trace>, Failure> {
    let Query(Row { table, key }) = row?;
    let table = table.parse()?;
    Ok(Json(Trace::gather(&(console.subject.setup)().await?, &table, &key).await?))
}

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Failure {
        Failure(error.into())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let status = if is_unavailable(&self.0) {
            StatusCode::SERVICE_UNAVAILABLE
        } else {
            StatusCode::UNPROCESSABLE_ENTITY
        };
        Problem::new(status, explain(&self.0)).into_response()
    }
}

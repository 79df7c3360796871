//! Lists the dead letters, and retries or drops them a batch at a time.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use axum::Json;
use axum::extract::{Query, State};
use rowrelay_engine::Retried;
use rowrelay_mysql::Database;
use rowrelay_runtime::within;
use rowrelay_state::parked::{self, LetterCount, Letters, Parked};
use rowrelay_web::JsonObject;
use serde::{Deserialize, Serialize};

use super::{Failure, Parameters};
use crate::Console;
use crate::paging::Page;

const LETTERS_A_PAGE: usize = 10;
const LISTED_SINKS: usize = 100;
const BATCH: u64 = 500;
/// This is below the time after which the page takes Rowrelay itself to be silent.
const LIST_LIMIT: Duration = Duration::from_secs(3);

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct LetterQuery {
    sink: Option<String>,
    from: usize,
}

#[derive(Serialize)]
pub struct Listing {
    #[serde(flatten)]
    page: Page<Parked>,
    /// The highest id among all the pages.
    newest_id: u64,
    sinks: Vec<LetterCount>,
}

/// One letter, or the next batch of those up to an id. So "all" takes in none that came later.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Choice {
    id: Option<u64>,
    through: Option<u64>,
    sink: Option<String>,
    #[serde(default)]
    after: u64,
}

#[derive(Serialize)]
pub struct Handled {
    #[serde(flatten)]
    outcome: Retried,
    /// The `after` of the next batch, if there may be one.
    next: Option<u64>,
}

pub async fn list(
    State(console): State<Arc<Console>>,
    wanted: Parameters<LetterQuery>,
) -> Result<Json<Listing>, Failure> {
    let Query(wanted) = wanted?;
    Ok(Json(within(LIST_LIMIT, "MySQL", listing(&console.subject.database, wanted)).await?))
}

pub async fn retry(
    State(console): State<Arc<Console>>,
    body: JsonObject,
) -> Result<Json<Handled>, Failure> {
    let (letters, next) = batch(&console.subject.database, body).await?;
    let outcome = (console.subject.setup)().await?.engine.retry(letters).await?;
    Ok(Json(Handled { outcome, next }))
}

pub async fn drop(
    State(console): State<Arc<Console>>,
    body: JsonObject,
) -> Result<Json<Handled>, Failure> {
    let (letters, next) = batch(&console.subject.database, body).await?;
    let cleared = parked::remove(&console.subject.database, &letters).await?;
    tracing::info!(count = cleared, "dropped dead letters at the console's request");
    let outcome = Retried { cleared, still_parked: letters.len() as u64 - cleared };
    Ok(Json(Handled { outcome, next }))
}

async fn listing(database: &Database, LetterQuery { sink, from }: LetterQuery) -> Result<Listing> {
    let (mut sinks, sink) = (parked::letter_counts(database).await?, sink.as_deref());
    let chosen = || sinks.iter().filter(|it| sink.is_none_or(|sink| it.sink == sink));
    let total = chosen().map(|it| it.count as usize).sum();
    let newest_id = chosen().map(|it| it.newest_id).max().unwrap_or_default();
    let (mut page, letters) =
        (Page::empty(from, LETTERS_A_PAGE, total), Letters { sink, ids: 0..=newest_id });
    page.items = letters.page(database, page.from as u64, LETTERS_A_PAGE as u64).await?;

    sinks.sort_by_key(|it| Some(it.sink.as_str()) != sink);
    sinks.truncate(LISTED_SINKS);
    sinks.sort_by(|one, other| one.sink.cmp(&other.sink));
    Ok(Listing { page, newest_id, sinks })
}

async fn batch(database: &Database, body: JsonObject) -> Result<(Vec<Parked>, Option<u64>)> {
    let Choice { id, through, sink, after } =
        serde_json::from_value(body.0.into()).context("the body does not name dead letters")?;
    let ids = match (id, through) {
        (Some(id), None) => id..=id,
        (None, Some(through)) => after.saturating_add(1)..=through,
        _ => bail!("give either `id` or `through`, which are ids of dead letters"),
    };
    let letters = Letters { sink: sink.as_deref(), ids }.page(database, 0, BATCH).await?;
    let next = letters.get(BATCH as usize - 1).map(|last| last.id);
    Ok((letters, next))
}

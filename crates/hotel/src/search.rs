//! The search routes, on the index.

mod criteria;
mod found;
mod key;
mod query;
mod sounds;
pub(crate) mod suggestion;

use std::collections::BTreeMap;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use rowrelay_runtime::{explain, within};
use rowrelay_web::{JsonObject, Problem};
use serde::Serialize;
use serde_json::Value;

use self::criteria::Criteria;
pub(crate) use self::criteria::{FACETS, LONGEST_KEY};
use self::found::Found;
use self::query::Fit;
use crate::api::{App, Shared};
use crate::failure::unavailable;
use crate::input::Input;
use crate::openapi::{Facets, Search};

const ANSWER_LIMIT: Duration = Duration::from_secs(3);

/// The index that the search routes read.
pub struct Index {
    pub client: rowrelay_search::Client,
    pub alias: String,
}

#[derive(Serialize, utoipa::ToSchema)]
pub(crate) struct Results {
    total: u64,
    hotels: Vec<Found>,
    /// Present if no hotel matches all of `key`. These are then the hotels that match most of it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    partial: bool,
}

/// Search for hotels.
///
/// A hotel must match every word. If none does, those that match most are given, as `partial`.
#[utoipa::path(
    post, path = "/hotel/list", tag = "Search", operation_id = "search", request_body = Search,
    responses(
        (status = 200, description = "One page, and the true total.", body = Results),
        (status = 400, description = "The body, `location`, `sortBy`, `page` or `size` is wrong."),
    )
)]
pub(crate) async fn list(
    State(app): Shared,
    JsonObject(body): JsonObject,
) -> Result<Json<Results>, Problem> {
    let criteria = Criteria::read(&Input(body))?;
    let window = criteria.window()?;
    let (answer, fit) =
        app.search_best(&criteria, |fit| query::hotels(&criteria, fit, window)).await?;
    let hits = answer["hits"]["hits"].as_array().map_or(&[][..], Vec::as_slice);
    let hotels = found::hotels(&app, hits, criteria.near.is_some()).await;
    let total = matches(&answer).saturating_sub((hits.len() - hotels.len()) as u64);
    let partial = criteria.key.is_some_and(|key| {
        total > 0 && (key.is_cut || matches!(fit, Fit::AtLeast(count) if count < key.terms.len()))
    });
    Ok(Json(Results { total, hotels, partial }))
}

/// List the brands, cities and stars among the matches.
#[utoipa::path(
    post, path = "/hotel/filters", tag = "Search", request_body = Search,
    responses((status = 200, description = "Up to 100 of each, commonest first.", body = Facets))
)]
pub(crate) async fn filters(
    State(app): Shared,
    JsonObject(body): JsonObject,
) -> Result<Json<BTreeMap<&'static str, Vec<String>>>, Problem> {
    let criteria = Criteria::read(&Input(body))?;
    let (answer, _) = app.search_best(&criteria, |fit| query::facets(&criteria, fit)).await?;
    let values = |facet| (facet, buckets(&answer, facet).map(String::from).collect());
    Ok(Json(FACETS.map(values).into()))
}

impl App {
    /// Searches among the hotels that fit the key best. Filters have no say in which those are, so
    /// adding a filter never brings in other hotels.
    async fn search_best(
        &self,
        criteria: &Criteria,
        request: impl Fn(Fit) -> Value,
    ) -> Result<(Value, Fit), Problem> {
        let answer = self.search(request(Fit::Whole)).await?;
        if matches(&answer) == 0
            && let Some(key) = criteria.key.as_ref().filter(|key| !key.terms.is_empty())
        {
            let best = self.search(query::best_fit(key)).await?;
            let most_terms = best["hits"]["max_score"].as_f64().unwrap_or_default() as usize;
            if most_terms > 0 && best["aggregations"]["whole"]["doc_count"] == 0 {
                let fit = Fit::AtLeast(most_terms);
                return Ok((self.search(request(fit)).await?, fit));
            }
        }
        Ok((answer, Fit::Whole))
    }

    async fn search(&self, body: Value) -> Result<Value, Problem> {
        let index = self
            .backends
            .index
            .as_ref()
            .ok_or_else(|| unavailable("the config has no [table.search] for the hotels"))?;
        // One copy of each shard answers every page, as copies may score a little differently.
        let path =
            format!("{}/_search?preference=hotels&allow_partial_search_results=false", index.alias);
        let answer = within(ANSWER_LIMIT, "the search server", async {
            index.client.post(&path, &body).await?.json()
        })
        .await;
        answer.map_err(|error| {
            tracing::warn!(error = explain(&error), "a hotel search failed");
            unavailable("search is unavailable; see `rowrelay status`")
        })
    }
}

fn matches(answer: &Value) -> u64 {
    answer["hits"]["total"]["value"].as_u64().unwrap_or_default()
}

fn buckets<'a>(answer: &'a Value, aggregation: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let buckets = answer["aggregations"][aggregation]["buckets"].as_array();
    buckets.into_iter().flatten().filter_map(|bucket| bucket["key"].as_str())
}

#[cfg(test)]
mod fuzz;

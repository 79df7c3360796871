//! The search routes, on the index.

mod criteria;
mod found;
mod query;

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use axum::Json;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use rowrelay_runtime::{explain, within};
use rowrelay_web::{JsonObject, Problem};
use serde::Serialize;
use serde_json::Value;

use self::criteria::Criteria;
pub(crate) use self::criteria::{FACETS, LONGEST_KEY};
use self::found::Found;
use crate::api::{App, Shared};
use crate::input::Input;
use crate::openapi::{Facets, Prefix, Search};

const ANSWER_LIMIT: Duration = Duration::from_secs(3);
const SUGGESTIONS: usize = 10;

/// The index that the search routes read.
pub struct Index {
    pub client: rowrelay_search::Client,
    pub alias: String,
}

#[derive(Serialize, utoipa::ToSchema)]
pub(crate) struct Results {
    total: u64,
    hotels: Vec<Found>,
}

/// Search for hotels.
///
/// By relevance, hotels that match all the words come before those that match some.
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
    let answer = app.search(query::hotels(&criteria, criteria.window()?)).await?;
    let hits = answer["hits"]["hits"].as_array().map_or(&[][..], Vec::as_slice);
    let hotels = found::hotels(&app, hits, criteria.near.is_some()).await;
    let matches = answer["hits"]["total"]["value"].as_u64().unwrap_or_default();
    let left_out = (hits.len() - hotels.len()) as u64;
    Ok(Json(Results { total: matches.saturating_sub(left_out), hotels }))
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
    let answer = app.search(query::facets(&Criteria::read(&Input(body))?)).await?;
    Ok(Json(FACETS.map(|facet| (facet, terms(&answer, facet).map(String::from).collect())).into()))
}

/// Complete a brand or a business district.
#[utoipa::path(
    get, path = "/hotel/suggestion", tag = "Search", params(Prefix),
    responses((status = 200, description = "Up to 10 completions.", body = Vec<String>))
)]
pub(crate) async fn suggestion(
    State(app): Shared,
    Query(parameters): Query<HashMap<String, String>>,
) -> Result<Json<Vec<String>>, Problem> {
    let typed = parameters.get("key").map_or("", String::as_str);
    if typed.chars().count() > LONGEST_KEY {
        return Err(Problem::in_field(
            StatusCode::BAD_REQUEST,
            "key",
            &format!("is over {LONGEST_KEY} characters"),
        ));
    }
    // An input method shows `ru'jia` while the word is being typed.
    let prefix = typed.to_lowercase().replace(|c: char| c.is_whitespace() || c == '\'', "");
    let mut suggestions = Vec::new();
    if !prefix.is_empty() {
        let answer = app.search(query::completions(&prefix, SUGGESTIONS)).await?;
        for (_, text) in terms(&answer, "suggest").filter_map(|entry| entry.split_once('\t')) {
            if suggestions.len() < SUGGESTIONS && !suggestions.iter().any(|known| known == text) {
                suggestions.push(text.to_owned());
            }
        }
    }
    Ok(Json(suggestions))
}

impl App {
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

fn terms<'a>(answer: &'a Value, aggregation: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let buckets = answer["aggregations"][aggregation]["buckets"].as_array();
    buckets.into_iter().flatten().filter_map(|bucket| bucket["key"].as_str())
}

fn unavailable(detail: &str) -> Problem {
    Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail)
}

#[cfg(test)]
mod fuzz;

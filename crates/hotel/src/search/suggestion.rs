//! Completes what is being typed, from the index's field `suggest`.

use std::collections::HashMap;

use axum::Json;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use rowrelay_web::Problem;
use serde_json::{Value, json};

use super::{LONGEST_KEY, buckets, sounds};
use crate::api::Shared;
use crate::openapi::Prefix;

const SUGGESTIONS: usize = 10;
/// In bytes. The search server refuses a pattern of over 1,000 characters.
const LONGEST_PREFIX: usize = 200;

/// Complete a brand, a city or a business district.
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
        let fault = format!("is over {LONGEST_KEY} characters");
        return Err(Problem::in_field(StatusCode::BAD_REQUEST, "key", &fault));
    }
    // An input method shows `ru'jia` while the word is being typed.
    let prefix = typed.to_lowercase().replace(|c: char| c.is_whitespace() || "'’".contains(c), "");
    let mut suggestions = Vec::new();
    if (1..=LONGEST_PREFIX).contains(&prefix.len()) {
        let answer = app.search(request(&prefix)).await?;
        for (_, text) in buckets(&answer, "suggest").filter_map(|entry| entry.split_once('\t')) {
            if suggestions.len() < SUGGESTIONS && !suggestions.iter().any(|known| known == text) {
                suggestions.push(text.to_owned());
            }
        }
    }
    Ok(Json(suggestions))
}

/// Asks for the commonest first. A text can match in up to three spellings.
fn request(prefix: &str) -> Value {
    let prefixes = Vec::from_iter(sounds::with_digit(prefix).into_iter().chain([prefix.into()]));
    let starts = prefixes.iter().map(|prefix| json!({ "prefix": { "suggest": prefix } }));
    let literals = Vec::from_iter(prefixes.iter().map(|prefix| literal(prefix))).join("|");
    let terms = json!({ "field": "suggest", "size": SUGGESTIONS * 3, "include": format!("({literals}).*") });
    json!({
        "size": 0,
        "query": { "bool": { "should": Vec::from_iter(starts) } },
        "aggs": { "suggest": { "terms": terms } },
    })
}

/// The pattern, in Lucene's syntax, that only this text matches.
pub(super) fn literal(text: &str) -> String {
    let mut pattern = String::new();
    for character in text.chars() {
        if !character.is_alphanumeric() {
            pattern.push('\\');
        }
        pattern.push(character);
    }
    pattern
}

//! What a write's query string and headers ask for, beside the write itself.

use std::collections::HashMap;

use axum::extract::{FromRequestParts, Query};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use rowrelay_web::{Place, Problem};
use serde::Serialize;

use crate::Hotel;
use crate::idempotency::Idempotency;

pub(crate) const LONGEST_IDEMPOTENCY_KEY: usize = 255;

/// Every write takes these, as an extractor.
#[derive(Clone)]
pub(crate) struct WriteOptions {
    pub(crate) wait: bool,
    headers: HeaderMap,
    place: Option<Place>,
}

impl<S: Send + Sync> FromRequestParts<S> for WriteOptions {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let query = Query::<HashMap<String, String>>::try_from_uri(&parts.uri).unwrap_or_default();
        let wait = match query.get("wait").map(|wait| wait.trim().to_ascii_lowercase()).as_deref() {
            None | Some("false" | "0") => false,
            Some("true" | "1" | "") => true,
            Some(_) => {
                return Err(Problem::in_field(
                    StatusCode::BAD_REQUEST,
                    "wait",
                    "must be true or false",
                ));
            }
        };
        Ok(WriteOptions {
            wait,
            headers: parts.headers.clone(),
            place: parts.extensions.get().cloned(),
        })
    }
}

impl WriteOptions {
    /// Frees the request's place in flight while it waits. Returns false if too many wait already.
    pub(crate) fn step_aside(&self) -> bool {
        self.place.as_ref().is_none_or(Place::step_aside)
    }

    pub(crate) fn traceparent(&self) -> Option<&str> {
        self.headers.get("traceparent")?.to_str().ok()
    }

    pub(crate) fn idempotency(
        &self,
        body: &impl Serialize,
    ) -> Result<Option<Idempotency>, Problem> {
        let Some(key) = self.headers.get("idempotency-key") else { return Ok(None) };
        if !(1..=LONGEST_IDEMPOTENCY_KEY).contains(&key.len()) {
            return Err(Problem::in_field(
                StatusCode::BAD_REQUEST,
                "Idempotency-Key",
                &format!("must be 1 to {LONGEST_IDEMPOTENCY_KEY} bytes"),
            ));
        }
        Ok(Some(Idempotency::new(key.as_bytes(), body)))
    }

    /// Call under the row's lock.
    pub(crate) fn check_if_match(&self, stored: &Hotel) -> Result<(), Problem> {
        if !self.headers.contains_key(header::IF_MATCH) {
            return Ok(());
        }
        let etag = stored.etag();
        let mut tags = self
            .headers
            .get_all(header::IF_MATCH)
            .iter()
            .filter_map(|list| list.to_str().ok())
            .flat_map(|list| list.split(','));
        // A shell eats the quotes, and a compressing proxy adds `W/`. It is the same hash.
        let bare = |tag: &'_ str| tag.trim().trim_start_matches("W/").trim_matches('"').to_owned();
        if tags.any(|tag| tag.trim() == "*" || bare(tag) == bare(&etag)) {
            return Ok(());
        }
        Err(Problem::in_field(
            StatusCode::PRECONDITION_FAILED,
            "If-Match",
            "is out of date: the hotel has changed. Read it again",
        ))
    }
}

#[cfg(test)]
mod fuzz;

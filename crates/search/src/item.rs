//! What the server's answer to one item of a bulk request means.

use anyhow::{Context, Result};
use rowrelay_change::Version;
use rowrelay_runtime::refuse;
use serde::Deserialize;

use crate::reply::Cause;

pub const TOO_MANY_REQUESTS: u16 = 429;
/// Errors that have the status of a bad document, but that every document would meet.
const INDEX_FAULTS: [&str; 4] = [
    "index_closed_exception",
    "routing_missing_exception",
    "invalid_index_name_exception",
    "validation_exception",
];
/// The same, where only the start of the reason tells. Further on it may quote a row.
const INDEX_FAULT_REASONS: [&str; 6] = [
    "no write index is defined",
    "pipeline with id",
    "Pipeline processor configured for non-existent pipeline",
    "final pipeline",
    "only write ops with an op_type of create",
    "Operation [",
];

/// What became of one item.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Written {
    Created,
    /// Replaced or deleted, or already absent.
    Done,
    /// The index holds this version or a higher one, which it names if it can.
    Conflict(Option<Version>),
    Refused(String),
}

/// The server's answer to one item of a bulk request.
#[derive(Deserialize)]
pub struct Item {
    #[serde(rename = "index", alias = "delete", alias = "update")]
    answer: Answer,
}

#[derive(Deserialize)]
struct Answer {
    status: u16,
    result: Option<Effect>,
    error: Option<Box<Cause>>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Effect {
    /// The item never reached the index.
    Noop,
    #[serde(other)]
    Written,
}

/// Why the server had no room for a request, or for an item.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NoRoom {
    /// It is busy.
    Now,
    /// It would not take this many bytes at once even if it were idle.
    Ever,
}

impl Item {
    /// A fault of the index or the server is an error, so that it parks no row.
    pub fn meaning(self, alias: &str) -> Result<Result<Written, NoRoom>> {
        let Answer { status, result, error } = self.answer;
        let Some(error) = error else {
            if result == Some(Effect::Noop) {
                refuse!(
                    "an ingest pipeline dropped a document on its way to `{alias}`. Take the \
                     pipeline off that index"
                );
            }
            return Ok(Ok(if status == 201 { Written::Created } else { Written::Done }));
        };
        let (kind, reason) = (error.r#type.as_str(), error.reason());
        error.refuse_if_lasting(status).with_context(|| format!("cannot write to `{alias}`"))?;
        match status {
            409 => {
                Ok(Ok(Written::Conflict(number_after(reason, "current version [").map(Version))))
            }
            TOO_MANY_REQUESTS => Ok(Err(NoRoom::of(&error))),
            400 if INDEX_FAULT_REASONS.iter().any(|start| reason.starts_with(start)) => {
                refuse!("`{alias}` takes no writes: {reason}")
            }
            400 if !INDEX_FAULTS.contains(&kind) => Ok(Ok(Written::Refused(error.to_text()))),
            _ => Err(error.into_error(status).context(format!("cannot write to `{alias}`"))),
        }
    }
}

impl NoRoom {
    /// Only the figures in the reason tell a request that is too large from a server that is busy.
    pub fn of(rejection: &Cause) -> NoRoom {
        let reason = rejection.reason();
        let over_the_limit = || {
            let (_, limit) = reason.rsplit_once(", max_")?;
            Some(number_after(reason, "_operation_bytes=")? > number_after(limit, "_bytes=")?)
        };
        let is_about_bytes = ["coordinating", "primary"]
            .iter()
            .any(|stage| reason.starts_with(&format!("rejected execution of {stage} operation")));
        if (is_about_bytes && over_the_limit() == Some(true))
            || reason.starts_with("Request contains an operation of size")
        {
            NoRoom::Ever
        } else {
            NoRoom::Now
        }
    }
}

/// It takes the last `label`, since a document's id comes first and may hold any text.
fn number_after(text: &str, label: &str) -> Option<u64> {
    text.rsplit_once(label)?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

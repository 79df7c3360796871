//! The section that follows a query.

use rowrelay_change::{Capture, TableName};
use rowrelay_view::Query;
use serde::Deserialize;

use super::several::one_or_list;

/// `[[view]]`: a SELECT, and the stores that are kept equal to its result.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ViewSection {
    pub name: TableName,
    /// The output columns that tell its rows apart.
    #[serde(deserialize_with = "super::key::columns")]
    pub key: Vec<String>,
    pub query: Query,
    /// It holds for the tables that it reads and that have no section of their own.
    #[serde(default)]
    pub capture: Capture,
    #[serde(default, deserialize_with = "one_or_list")]
    pub search: Vec<rowrelay_search::Settings>,
    #[serde(default, deserialize_with = "one_or_list")]
    pub cache: Vec<rowrelay_cache::Settings>,
}

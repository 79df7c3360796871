//! The section that follows tables.

use rowrelay_change::{Capture, TableName};
use rowrelay_expression::Expression;
use rowrelay_mysql::{Columns, Rule, TableKey};
use rowrelay_replication::Filter;
use serde::Deserialize;

use super::several::one_or_list;

/// `[[table]]`: one table by `name`, many by `match`, or with both the shards of one.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Section {
    pub name: Option<TableName>,
    pub r#match: Option<Filter>,
    pub deny: Option<Filter>,
    #[serde(default)]
    pub capture: Capture,
    /// A unique key to use in place of the primary key. It is empty if none is given.
    #[serde(default, deserialize_with = "super::key::columns")]
    pub key: Vec<String>,
    #[serde(default)]
    pub exclude: Vec<String>,
    pub columns: Option<Vec<String>>,
    #[serde(default, deserialize_with = "Expression::deserialize_core")]
    pub core: Option<Expression>,
    /// How soon a core change must be in the stores.
    #[serde(default = "half_a_minute")]
    pub core_within_seconds: u32,
    #[serde(default, deserialize_with = "one_or_list")]
    pub search: Vec<rowrelay_search::Settings>,
    #[serde(default, deserialize_with = "one_or_list")]
    pub cache: Vec<rowrelay_cache::Settings>,
}

impl Section {
    /// The columns that may leave MySQL. A table that a pattern finds need not have all those listed.
    pub fn limit(&self) -> Columns {
        let rule = self.columns.clone().map_or(Rule::Exclude(self.exclude.clone()), Rule::Only);
        let required = if self.r#match.is_none() { rule.names().to_vec() } else { Vec::new() };
        Columns { rule, required }
    }

    pub fn table_key(&self) -> TableKey {
        if self.key.is_empty() { TableKey::Primary } else { TableKey::Unique(self.key.clone()) }
    }

    pub fn has_stores(&self) -> bool {
        !self.search.is_empty() || !self.cache.is_empty()
    }
}

fn half_a_minute() -> u32 {
    30
}

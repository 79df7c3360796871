use rowrelay_change::{Capture, SinkName, TableName};
use rowrelay_expression::Expression;
use rowrelay_mysql::{Columns, Rule};

use crate::config::Section;

/// What the config says of one table that is followed.
#[derive(Clone)]
pub struct TableConfig {
    pub name: TableName,
    /// The index of the section whose `match` found it.
    pub(super) pattern: Option<usize>,
    /// Its excluded columns that MySQL does not have on record yet.
    pub(super) unrecorded: Vec<String>,
    pub capture: Capture,
    pub columns: Columns,
    pub core: Option<Expression>,
    pub core_within_seconds: u32,
    pub search: Option<rowrelay_search::Settings>,
    pub cache: Option<rowrelay_cache::Settings>,
    /// The indices of the config's subscriptions that get its changes.
    pub subscriptions: Vec<usize>,
}

impl TableConfig {
    pub(super) fn new(
        name: TableName,
        section: &Section,
        index: usize,
        schema: &str,
    ) -> TableConfig {
        let rule =
            section.columns.clone().map_or(Rule::Exclude(section.exclude.clone()), Rule::Only);
        TableConfig {
            pattern: section.r#match.is_some().then_some(index),
            unrecorded: Vec::new(),
            capture: section.capture,
            core: section.core.clone(),
            core_within_seconds: section.core_within_seconds,
            columns: Columns {
                required: if section.name.is_some() { rule.names().to_vec() } else { Vec::new() },
                rule,
            },
            search: section.search.as_ref().map(|search| search.for_table(&name, schema)),
            cache: section.cache.as_ref().map(|cache| cache.for_table(&name, schema)),
            subscriptions: Vec::new(),
            name,
        }
    }

    /// The sinks that mirror it.
    pub fn stores(&self) -> impl Iterator<Item = SinkName> {
        let search = self.search.iter().map(rowrelay_search::Settings::sink_name);
        search.chain(self.cache.iter().map(rowrelay_cache::Settings::sink_name))
    }
}

//! What the config says of one captured table.

use rowrelay_change::{Capture, SinkName, TableName};
use rowrelay_engine::Dependent;
use rowrelay_expression::Expression;
use rowrelay_mysql::{Columns, Rule, TableKey};
use rowrelay_view::Need;

use crate::config::Section;

/// One table whose changes are captured, and where they go.
#[derive(Clone)]
pub struct TableConfig {
    pub name: TableName,
    /// Without one, only views read it.
    pub has_section: bool,
    /// The index of the section whose `match` found it.
    pub(super) pattern: Option<usize>,
    /// Its excluded columns that MySQL does not have on record yet.
    pub(super) unrecorded: Vec<String>,
    pub capture: Capture,
    pub key: TableKey,
    pub columns: Columns,
    pub core: Option<Expression>,
    pub core_within_seconds: u32,
    /// The stores that mirror this table alone.
    pub stores: Vec<SinkName>,
    /// The stores of the views that read it, and of the table whose shard it is.
    pub dependents: Vec<Dependent>,
    /// What each of those views needs of it.
    pub needs: Vec<Need>,
    /// The indices of the config's subscriptions that get its changes.
    pub subscriptions: Vec<usize>,
}

impl TableConfig {
    pub(super) fn new(name: TableName, section: &Section, index: usize) -> TableConfig {
        TableConfig {
            has_section: true,
            pattern: section.r#match.is_some().then_some(index),
            capture: section.capture,
            core: section.core.clone(),
            core_within_seconds: section.core_within_seconds,
            ..TableConfig::plain(name, section.table_key(), section.limit())
        }
    }

    /// It lets out its key, to which each view adds the columns that it reads.
    pub(super) fn for_views(need: &Need, limit: Option<&Columns>) -> TableConfig {
        let mut names = need.key.clone();
        names.retain(|name| !limit.is_some_and(|limit| limit.excludes(name)));
        let key = match need.has_primary_key && names == need.key {
            true => TableKey::Primary,
            false => TableKey::Loose(names.clone()),
        };
        let columns = Columns { rule: Rule::Only(names), required: Vec::new() };
        TableConfig::plain(need.table.clone(), key, columns)
    }

    fn plain(name: TableName, key: TableKey, columns: Columns) -> TableConfig {
        TableConfig {
            name,
            has_section: false,
            pattern: None,
            unrecorded: Vec::new(),
            capture: Capture::Outbox,
            key,
            columns,
            core: None,
            core_within_seconds: 0,
            stores: Vec::new(),
            dependents: Vec::new(),
            needs: Vec::new(),
            subscriptions: Vec::new(),
        }
    }
}

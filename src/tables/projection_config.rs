//! A table, a sharded table or a view, as commands name it.

use std::fmt;
use std::sync::Arc;

use rowrelay_change::{Capture, SinkName, TableName};
use rowrelay_view::{Definition, Need};

/// What the config says of one projection: a name, its rows, and the stores that mirror them.
///
/// Commands take its name, and need not know what its rows are made of.
#[derive(Clone)]
pub struct ProjectionConfig {
    pub name: TableName,
    pub rows: Rows,
    pub search: Vec<rowrelay_search::Settings>,
    pub cache: Vec<rowrelay_cache::Settings>,
}

/// What a projection's rows are made of.
#[derive(Clone)]
pub enum Rows {
    /// The followed table of the same name.
    Table,
    /// The tables that the `match` of the section at this index has found.
    Shards { section: usize },
    /// A query. It has no `needs` until the tables are discovered.
    View { definition: Arc<Definition>, capture: Capture, needs: Vec<Need> },
}

impl ProjectionConfig {
    /// It puts `name` in place of `{schema}` and `{table}` in each index and prefix.
    pub(super) fn new(
        name: TableName,
        rows: Rows,
        search: &[rowrelay_search::Settings],
        cache: &[rowrelay_cache::Settings],
        default_schema: &str,
    ) -> ProjectionConfig {
        let mut search =
            Vec::from_iter(search.iter().map(|search| search.for_table(&name, default_schema)));
        if let Rows::View { definition, .. } = &rows {
            search
                .iter_mut()
                .for_each(|search| search.query = Some(definition.query.fingerprint()));
        }
        ProjectionConfig {
            search,
            cache: cache.iter().map(|cache| cache.for_table(&name, default_schema)).collect(),
            name,
            rows,
        }
    }

    /// The sinks that mirror it, its indices first.
    pub fn stores(&self) -> impl Iterator<Item = SinkName> {
        let search = self.search.iter().map(rowrelay_search::Settings::sink_name);
        search.chain(self.cache.iter().map(rowrelay_cache::Settings::sink_name))
    }

    /// The word that its section has in the config.
    pub fn section(&self) -> &'static str {
        if matches!(self.rows, Rows::View { .. }) { "view" } else { "table" }
    }
}

/// As messages name it, such as "view `products`".
impl fmt::Display for ProjectionConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} `{}`", self.section(), self.name)
    }
}

//! What MySQL says of the tables and views that a query names.

mod load;

use std::collections::BTreeMap;
use std::sync::Arc;

use rowrelay_change::TableName;
pub use rowrelay_mysql::Action;
use rowrelay_mysql::same_column;
use rowrelay_schema::Schema;
use sqlparser::ast::ObjectName;

use crate::text::Text;

/// All that an analysis depends on, apart from the view's definition.
#[derive(Default, PartialEq)]
pub struct Catalog {
    /// Each is under its name as the query has it.
    pub entries: BTreeMap<TableName, Entry>,
    /// The tables from which a foreign key can cascade into those, or `None` for one that is hidden.
    pub ancestors: BTreeMap<TableName, Option<Arc<Base>>>,
    /// The schema of a bare name.
    pub default_schema: String,
    /// The server's own, under which people try their queries.
    pub sql_mode: String,
    /// Whether transactions become visible in the order of the binlog.
    pub orders_commits: bool,
    pub is_mariadb: bool,
}

/// What a name stands for.
#[derive(PartialEq)]
pub enum Entry {
    Table(Arc<Base>),
    /// A MySQL view, as `SHOW CREATE VIEW` gives it.
    View(Text),
    /// The name is the one by which its changes would come.
    Missing(TableName),
    /// It cannot be followed, for this reason.
    Refused(String),
}

/// A table. Its schema has no key if it has no primary key.
#[derive(PartialEq)]
pub struct Base {
    pub schema: Schema,
    /// The columns that `*` and `NATURAL` leave out.
    pub invisible: Vec<String>,
    pub indexes: Vec<Index>,
    /// Those of its foreign keys that change its rows by themselves.
    pub references: Vec<Reference>,
}

/// An index that finds rows by their columns' values.
#[derive(Default, PartialEq)]
pub struct Index {
    /// An expression has an empty name.
    pub columns: Vec<String>,
    pub is_unique: bool,
}

/// A foreign key.
#[derive(PartialEq)]
pub struct Reference {
    pub parent: TableName,
    /// Each of the child's columns, with the parent's.
    pub columns: Vec<(String, String)>,
    pub on_delete: Action,
    pub on_update: Action,
}

impl Catalog {
    /// The tables that the query names, with `None` for those that are not there.
    pub fn named(&self) -> impl Iterator<Item = (&TableName, Option<&Base>)> {
        let tables = self.entries.values().filter_map(|entry| match entry {
            Entry::Table(base) => Some((&base.schema.table, Some(base.as_ref()))),
            Entry::Missing(name) => Some((name, None)),
            Entry::View(_) | Entry::Refused(_) => None,
        });
        BTreeMap::from_iter(tables).into_iter()
    }

    /// Those that are there, and their ancestors.
    pub fn bases(&self) -> impl Iterator<Item = &Arc<Base>> {
        let named = self
            .entries
            .values()
            .filter_map(|entry| if let Entry::Table(base) = entry { Some(base) } else { None });
        named.chain(self.ancestors.values().flatten())
    }
}

impl Base {
    pub fn position(&self, column: &str) -> Option<usize> {
        self.schema.columns.iter().position(|candidate| same_column(&candidate.name, column))
    }

    /// Whether these columns tell its rows apart.
    pub fn is_identified_by(&self, is_given: impl Fn(usize) -> bool) -> bool {
        let is_usable = |name: &String| {
            self.position(name).is_some_and(|at| is_given(at) && !self.schema.columns[at].nullable)
        };
        self.indexes.iter().any(|index| index.is_unique && index.columns.iter().all(is_usable))
    }

    /// Whether an index starts with one of these columns.
    pub fn is_indexed_by(&self, is_given: impl Fn(usize) -> bool) -> bool {
        self.indexes.iter().filter_map(|index| self.position(index.columns.first()?)).any(is_given)
    }
}

/// Returns `None` for `DUAL`, and for a name of more than two parts.
pub fn table_name(name: &ObjectName) -> Option<TableName> {
    let parts: Vec<_> = name.0.iter().map(|part| part.as_ident()).collect::<Option<_>>()?;
    match parts[..] {
        [table] if table.quote_style.is_none() && table.value.eq_ignore_ascii_case("dual") => None,
        [table] => Some(TableName { schema: None, table: table.value.clone() }),
        [schema, table] => {
            Some(TableName { schema: Some(schema.value.clone()), table: table.value.clone() })
        }
        _ => None,
    }
}

/// The tokens of the query in a `CREATE VIEW`.
pub fn body_of_view(text: &Text) -> std::ops::Range<usize> {
    let start = text.find_clause(0, &["AS"]) + 1;
    start..text.find(start, |index| text.is(index, &["WITH"]) && text.is(index + 2, &["CHECK"]))
}

//! Keeps excluded columns out, whatever they and their tables are renamed to or from.

mod check;

use std::collections::{BTreeMap, BTreeSet};

use rowrelay_change::TableName;
use rowrelay_replication::{Query, is_shadow};
use serde::{Deserialize, Serialize};

use crate::Destination;

/// What a destination has learnt of its excluded columns. All names of tables and columns are in lower case.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Exclusions {
    /// For each table, the names that they have had.
    names: BTreeMap<String, BTreeSet<String>>,
    /// The entries of `exclude` that were found in a table since the last seek.
    checked: BTreeSet<String>,
    /// How many of them each table had then.
    counts: BTreeMap<String, usize>,
}

/// What one statement does to the names of one table.
struct Renaming {
    table: TableName,
    former: Option<TableName>,
    /// The old and the new name of each column.
    columns: Vec<(String, String)>,
}

impl Exclusions {
    /// A seek calls this. A second seek before a check has passed says that the missing columns were dropped.
    pub fn ask_for_check(&mut self) {
        if std::mem::take(&mut self.checked).is_empty() {
            self.counts.clear();
        }
    }
}

impl Renaming {
    fn all_of(query: &Query) -> Vec<Renaming> {
        let columns = query.renamed_columns().into_iter();
        let columns =
            Vec::from_iter(columns.map(|(old, new)| (old.to_lowercase(), new.to_lowercase())));
        let changes =
            query.ddl().into_iter().filter(|ddl| ddl.former.is_some() || !columns.is_empty());
        changes
            .map(|ddl| Renaming { table: ddl.table, former: ddl.former, columns: columns.clone() })
            .collect()
    }

    fn reversed(self) -> Renaming {
        let columns = self.columns.into_iter().map(|(old, new)| (new, old)).collect();
        match self.former {
            Some(former) => Renaming { table: former, former: Some(self.table), columns },
            None => Renaming { columns, ..self },
        }
    }
}

impl Destination {
    /// The names, in lower case, of the columns that must not be sent of a table.
    pub(crate) fn excluded(&self, table: &TableName, known: &Exclusions) -> BTreeSet<String> {
        let listed = self.exclude.iter().flat_map(|entry| names_in(entry, table));
        listed.chain(known.names.get(&spelling(table)).into_iter().flatten().cloned()).collect()
    }

    /// Returns what is known after a statement, if it renames an excluded column or its table.
    pub(crate) fn follow_renames(&self, query: &Query, known: &Exclusions) -> Option<Exclusions> {
        self.exclude.first()?;
        let renamings = Some(Renaming::all_of(query)).filter(|all| !all.is_empty())?;
        let mut after = known.clone();
        renamings.into_iter().for_each(|renaming| self.follow(renaming, &mut after));
        (after.names != known.names).then_some(after)
    }

    fn follow(&self, Renaming { table, former, columns }: Renaming, known: &mut Exclusions) {
        let own = self.excluded(&table, known);
        let mut names =
            &former.map(|former| self.excluded(&former, known)).unwrap_or_default() - &own;
        // One statement's renames happen at once, so none of them leads to another.
        let before = &own | &names;
        for (old, new) in columns {
            // A working copy does not say which table it will replace.
            if before.contains(&old)
                || is_shadow(&table.table) && self.excludes_anywhere(&old, known)
            {
                names.extend([old, new]);
            }
        }
        if !names.is_empty() {
            known.names.entry(spelling(&table)).or_default().extend(names);
        }
    }

    fn excludes_anywhere(&self, column: &str, known: &Exclusions) -> bool {
        let is_listed =
            |entry: &String| entry.trim().to_lowercase().rsplit('.').next() == Some(column);
        self.exclude.iter().any(is_listed)
            || known.names.values().any(|names| names.contains(column))
    }
}

/// The columns of a table that an entry can mean. A column's own name may hold a dot.
fn names_in(entry: &str, table: &TableName) -> BTreeSet<String> {
    let entry = entry.trim().to_lowercase();
    let prefixes = [
        String::new(),
        format!("{}.", spelling(table)),
        format!("{}.", table.table.to_lowercase()),
    ];
    prefixes.iter().filter_map(|prefix| entry.strip_prefix(prefix)).map(String::from).collect()
}

fn spelling(table: &TableName) -> String {
    format!("{}.{}", table.schema_or(""), table.table).to_lowercase()
}

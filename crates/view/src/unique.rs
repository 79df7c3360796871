//! Which of a view's columns, besides its key, tell its rows apart.
//!
//! A unique index picks one row of its table. If that row holds the view's key, two rows of the
//! result that agree in the index have the same key, and so are one.

use rowrelay_mysql::same_column;
use rowrelay_schema::Schema;

use crate::analysis::Analysis;
use crate::catalog::Index;
use crate::graph::{Place, UseId};
use crate::paths::Step;

/// A query may select each column of an index under several names, and their combinations multiply.
const MOST_SPELLINGS: usize = 64;

impl Analysis {
    /// The sets of `schema`'s columns that are provably unique and never NULL.
    pub fn unique_keys(&self, schema: &Schema) -> Vec<Vec<String>> {
        let mut keys = Vec::new();
        for (user, used) in self.graph.uses.iter().enumerate() {
            if matches!(self.paths.step(user), Step::Key(_)) {
                let indexes = used.base.indexes.iter().filter(|index| index.is_unique);
                keys.extend(indexes.flat_map(|index| self.spellings(schema, user, index)));
            }
        }
        keys.retain(|key| !key.iter().eq(schema.key.iter().map(|part| &part.name)));
        keys.sort();
        keys.dedup();
        keys
    }

    /// Each way to name all the columns of an index by those of the result.
    fn spellings(&self, schema: &Schema, user: UseId, index: &Index) -> Vec<Vec<String>> {
        let mut spellings = vec![Vec::new()];
        for name in &index.columns {
            let Some(column) = self.graph.uses[user].base.position(name) else { return Vec::new() };
            let copies = self.copies(schema, Place { user, column });
            let longer = spellings.iter().flat_map(|start| {
                copies.iter().map(move |copy| [start, std::slice::from_ref(copy)].concat())
            });
            spellings = longer.take(MOST_SPELLINGS).collect();
        }
        spellings
    }

    /// The columns of the result that always hold this one's value, which is never NULL. A value
    /// that has crossed a barrier may be that of another row than the key's.
    fn copies(&self, schema: &Schema, place: Place) -> Vec<String> {
        let copies = self.outputs.iter().filter(|output| {
            output.place == Some(place) && !output.is_nullable && output.crossed.is_empty()
        });
        let columns = copies.filter_map(|output| {
            schema.columns.iter().find(|column| same_column(&column.name, &output.name))
        });
        columns.map(|column| column.name.clone()).collect()
    }
}

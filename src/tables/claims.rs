use std::collections::{BTreeMap, HashSet};

use anyhow::{Result, bail, ensure};
use rowrelay_change::SinkName;

use super::table_config::TableConfig;

/// The indices and prefixes that tables have taken, so that no two write to the same place.
pub struct Claims {
    sinks: HashSet<SinkName>,
    /// Each prefix, by how its keys begin. No such beginning continues another.
    prefixes: BTreeMap<String, String>,
}

impl Claims {
    /// The keys under the config's `name` are Rowrelay's bookkeeping.
    pub fn beside(name: &str) -> Claims {
        Claims { sinks: HashSet::new(), prefixes: [(format!("{name}:"), name.to_owned())].into() }
    }

    /// Takes all that the table writes to, or fails and takes nothing.
    pub fn take(&mut self, table: &TableConfig) -> Result<()> {
        for sink in table.stores() {
            ensure!(
                !self.sinks.contains(&sink),
                "two tables write to `{sink}`; each needs its own"
            );
        }
        if let Some(cache) = &table.cache {
            let start = format!("{}:", cache.prefix);
            // One that it continues, or that continues it, is its neighbour in sorted order.
            let before = self.prefixes.range(..start.clone()).next_back();
            let after = self.prefixes.range(start.clone()..).next();
            if let Some((_, other)) =
                before.into_iter().chain(after).find(|(_, other)| cache.overlaps(other))
            {
                bail!(
                    "keys under the prefix `{}` could be mistaken for those under `{other}`; choose another",
                    cache.prefix
                );
            }
            self.prefixes.insert(start, cache.prefix.clone());
        }
        self.sinks.extend(table.stores());
        Ok(())
    }
}

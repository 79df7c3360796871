//! Keeps two projections from writing to one place.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use anyhow::{Result, bail, ensure};
use rowrelay_change::{SinkName, TableName};
use rowrelay_mysql::Naming;

use super::entry_names::EntryNames;
use super::projection_config::ProjectionConfig;

/// The names, indices, prefixes and Redis keys that projections have taken, so that no two share one.
pub struct Claims {
    naming: Naming,
    /// Each is a [`Naming::identity`].
    names: HashSet<TableName>,
    /// The config's `name`.
    own: String,
    /// Each sink, with the projection that writes to it, as messages name that.
    sinks: HashMap<SinkName, String>,
    /// The first index to use each name. Only those that share a name can clash, and
    /// comparing every pair would take seconds among a thousand tables.
    indices: HashMap<String, Rc<rowrelay_search::Settings>>,
    /// Each prefix, by how its keys begin. No such beginning continues another.
    prefixes: BTreeMap<String, String>,
    entries: EntryNames,
}

impl Claims {
    /// The keys under the config's `name` are Rowrelay's bookkeeping.
    pub fn beside(name: &str, naming: Naming) -> Claims {
        let prefixes = [(format!("{name}:"), name.to_owned())].into();
        Claims {
            naming,
            names: HashSet::new(),
            own: name.to_owned(),
            sinks: HashMap::new(),
            indices: HashMap::new(),
            prefixes,
            entries: EntryNames::beside(name),
        }
    }

    pub fn has_name(&self, name: &TableName) -> bool {
        self.names.contains(&self.naming.identity(name))
    }

    /// Takes all that the projection writes to, or fails and takes nothing.
    pub fn take(&mut self, projection: &ProjectionConfig) -> Result<()> {
        ensure!(
            !self.has_name(&projection.name),
            "{projection} has the name of another [[table]] or [[view]]; commands and reports could not \
             tell them apart, so rename the view or the sharded table"
        );
        let sinks = Vec::from_iter(projection.stores());
        for (place, sink) in sinks.iter().enumerate() {
            ensure!(
                !sinks[..place].contains(sink),
                "{projection} writes to `{sink}` twice; give each its own `index` or `prefix`"
            );
            if let Some(first) = self.sinks.get(sink) {
                bail!(
                    "{first} already writes to `{sink}`; each table or view needs its own `index` or `prefix`"
                );
            }
        }
        for (place, index) in projection.search.iter().enumerate() {
            let related = used_names(index).filter_map(|name| self.indices.get(&name));
            let mut others = related.map(Rc::as_ref).chain(&projection.search[..place]);
            if let Some(clash) = others.find_map(|other| index.clash(other)) {
                bail!("{clash}");
            }
        }
        let start = |cache: &rowrelay_cache::Settings| format!("{}:", cache.prefix);
        for (place, cache) in projection.cache.iter().enumerate() {
            ensure!(
                cache.prefix != self.own,
                "the prefix `{}` is the config's `name`, under which Rowrelay keeps its bookkeeping; choose another",
                self.own
            );
            // One that it continues, or that continues it, is its neighbour in sorted order.
            let before = self.prefixes.range(..start(cache)).next_back();
            let after = self.prefixes.range(start(cache)..).next();
            let neighbours = before.into_iter().chain(after).map(|(_, prefix)| prefix);
            let own = projection.cache[..place].iter().map(|earlier| &earlier.prefix);
            if let Some(other) = neighbours.chain(own).find(|other| cache.overlaps(other)) {
                bail!(
                    "keys under the prefix `{}` could be mistaken for those under `{other}`; choose another",
                    cache.prefix
                );
            }
        }
        self.entries.take(projection)?;
        let prefixes = projection.cache.iter().map(|cache| (start(cache), cache.prefix.clone()));
        self.prefixes.extend(prefixes);
        for index in projection.search.iter().cloned().map(Rc::new) {
            used_names(&index)
                .for_each(|name| _ = self.indices.entry(name).or_insert(index.clone()));
        }
        self.sinks.extend(sinks.into_iter().map(|sink| (sink, projection.to_string())));
        self.names.insert(self.naming.identity(&projection.name));
        Ok(())
    }
}

fn used_names(settings: &rowrelay_search::Settings) -> impl Iterator<Item = String> {
    let own = [settings.index.clone(), format!("{}-ledger", settings.index)];
    own.into_iter().chain(settings.aliases.iter().cloned())
}

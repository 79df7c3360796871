//! Keeps the names of one cache's entries apart from those of every other, and from the bookkeeping.

use std::collections::BTreeMap;
use std::ops::Bound::{Included, Unbounded};

use anyhow::{Result, bail, ensure};
use rowrelay_cache::Settings;

use super::projection_config::ProjectionConfig;

/// The caches that have been given their names.
pub struct EntryNames {
    /// How the names of Rowrelay's bookkeeping start.
    bookkeeping: String,
    /// They are kept by how their entries' names start. Two can clash only if one start continues the other, and
    /// comparing every pair would be slow among a thousand tables.
    caches: BTreeMap<String, Vec<Settings>>,
}

impl EntryNames {
    pub fn beside(name: &str) -> EntryNames {
        EntryNames { bookkeeping: format!("{name}:"), caches: BTreeMap::new() }
    }

    /// Takes the names of all the projection's caches, or fails and takes none.
    pub fn take(&mut self, projection: &ProjectionConfig) -> Result<()> {
        for (place, cache) in projection.cache.iter().enumerate() {
            let (start, bookkeeping) = (cache.key_start(), &self.bookkeeping);
            ensure!(
                !start.starts_with(bookkeeping) && !bookkeeping.starts_with(&*start),
                "{projection}: a `key` that starts with `{start}` could give a name under `{bookkeeping}`, where \
                 Rowrelay keeps its bookkeeping. Start it with other text, or choose another `name` for the config"
            );
            let mut others = self.related(&start).chain(&projection.cache[..place]);
            if let Some(clash) = others.find_map(|other| cache.clash(other)) {
                bail!("{projection}: {clash}");
            }
        }
        for cache in &projection.cache {
            self.caches.entry(cache.key_start().into_owned()).or_default().push(cache.clone());
        }
        Ok(())
    }

    /// The caches whose start this one continues, and those whose start continues it.
    fn related<'a>(&'a self, start: &'a str) -> impl Iterator<Item = &'a Settings> {
        let shorter = start.char_indices().filter_map(|(end, _)| self.caches.get(&start[..end]));
        let later = self.caches.range::<str, _>((Included(start), Unbounded));
        let longer = later.take_while(move |(other, _)| other.starts_with(start));
        shorter.chain(longer.map(|(_, caches)| caches)).flatten()
    }
}

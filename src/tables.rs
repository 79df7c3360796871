//! From the config's `[[table]]` and `[[view]]` sections to the tables that are followed, and the
//! projections that are made of them.

mod candidates;
mod claims;
mod entry_names;
mod listed_columns;
mod projection_config;
mod sections;
mod skipped;
mod table_config;
mod views;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::Result;
use rowrelay_change::TableName;
use rowrelay_mysql::{Database, Naming};

use self::candidates::Candidates;
pub use self::candidates::existing_tables;
pub use self::projection_config::{ProjectionConfig, Rows};
pub use self::table_config::TableConfig;
use crate::config::Config;
pub use rowrelay_replication::is_shadow;

/// The tables that the config names, matches or reads in a view, at one moment.
pub struct Tables {
    config: Arc<Config>,
    pub naming: Naming,
    /// Those that have a section, by name or by pattern.
    pub followed: Vec<TableConfig>,
    /// Those that only views read, by [`Naming::identity`].
    view_only: BTreeMap<TableName, TableConfig>,
    pub projections: Vec<ProjectionConfig>,
    /// Tables that a pattern matches but that cannot be followed, with the reason. Of those whose
    /// stores' names are taken, the first stands for all that its pattern matches.
    pub skipped: Vec<(TableName, String)>,
    /// Every table that is skipped because its stores' names are taken.
    clashing: Vec<TableName>,
    /// Tables that a pattern matched and that are gone. They are followed until their sinks have ended.
    pub dropped: BTreeSet<TableName>,
    /// The place in `followed` of each table, by [`Naming::identity`]. A skipped table has none.
    places: HashMap<TableName, Option<usize>>,
}

impl Tables {
    /// Those given by name. Finding the others takes MySQL.
    pub fn named(config: Arc<Config>, naming: Naming) -> Result<Tables> {
        Tables::among(config, naming, Vec::new())
    }

    /// The named tables, those that the patterns match now, and those that the views read.
    /// Rowrelay's own tables are consulted only if the database `is_migrated`.
    pub async fn discover(&self, database: &Database, is_migrated: bool) -> Result<Tables> {
        let Candidates { tables, mut dropped } = match self.has_patterns() {
            true => candidates::list(database, is_migrated).await?,
            false => Candidates::default(),
        };
        let mut tables = Tables::among(self.config.clone(), database.naming().await?, tables)?;
        dropped.retain(|name| {
            tables.exactly(name).is_some_and(|table| table.pattern.is_some() && table.name == *name)
        });
        tables.dropped = dropped;
        listed_columns::require(database, &mut tables.followed, is_migrated).await?;
        tables.attach_views(database).await?;
        Ok(tables)
    }

    pub fn has_patterns(&self) -> bool {
        self.config.tables.iter().any(|section| section.r#match.is_some())
    }

    /// Whether it takes MySQL to tell which tables are followed, so that they can change.
    pub fn need_discovery(&self) -> bool {
        self.has_patterns() || !self.config.views.is_empty()
    }

    /// Every table whose changes are captured.
    pub fn routed(&self) -> impl Iterator<Item = &TableConfig> + Clone {
        let view_only = self.view_only.values();
        self.followed.iter().chain(view_only.filter(|table| !table.dependents.is_empty()))
    }

    /// A table that has a section. A bare name also finds one in another schema, if only one is
    /// called that.
    pub fn find(&self, name: &TableName) -> Option<&TableConfig> {
        self.position(name).map(|place| &self.followed[place])
    }

    /// The same, among the tables that views read too.
    pub fn find_routed(&self, name: &TableName) -> Option<&TableConfig> {
        self.exactly(name).or_else(|| {
            let place = self.naming.position(name, self.routed().map(|table| &table.name))?;
            self.routed().nth(place)
        })
    }

    /// Finds a table, a sharded table or a view by the name that a command was given.
    pub fn projection(&self, name: &TableName) -> Option<&ProjectionConfig> {
        let names = self.projections.iter().map(|projection| &projection.name);
        self.naming.position(name, names).map(|place| &self.projections[place])
    }

    /// The tables whose changes reach the projection.
    pub fn read_by<'a>(
        &'a self,
        projection: &ProjectionConfig,
    ) -> impl Iterator<Item = &'a TableConfig> + use<'a> {
        let tables: Vec<_> = match &projection.rows {
            Rows::Table => self.exactly(&projection.name).into_iter().collect(),
            Rows::Shards { section } => {
                self.followed.iter().filter(|table| table.pattern == Some(*section)).collect()
            }
            Rows::View { needs, .. } => {
                needs.iter().filter_map(|need| self.exactly(&need.table)).collect()
            }
        };
        tables.into_iter()
    }

    /// The same for one table, which may be a shard that was created after the discovery.
    pub fn reaches(&self, table: &TableName, projection: &ProjectionConfig) -> bool {
        match projection.rows {
            Rows::Shards { section } => self.is_shard(table, section),
            _ => self.read_by(projection).any(|read| self.naming.same(&read.name, table)),
        }
    }

    /// Whether the section at this index has the table, or will once it is discovered.
    pub fn is_shard(&self, table: &TableName, section: usize) -> bool {
        let known = self.exactly(table).filter(|known| known.has_section);
        known.map_or_else(|| self.matching(table), |known| known.pattern) == Some(section)
    }

    /// Whether a pattern matches a table that has not been discovered yet.
    pub fn wants(&self, name: &TableName) -> bool {
        !self.knows(name) && self.matching(name).is_some()
    }

    /// Whether both give the same plan.
    pub fn same_as(&self, other: &Tables) -> bool {
        let routed =
            |table: &TableConfig| (table.name.clone(), table.columns.clone(), table.needs.clone());
        self.routed().map(routed).eq(other.routed().map(routed))
            && self.dropped == other.dropped
            && self.skipped == other.skipped
    }

    /// The places in the config, counted from 1, of the patterns that have no table.
    pub fn idle_patterns(&self) -> impl Iterator<Item = usize> {
        let sections = self.config.tables.iter().enumerate();
        let patterns = sections.filter(|(_, section)| section.r#match.is_some());
        let is_idle =
            |index: &usize| self.followed.iter().all(|table| table.pattern != Some(*index));
        patterns.map(|(index, _)| index).filter(is_idle).map(|index| index + 1)
    }

    /// Puts on record which excluded columns the matched tables have, so that a rename is noticed.
    pub async fn remember_columns(&self, database: &Database) -> Result<()> {
        listed_columns::remember(database, &self.followed).await
    }

    fn knows(&self, name: &TableName) -> bool {
        self.places.contains_key(&self.naming.identity(name))
    }

    /// The table that MySQL would find by this name.
    fn exactly(&self, name: &TableName) -> Option<&TableConfig> {
        let identity = self.naming.identity(name);
        let place = self.places.get(&identity).copied().flatten();
        place.map(|place| &self.followed[place]).or_else(|| self.view_only.get(&identity))
    }

    fn position(&self, name: &TableName) -> Option<usize> {
        let exact = self.places.get(&self.naming.identity(name)).copied().flatten();
        exact.or_else(|| self.naming.position(name, self.followed.iter().map(|table| &table.name)))
    }
}

#[cfg(test)]
mod fuzz;

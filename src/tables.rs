//! From the config's `[[table]]` sections to the tables that are followed.

mod listed_columns;
mod shadows;

use anyhow::{Result, anyhow, bail, ensure};
use rowrelay_binlog::Filter;
use rowrelay_change::{Capture, SinkName, TableName};
use rowrelay_expression::Expression;
use rowrelay_mysql::{Columns, Database, Naming, Rule, feeds};
use serde::Deserialize;
use sqlx::Row;

pub use self::shadows::is_shadow;

/// `[[table]]`: one table by `name`, or many by `match`.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Section {
    name: Option<TableName>,
    r#match: Option<Filter>,
    deny: Option<Filter>,
    #[serde(default)]
    pub capture: Capture,
    #[serde(default)]
    exclude: Vec<String>,
    columns: Option<Vec<String>>,
    #[serde(default, deserialize_with = "Expression::deserialize_core")]
    core: Option<Expression>,
    /// How soon a core change must be in the stores.
    #[serde(default = "half_a_minute")]
    core_within_seconds: u32,
    pub search: Option<rowrelay_search::Settings>,
    pub cache: Option<rowrelay_cache::Settings>,
}

#[derive(Clone)]
pub struct TableConfig {
    pub name: TableName,
    /// The index of the section whose `match` found it.
    pattern: Option<usize>,
    /// Its excluded columns that MySQL does not have on record yet.
    unrecorded: Vec<String>,
    pub capture: Capture,
    pub columns: Columns,
    pub core: Option<Expression>,
    pub core_within_seconds: u32,
    pub search: Option<rowrelay_search::Settings>,
    pub cache: Option<rowrelay_cache::Settings>,
}

#[derive(Clone)]
pub struct Tables {
    /// The config's `name`.
    owner: String,
    pub naming: Naming,
    sections: Vec<Section>,
    pub followed: Vec<TableConfig>,
    /// Tables that a pattern matches but that cannot be followed, with the reason.
    pub skipped: Vec<(TableName, String)>,
}

fn half_a_minute() -> u32 {
    30
}

impl TableConfig {
    /// The sinks that mirror it.
    pub fn stores(&self) -> impl Iterator<Item = SinkName> {
        let search = self.search.iter().map(rowrelay_search::Settings::sink_name);
        search.chain(self.cache.iter().map(rowrelay_cache::Settings::sink_name))
    }
}

impl Tables {
    /// Those given by name. Finding the others takes MySQL.
    pub fn named(owner: &str, naming: Naming, sections: &[Section]) -> Result<Tables> {
        let mut tables = Tables {
            owner: owner.to_owned(),
            naming,
            sections: sections.to_vec(),
            followed: Vec::new(),
            skipped: Vec::new(),
        };
        for (index, section) in sections.iter().enumerate() {
            ensure!(
                section.columns.is_none() || section.exclude.is_empty(),
                "a [[table]] has both `columns` and `exclude`; keep one"
            );
            match (&section.name, &section.r#match) {
                (Some(name), None) if section.deny.is_none() => tables.add(name.clone(), index)?,
                (None, Some(_)) => ensure!(
                    section.capture == Capture::Binlog,
                    r#"a [[table]] with `match` needs capture = "binlog""#
                ),
                _ => {
                    bail!("each [[table]] needs either `name`, or `match` with an optional `deny`")
                }
            }
        }
        Ok(tables)
    }

    pub fn has_patterns(&self) -> bool {
        self.sections.iter().any(|section| section.r#match.is_some())
    }

    /// The named tables, and those that the patterns match now.
    pub async fn discover(&self, database: &Database) -> Result<Tables> {
        if !self.has_patterns() {
            return Ok(self.clone());
        }
        let mut tables = Tables::named(&self.owner, database.naming().await?, &self.sections)?;
        for (name, has_key) in candidates(database).await? {
            let Some(section) = self.matching(&name).filter(|_| !tables.knows(&name)) else {
                continue;
            };
            let added = if has_key {
                tables.add(name.clone(), section)
            } else {
                Err(anyhow!("it has no primary key"))
            };
            if let Err(reason) = added {
                tables.skipped.push((name, reason.to_string()));
            }
        }
        listed_columns::require(database, &mut tables.followed).await?;
        tables.followed.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(tables)
    }

    /// Whether a pattern matches a table that has not been discovered yet.
    pub fn wants(&self, name: &TableName) -> bool {
        self.matching(name).is_some() && !self.knows(name)
    }

    /// Whether the table is followed, or would be if it existed.
    pub fn could_follow(&self, name: &TableName) -> bool {
        let followed = self.followed.iter().map(|table| &table.name);
        self.naming.position(name, followed).is_some() || self.has_patterns()
    }

    pub fn same_as(&self, other: &Tables) -> bool {
        let followed = |table: &TableConfig| (table.name.clone(), table.columns.clone());
        let skipped = |(name, _): &(TableName, String)| name.clone();
        self.followed.iter().map(followed).eq(other.followed.iter().map(followed))
            && self.skipped.iter().map(skipped).eq(other.skipped.iter().map(skipped))
    }

    /// The places in the config, counted from 1, of the patterns that have no table.
    pub fn idle_patterns(&self) -> impl Iterator<Item = usize> {
        let patterns =
            self.sections.iter().enumerate().filter(|(_, section)| section.r#match.is_some());
        let is_idle =
            |index: &usize| self.followed.iter().all(|table| table.pattern != Some(*index));
        patterns.map(|(index, _)| index).filter(is_idle).map(|index| index + 1)
    }

    /// Puts on record which excluded columns the matched tables have, so that a rename is noticed.
    pub async fn remember_columns(&self, database: &Database) -> Result<()> {
        listed_columns::remember(database, &self.followed).await
    }

    /// The index of the first section that matches it.
    fn matching(&self, name: &TableName) -> Option<usize> {
        let matches = |filter: &Option<Filter>| {
            filter.as_ref().is_some_and(|filter| {
                filter.matches(name.schema_or(&self.naming.default_schema), &name.table)
            })
        };
        let wanted = |section: &Section| matches(&section.r#match) && !matches(&section.deny);
        self.sections.iter().position(wanted).filter(|_| !is_shadow(&name.table))
    }

    fn knows(&self, name: &TableName) -> bool {
        let mut known = self
            .followed
            .iter()
            .map(|table| &table.name)
            .chain(self.skipped.iter().map(|(name, _)| name));
        known.any(|other| self.naming.same(other, name))
    }

    fn add(&mut self, name: TableName, index: usize) -> Result<()> {
        let section = &self.sections[index];
        ensure!(!self.knows(&name), "table `{name}` has two [[table]] sections");
        let schema = &self.naming.default_schema;
        let rule =
            section.columns.clone().map_or(Rule::Exclude(section.exclude.clone()), Rule::Only);
        let table = TableConfig {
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
            name,
        };
        for sink in table.stores() {
            let mut taken = self.followed.iter().flat_map(TableConfig::stores);
            ensure!(
                taken.all(|other| other != sink),
                "two tables write to `{sink}`; each needs its own"
            );
        }
        if let Some(cache) = &table.cache {
            let prefixes =
                self.followed.iter().filter_map(|other| Some(&other.cache.as_ref()?.prefix));
            if let Some(other) = prefixes.chain([&self.owner]).find(|other| cache.overlaps(other)) {
                bail!(
                    "keys under the prefix `{}` could be mistaken for those under `{other}`; choose another",
                    cache.prefix
                );
            }
        }
        self.followed.push(table);
        Ok(())
    }
}

/// Every table that a pattern could match, and whether it has a primary key.
///
/// Those already fed come first: they keep their index, and stay until a drop has reached their sinks.
async fn candidates(database: &Database) -> Result<Vec<(TableName, bool)>> {
    let fed = feeds::of(database, Capture::Binlog).await?;
    let mut found: Vec<_> = fed.into_values().map(|name| (name, true)).collect();
    found.sort();
    let select = "SELECT t.TABLE_SCHEMA, t.TABLE_NAME, EXISTS (SELECT 1 FROM information_schema.STATISTICS s
            WHERE s.TABLE_SCHEMA = t.TABLE_SCHEMA AND s.TABLE_NAME = t.TABLE_NAME AND s.INDEX_NAME = 'PRIMARY')
        FROM information_schema.TABLES t WHERE t.TABLE_TYPE = 'BASE TABLE'
            AND t.TABLE_SCHEMA NOT IN ('mysql', 'sys', 'performance_schema') ORDER BY 1, 2";
    for row in database.fetch(select).await? {
        let schema: String = row.try_get_unchecked(0)?;
        let schema = (schema != database.name()).then_some(schema);
        let name = TableName { schema, table: row.try_get_unchecked(1)? };
        found.push((name, row.try_get_unchecked(2)?));
    }
    Ok(found)
}

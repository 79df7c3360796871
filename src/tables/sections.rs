//! Gives each table its section, and each section its projection.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use rowrelay_change::{Capture, TableName};
use rowrelay_mysql::Naming;
use rowrelay_replication::Filter;
use rowrelay_runtime::abridged;
use rowrelay_shards::Shards;
use rowrelay_view::Definition;

use super::claims::Claims;
use super::{ProjectionConfig, Rows, TableConfig, Tables, is_shadow};
use crate::config::Config;

/// The matched tables whose index, prefix or keys another has taken, by their section's index.
type Clashes = BTreeMap<usize, Vec<(TableName, anyhow::Error)>>;

impl Tables {
    /// Each candidate comes with whether it has a primary key.
    pub(super) fn among(
        config: Arc<Config>,
        naming: Naming,
        candidates: Vec<(TableName, bool)>,
    ) -> Result<Tables> {
        let claims = &mut Claims::beside(&config.name, naming.clone());
        let (followed, view_only, projections, skipped, dropped, places) = Default::default();
        let mut tables = Tables {
            config: config.clone(),
            naming,
            followed,
            view_only,
            projections,
            skipped,
            clashing: Vec::new(),
            dropped,
            places,
        };
        for index in 0..config.tables.len() {
            tables.add_section(index, claims)?;
        }
        for view in &config.views {
            let (name, key, query) = (view.name.clone(), view.key.clone(), view.query.clone());
            let definition = Definition { name, key, query, zone: config.time_zone }.into();
            let rows = Rows::View { definition, capture: view.capture, needs: Vec::new() };
            let schema = &tables.naming.default_schema;
            let view =
                ProjectionConfig::new(view.name.clone(), rows, &view.search, &view.cache, schema);
            claims.take(&view)?;
            tables.projections.push(view);
        }
        let mut clashes = Clashes::new();
        for (name, has_key) in candidates {
            tables.add_candidate(name, has_key, claims, &mut clashes);
        }
        tables.skipped.extend(clashes.values().filter_map(|clashes| as_one_cause(clashes)));
        tables.clashing = clashes.into_values().flatten().map(|(name, _)| name).collect();
        if tables.has_patterns() {
            tables.sort();
        }
        tables.attach_subscriptions();
        Ok(tables)
    }

    /// The index of the section whose pattern takes it. Shards come first, since a sharded table
    /// would otherwise lose rows to a wider pattern.
    pub(super) fn matching(&self, name: &TableName) -> Option<usize> {
        self.all_matching(name).min_by_key(|&index| self.config.tables[index].name.is_none())
    }

    fn all_matching(&self, name: &TableName) -> impl Iterator<Item = usize> {
        let matches = |filter: &Option<Filter>| {
            filter.as_ref().is_some_and(|filter| {
                filter.matches(name.schema_or(&self.naming.default_schema), &name.table)
            })
        };
        let sections = self.config.tables.iter().enumerate();
        sections
            .filter(move |(_, section)| matches(&section.r#match) && !matches(&section.deny))
            .filter(|_| !is_shadow(&name.table))
            .map(|(index, _)| index)
    }

    fn add_section(&mut self, index: usize, claims: &mut Claims) -> Result<()> {
        let section = &self.config.tables[index];
        ensure!(
            section.columns.is_none() || section.exclude.is_empty(),
            "a [[table]] has both `columns` and `exclude`; keep one"
        );
        ensure!(
            section.r#match.is_none() || section.capture == Capture::Binlog,
            r#"a [[table]] with `match` needs capture = "binlog""#
        );
        match (section.name.clone(), &section.r#match) {
            (Some(name), None) if section.deny.is_none() => self.add_table(name, index, claims),
            (Some(name), Some(_)) => {
                self.add_projection(name, Rows::Shards { section: index }, index, claims).map(drop)
            }
            (None, Some(_)) => Ok(()),
            _ => bail!(
                "each [[table]] needs `name`, or `match` with an optional `deny`, or for shards both"
            ),
        }
    }

    fn add_candidate(
        &mut self,
        name: TableName,
        has_key: bool,
        claims: &mut Claims,
        clashes: &mut Clashes,
    ) {
        let Some(index) = self.matching(&name) else { return };
        if !self.knows(&name) {
            if !has_key && self.config.tables[index].key.is_empty() {
                self.skipped.push((name.clone(), "it has no primary key".to_owned()));
            } else if let Err(reason) = self.add_table(name.clone(), index, claims) {
                clashes.entry(index).or_default().push((name.clone(), reason));
            }
            self.places.entry(self.naming.identity(&name)).or_insert(None);
        }
        let Some(table) = self.exactly(&name) else { return };
        let others = self.all_matching(&name).filter(|&index| table.pattern != Some(index));
        let sharded = others.filter_map(|index| self.config.tables[index].name.as_ref()).next();
        if let Some(sharded) = sharded
            && self.skipped.iter().all(|(skipped, _)| *skipped != name)
        {
            let reason = format!(
                "another [[table]] has it, so its rows are not in the sharded table `{sharded}`"
            );
            self.skipped.push((name, reason));
        }
    }

    fn add_table(&mut self, name: TableName, index: usize, claims: &mut Claims) -> Result<()> {
        ensure!(!self.knows(&name), "table `{name}` has two [[table]] sections");
        let section = &self.config.tables[index];
        let mut table = TableConfig::new(name.clone(), section, index);
        let is_shards = |known: &&ProjectionConfig| matches!(known.rows, Rows::Shards { section } if section == index);
        let sharded = self.projections.iter().take(self.config.tables.len()).find(is_shards);
        if let Some(sharded) = sharded {
            table.dependents.extend(sharded.stores().map(Shards::dependent));
        // A pattern that only feeds subscriptions leaves the table's name to a view that has it.
        } else if section.has_stores() || section.name.is_some() || !claims.has_name(&name) {
            table.stores.extend(self.add_projection(name, Rows::Table, index, claims)?.stores());
        }
        self.places.insert(self.naming.identity(&table.name), Some(self.followed.len()));
        self.followed.push(table);
        Ok(())
    }

    fn add_projection(
        &mut self,
        name: TableName,
        rows: Rows,
        index: usize,
        claims: &mut Claims,
    ) -> Result<&ProjectionConfig> {
        let (section, schema) = (&self.config.tables[index], &self.naming.default_schema);
        let projection = ProjectionConfig::new(name, rows, &section.search, &section.cache, schema);
        claims.take(&projection)?;
        Ok(self.projections.push_mut(projection))
    }

    fn sort(&mut self) {
        self.projections.sort_by(|one, other| one.name.cmp(&other.name));
        self.followed.sort_by(|one, other| one.name.cmp(&other.name));
        for (place, table) in self.followed.iter().enumerate() {
            self.places.insert(self.naming.identity(&table.name), Some(place));
        }
    }

    /// The places of the tables that a subscription means by this name.
    fn subscribed(&self, name: &TableName) -> Vec<usize> {
        match self.projection(name).map(|projection| &projection.rows) {
            Some(&Rows::Shards { section }) => {
                let places = 0..self.followed.len();
                places.filter(|&place| self.followed[place].pattern == Some(section)).collect()
            }
            _ => self.position(name).into_iter().collect(),
        }
    }

    fn attach_subscriptions(&mut self) {
        for (index, subscription) in self.config.subscriptions.iter().enumerate() {
            let places: Vec<_> = match &subscription.tables {
                Some(names) => names.iter().flat_map(|name| self.subscribed(name)).collect(),
                None => (0..self.followed.len()).collect(),
            };
            for place in places {
                self.followed[place].subscriptions.push(index);
                // The list may name one table twice.
                self.followed[place].subscriptions.dedup();
            }
        }
    }
}

/// One line of the config causes all the clashes of its section, so they are reported together.
fn as_one_cause(clashes: &[(TableName, anyhow::Error)]) -> Option<(TableName, String)> {
    let ((first, reason), others) = clashes.split_first()?;
    let others = match others {
        [] => String::new(),
        _ => format!(" The same goes for {}.", abridged(others.iter().map(|(name, _)| name), 5)),
    };
    let reason = format!(
        "{reason}.{others} Under `match`, put `{{schema}}` and `{{table}}` into the names of its stores, \
         or give the [[table]] a `name` to follow them as the shards of one table"
    );
    Some((first.clone(), reason))
}

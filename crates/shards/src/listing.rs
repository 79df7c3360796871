//! Which shards there are, and whether they can be read as one table.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use rowrelay_mysql::{Columns, Rule, catalog, same_column};
use rowrelay_runtime::refuse;
use rowrelay_schema::{Column, Schema, SchemaError};
use sqlx::Row;

use crate::{Definition, Shards, merge};

/// The shards at one moment.
pub(crate) struct Listing {
    /// The table that they make, less the columns that must not leave MySQL.
    pub schema: Schema,
    /// They are in the order of their names, and there is at least one.
    pub shards: Vec<Schema>,
    /// The columns that some shard lacks, or defines in another way.
    pub mixed: HashSet<String>,
}

impl Shards {
    pub(crate) async fn list(&self) -> Result<Listing> {
        let Definition { name, key, is_shard, .. } = &self.definition;
        self.check_commit_order().await?;
        let mut names = catalog::tables(&self.database).await?;
        names.retain(|name| is_shard(name));
        names.sort();
        let mut shards = Vec::new();
        for described in self.database.describe_all(&names, key).await? {
            match described {
                Ok(shard) => shards.push(shard),
                // It was dropped a moment ago.
                Err(SchemaError::NoTable(_)) => {}
                Err(error) => refuse!("the shards of `{name}` cannot be read: {error}"),
            }
        }
        self.check_missing(&shards).await?;
        self.check_grants(&shards).await?;
        Listing::new(&self.definition, shards)
    }

    /// A listed column that no shard seems to have may only be hidden from this user.
    async fn check_grants(&self, shards: &[Schema]) -> Result<()> {
        let (rule, Some(first)) = (self.definition.rule.clone(), shards.first()) else {
            return Ok(());
        };
        let mut required = rule.names().to_vec();
        required.retain(|name| shards.iter().all(|shard| find(&shard.columns, name).is_none()));
        Columns { rule, required }.check_grants(&self.database, first).await
    }

    /// A version is drawn by a commit, which must not be visible before the change that it follows.
    async fn check_commit_order(&self) -> Result<()> {
        let setting = self.database.fetch_one("SELECT /*!80000 @@binlog_order_commits AND */ TRUE");
        if !setting.await?.try_get_unchecked::<bool, _>(0)? {
            refuse!(
                "the shards of `{}` could be read before a logged change is visible, as \
                 binlog_order_commits is OFF. Run: SET PERSIST binlog_order_commits = ON;",
                self.definition.name
            );
        }
        Ok(())
    }

    /// MySQL does not list a table that the user may not read, and its rows must not pass for deleted.
    async fn check_missing(&self, shards: &[Schema]) -> Result<()> {
        let naming = self.database.naming().await?;
        let listed: HashSet<_> = shards.iter().map(|shard| naming.identity(&shard.table)).collect();
        for table in &self.tables {
            let is_explained = listed.contains(&naming.identity(&table.name))
                || table.is_dropped().await
                // It is a MySQL view now, or has come back since the listing.
                || self.database.describe_columns(&table.name).await?.is_some();
            if is_explained {
                continue;
            }
            refuse!(
                "this MySQL user may not SELECT from `{}`, a shard of `{}`. Grant that, or leave \
                 the shard out with `deny`",
                table.name,
                self.definition.name
            );
        }
        Ok(())
    }
}

impl Listing {
    fn new(definition: &Definition, shards: Vec<Schema>) -> Result<Listing> {
        let Definition { name, rule, zone, .. } = definition;
        if shards.is_empty() {
            refuse!(
                "table `{name}` has no shard: its `match` fits no table that this MySQL user may \
                 SELECT from. Its stores are kept as they are until one appears"
            );
        }
        check_keys(definition, &shards)?;
        let (columns, mixed) = union(&shards);
        let key = shards[0].key.iter().filter_map(|part| find(&columns, &part.name));
        let key = key.cloned().collect();
        let whole = Schema { zone: *zone, ..Schema::new(name.clone(), columns, key) };
        let limits = Columns { rule: rule.clone(), required: rule.names().to_vec() };
        let schema = limits.narrow(whole)?;
        check_renames(definition, &schema, &shards)?;
        Ok(Listing { schema, shards, mixed })
    }
}

pub(crate) fn find<'a>(columns: &'a [Column], name: &str) -> Option<&'a Column> {
    let exact = columns.iter().find(|column| column.name == name);
    exact.or_else(|| columns.iter().find(|column| same_column(&column.name, name)))
}

/// Every column of any shard, and the names of the mixed ones. Their order does not change when a
/// shard is added that is like another, since a new order would have every row written again.
fn union(shards: &[Schema]) -> (Vec<Column>, HashSet<String>) {
    let mut by_name = BTreeMap::<_, (usize, Vec<_>)>::new();
    for (place, column) in shards.iter().flat_map(|shard| shard.columns.iter().enumerate()) {
        let (last_place, versions) = by_name.entry(column.name.to_lowercase()).or_default();
        *last_place = place.max(*last_place);
        versions.push(column);
    }
    let mut all = Vec::from_iter(by_name.into_values());
    all.sort_by_key(|&(place, _)| place);
    let (mut columns, mut mixed) = (Vec::new(), HashSet::new());
    for (_, versions) in all {
        let (mut column, is_lacked) = (merge::column(&versions), versions.len() < shards.len());
        let differs =
            |own: &&Column| (&own.declared, &own.kind) != (&column.declared, &column.kind);
        if is_lacked || versions.iter().any(differs) {
            mixed.insert(column.name.clone());
        }
        column.nullable |= is_lacked;
        columns.push(column);
    }
    (columns, mixed)
}

fn check_keys(definition: &Definition, shards: &[Schema]) -> Result<()> {
    let first = &shards[0];
    let agrees = |shard: &&Schema| {
        shard.key.len() == first.key.len()
            && shard.key.iter().zip(&first.key).all(|(one, other)| {
                same_column(&one.name, &other.name) && merge::keys_agree(&one.kind, &other.kind)
            })
    };
    let Some(other) = shards.iter().find(|shard| !agrees(shard)) else { return Ok(()) };
    let shown = |shard: &Schema| {
        let parts = shard.key.iter().map(|part| format!("`{}` {}", part.name, part.declared));
        format!("`{}` has ({})", shard.table, Vec::from_iter(parts).join(", "))
    };
    refuse!(
        "the shards of `{}` have different keys: {}, and {}. Give them the same key, or leave one \
         out with `deny`",
        definition.name,
        shown(first),
        shown(other)
    )
}

/// A shard that lacks an excluded column, and has one that those with it lack, may have renamed it.
fn check_renames(definition: &Definition, schema: &Schema, shards: &[Schema]) -> Result<()> {
    let Rule::Exclude(excluded) = &definition.rule else { return Ok(()) };
    let has = |shard: &Schema, name: &str| find(&shard.columns, name).is_some();
    for secret in excluded {
        let (with, without): (Vec<_>, Vec<_>) = shards.iter().partition(|shard| has(shard, secret));
        for Column { name, .. } in &schema.columns {
            if !with.iter().any(|shard| has(shard, name))
                && let Some(shard) = without.iter().find(|shard| has(shard, name))
            {
                refuse!(
                    "table `{}`: `exclude` lists `{secret}`, which shard `{}` lacks and may have \
                     renamed to `{name}`. Exclude that too, or list what may leave in `columns`",
                    definition.name,
                    shard.table
                );
            }
        }
    }
    Ok(())
}

//! Foreign keys that change rows by themselves. InnoDB does that below the binlog, so it is not logged.

mod load;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use rowrelay_change::TableName;

use crate::kept::Kept;
use crate::{Database, Naming, same_column};

const LIFETIME: Duration = Duration::from_millis(900);
/// On a server with very many tables, listing their keys may take this small a share of the time.
const SHARE: u32 = 20;
/// A build of links waits for as long as a listing lives, so one slow answer must not count for much.
const LONGEST_LIFETIME: Duration = Duration::from_secs(15);

/// The last listing, and when it was asked for.
pub(crate) type Recent = tokio::sync::Mutex<Option<Kept<Arc<Cascades>>>>;

/// The foreign keys that change child rows by themselves, as far as this user can see them.
pub struct Cascades {
    naming: Naming,
    keys: Vec<ForeignKey>,
    /// The primary key of each table that is both a child and a parent.
    primary_keys: HashMap<TableName, Vec<String>>,
    /// The tables that have a foreign key whose rules this user may not see.
    hidden_rules: BTreeSet<TableName>,
    /// For how long [`Cascades::recent`] gives this listing.
    pub lifetime: Duration,
}

/// One foreign key. The names of its tables have their schemas.
pub struct ForeignKey {
    pub parent: TableName,
    pub child: TableName,
    /// The child's columns.
    pub columns: Vec<String>,
    /// The parent's columns, in the same order.
    pub referenced: Vec<String>,
    pub on_delete: Action,
    pub on_update: Action,
}

/// What a foreign key does to a child when its parent changes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Nothing,
    Cascade,
    SetNull,
}

impl Action {
    /// From a rule as `information_schema` words it.
    pub fn of_rule(rule: &str) -> Action {
        match rule {
            "RESTRICT" | "NO ACTION" => Action::Nothing,
            "CASCADE" => Action::Cascade,
            _ => Action::SetNull,
        }
    }
}

impl Cascades {
    /// A listing that the whole process shares, and that is usually at most a second old.
    pub async fn recent(database: &Database) -> Result<Arc<Cascades>> {
        let mut last = database.catalog.cascades.lock().await;
        let Some(kept) = last.as_mut().filter(|kept| kept.is_fresh()) else {
            return Ok(last.insert(Cascades::load_to_keep(database).await?).answer.clone());
        };
        if kept.begin_renewal() {
            tokio::spawn(Cascades::renew(database.clone()));
        }
        Ok(kept.answer.clone())
    }

    async fn renew(database: Database) -> Result<()> {
        let loaded = Cascades::load_to_keep(&database).await?;
        let mut last = database.catalog.cascades.lock().await;
        last.take_if(|kept| kept.is_older_than(&loaded));
        last.get_or_insert(loaded);
        Ok(())
    }

    async fn load_to_keep(database: &Database) -> Result<Kept<Arc<Cascades>>> {
        let asked = Instant::now();
        let loaded = Cascades::load(database).await?;
        let lifetime = (asked.elapsed() * SHARE).clamp(LIFETIME, LONGEST_LIFETIME);
        Ok(Kept::new(Cascades { lifetime, ..loaded }.into(), asked, lifetime))
    }

    /// The spelling of a table's name that foreign keys have.
    pub fn identity(&self, table: &TableName) -> TableName {
        self.naming.identity(table)
    }

    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    /// The keys by which changes to this table's rows reach their children.
    pub fn from(&self, parent: &TableName) -> impl Iterator<Item = &ForeignKey> + use<'_> {
        let parent = (!self.is_empty()).then(|| self.identity(parent));
        self.keys.iter().filter(move |key| Some(&key.parent) == parent.as_ref())
    }

    /// The keys by which this table's rows are changed.
    pub fn to(&self, child: &TableName) -> impl Iterator<Item = &ForeignKey> + use<'_> {
        let child = self.identity(child);
        self.keys.iter().filter(move |key| key.child == child)
    }

    pub fn has_children(&self, parent: &TableName) -> bool {
        self.from(parent).next().is_some()
    }

    /// It is empty unless the table is both a child and a parent.
    pub fn primary_key(&self, table: &TableName) -> &[String] {
        self.primary_keys.get(&self.identity(table)).map_or(&[], Vec::as_slice)
    }

    /// Whether a cascade can take away the key of one of its rows, and go on to that row's children.
    pub fn passes_through(&self, table: &TableName, key: &[String]) -> bool {
        let is_in_key = |column: &String| key.iter().any(|part| same_column(part, column));
        self.has_children(table)
            && self.to(table).any(|foreign| {
                foreign.on_delete == Action::Cascade
                    || foreign.on_update == Action::Cascade && foreign.columns.iter().any(is_in_key)
            })
    }

    /// Whether it has a foreign key that may cascade, for all that this user can see.
    pub fn hides_rules_of(&self, table: &TableName) -> bool {
        self.hidden_rules.contains(&self.identity(table))
    }

    /// The tables from which a cascade can reach one of `tables`.
    pub fn ancestors(&self, tables: &[TableName], default_schema: &str) -> BTreeSet<&TableName> {
        let naming = Naming { default_schema: default_schema.to_owned(), ..self.naming };
        let mut waiting = Vec::from_iter(tables.iter().map(|table| naming.identity(table)));
        let mut reached = BTreeSet::new();
        while let Some(table) = waiting.pop() {
            let parents = self.to(&table).map(|key| &key.parent);
            waiting.extend(parents.filter(|parent| reached.insert(*parent)).cloned());
        }
        reached
    }

    /// The tables that a cascade from these parents may reach, whatever it does on the way.
    pub fn below(&self, is_parent: impl Fn(&TableName) -> bool) -> Vec<&TableName> {
        let first = self.keys.iter().filter(|key| is_parent(&key.parent));
        let (mut waiting, mut reached) = (Vec::from_iter(first), Vec::new());
        while let Some(ForeignKey { child, .. }) = waiting.pop() {
            if !reached.contains(&child) {
                reached.push(child);
                waiting.extend(self.from(child));
            }
        }
        reached
    }
}

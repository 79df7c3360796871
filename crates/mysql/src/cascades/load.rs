//! Asks MySQL for the foreign keys.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use rowrelay_change::TableName;
use rowrelay_schema::sql;
use sqlx::mysql::MySqlRow;
use sqlx::{AssertSqlSafe, Row};

use super::{Action, Cascades, ForeignKey, LIFETIME};
use crate::Database;

impl Cascades {
    /// Lists the keys whose work the binlog leaves out.
    pub async fn load(database: &Database) -> Result<Cascades> {
        // From MySQL 9.6 the children's rows are logged, unless this is switched on.
        let native = database.fetch("SHOW VARIABLES LIKE 'innodb_native_foreign_keys'").await?;
        if native.first().is_some_and(|row| matches!(row.try_get_unchecked(1), Ok("OFF"))) {
            return Cascades::none(database).await;
        }
        Cascades::load_all(database).await
    }

    /// Lists the keys whose work is logged too. It still runs no trigger.
    pub async fn load_all(database: &Database) -> Result<Cascades> {
        let mut cascades = Cascades::none(database).await?;
        cascades.load_keys(database).await?;
        cascades.load_primary_keys(database).await?;
        Ok(cascades)
    }

    async fn none(database: &Database) -> Result<Cascades> {
        let (keys, primary_keys, hidden_rules) = Default::default();
        let naming = database.naming().await?;
        Ok(Cascades { naming, keys, primary_keys, hidden_rules, lifetime: LIFETIME })
    }

    async fn load_keys(&mut self, database: &Database) -> Result<()> {
        let columns = "SELECT TABLE_SCHEMA, TABLE_NAME, CONSTRAINT_NAME,
                REFERENCED_TABLE_SCHEMA, REFERENCED_TABLE_NAME, COLUMN_NAME, REFERENCED_COLUMN_NAME
            FROM information_schema.KEY_COLUMN_USAGE WHERE REFERENCED_TABLE_NAME IS NOT NULL ORDER BY ORDINAL_POSITION";
        let mut keys = BTreeMap::<(TableName, String), ForeignKey>::new();
        for row in database.fetch(columns).await? {
            let (child, parent) = (self.table_at(&row, 0)?, self.table_at(&row, 3)?);
            let key =
                keys.entry((child.clone(), row.try_get_unchecked(2)?)).or_insert(ForeignKey {
                    parent,
                    child,
                    columns: Vec::new(),
                    referenced: Vec::new(),
                    on_delete: Action::Nothing,
                    on_update: Action::Nothing,
                });
            key.columns.push(row.try_get_unchecked(5)?);
            key.referenced.push(row.try_get_unchecked(6)?);
        }
        if keys.is_empty() {
            return Ok(());
        }
        let rules =
            "SELECT CONSTRAINT_SCHEMA, TABLE_NAME, CONSTRAINT_NAME, DELETE_RULE, UPDATE_RULE
            FROM information_schema.REFERENTIAL_CONSTRAINTS";
        for row in database.fetch(rules).await? {
            let action = |at: usize| row.try_get_unchecked(at).map(Action::of_rule);
            let (on_delete, on_update) = (action(3)?, action(4)?);
            if let Some(key) = keys.remove(&(self.table_at(&row, 0)?, row.try_get_unchecked(2)?))
                && (on_delete, on_update) != (Action::Nothing, Action::Nothing)
            {
                self.keys.push(ForeignKey { on_delete, on_update, ..key });
            }
        }
        // MariaDB hides the rules from an account that may only read.
        self.hidden_rules.extend(keys.into_values().map(|key| key.child));
        Ok(())
    }

    async fn load_primary_keys(&mut self, database: &Database) -> Result<()> {
        let parents = BTreeSet::from_iter(self.keys.iter().map(|key| &key.parent));
        let both = self.keys.iter().map(|key| &key.child).filter(|child| parents.contains(child));
        let names = BTreeSet::from_iter(both.map(|table| sql::text(&table.table)));
        if names.is_empty() {
            return Ok(());
        }
        let select = format!(
            "SELECT TABLE_SCHEMA, TABLE_NAME, COLUMN_NAME FROM information_schema.KEY_COLUMN_USAGE
             WHERE CONSTRAINT_NAME = 'PRIMARY' AND TABLE_NAME IN ({})",
            Vec::from_iter(names).join(", ")
        );
        let mut keys = HashMap::<_, Vec<_>>::new();
        for row in database.fetch(AssertSqlSafe(select)).await? {
            keys.entry(self.table_at(&row, 0)?).or_default().push(row.try_get_unchecked(2)?);
        }
        self.primary_keys = keys;
        Ok(())
    }

    fn table_at(&self, row: &MySqlRow, at: usize) -> Result<TableName> {
        let (schema, table) = (row.try_get_unchecked(at)?, row.try_get_unchecked(at + 1)?);
        Ok(self.identity(&TableName { schema, table }))
    }
}

//! Foreign keys that change rows by themselves. InnoDB does that below the binlog, so it is not logged.

use std::collections::BTreeSet;

use anyhow::Result;
use rowrelay_change::TableName;
use rowrelay_mysql::Database;
use sqlx::Row;

/// The foreign keys that change child rows by themselves.
#[derive(Default)]
pub struct Cascades(Vec<Reference>);

/// One column of one foreign key.
struct Reference {
    parent: TableName,
    parent_column: String,
    child: TableName,
    on_delete: bool,
    on_update: bool,
}

impl Cascades {
    pub async fn load(database: &Database) -> Result<Cascades> {
        // From MySQL 9.6 the children's rows are logged, unless this is switched on.
        let native = database.fetch("SHOW VARIABLES LIKE 'innodb_native_foreign_keys'").await?;
        if native.first().is_some_and(|row| matches!(row.try_get_unchecked(1), Ok("OFF"))) {
            return Ok(Cascades::default());
        }
        let select = "SELECT k.REFERENCED_TABLE_SCHEMA, k.REFERENCED_TABLE_NAME, k.REFERENCED_COLUMN_NAME, k.TABLE_SCHEMA, k.TABLE_NAME,
                r.DELETE_RULE NOT IN ('RESTRICT', 'NO ACTION'), r.UPDATE_RULE NOT IN ('RESTRICT', 'NO ACTION')
            FROM information_schema.REFERENTIAL_CONSTRAINTS r JOIN information_schema.KEY_COLUMN_USAGE k
                ON (k.CONSTRAINT_SCHEMA, k.TABLE_NAME, k.CONSTRAINT_NAME) = (r.CONSTRAINT_SCHEMA, r.TABLE_NAME, r.CONSTRAINT_NAME)
            WHERE k.REFERENCED_TABLE_NAME IS NOT NULL";
        let mut references = Vec::new();
        for row in database.fetch(select).await? {
            let table = |at: usize| {
                anyhow::Ok(TableName {
                    schema: row.try_get_unchecked(at)?,
                    table: row.try_get_unchecked(at + 1)?,
                })
            };
            references.push(Reference {
                parent: table(0)?,
                parent_column: row.try_get_unchecked(2)?,
                child: table(3)?,
                on_delete: row.try_get_unchecked(5)?,
                on_update: row.try_get_unchecked(6)?,
            });
        }
        references.retain(|reference| reference.on_delete || reference.on_update);
        Ok(Cascades(references))
    }

    /// The tables from which a cascade can reach one of `tables`, as far as this user can see.
    pub fn ancestors(&self, tables: &[TableName], default_schema: &str) -> BTreeSet<&TableName> {
        let reaches = |parent: &&TableName| {
            let descendants = self.descendants(|reference| reference.parent == **parent);
            descendants
                .iter()
                .any(|child| tables.iter().any(|table| table.is(child, default_schema)))
        };
        self.0.iter().map(|reference| &reference.parent).filter(reaches).collect()
    }

    pub fn has_children(&self, parent: &TableName) -> bool {
        self.0.iter().any(|reference| reference.parent == *parent)
    }

    pub fn of_delete(&self, parent: &TableName) -> Vec<&TableName> {
        self.descendants(|reference| reference.parent == *parent && reference.on_delete)
    }

    pub fn of_update(&self, parent: &TableName, changed: impl Fn(&str) -> bool) -> Vec<&TableName> {
        self.descendants(|reference| {
            reference.parent == *parent && reference.on_update && changed(&reference.parent_column)
        })
    }

    pub fn below(&self, is_parent: impl Fn(&TableName) -> bool) -> Vec<&TableName> {
        self.descendants(|reference| is_parent(&reference.parent))
    }

    /// What happens to a child is not known, so all of its own children count.
    fn descendants(&self, triggered: impl Fn(&Reference) -> bool) -> Vec<&TableName> {
        let mut waiting = self.children(triggered);
        let mut reached = Vec::new();
        while let Some(table) = waiting.pop() {
            if !reached.contains(&table) {
                reached.push(table);
                waiting.extend(self.children(|reference| reference.parent == *table));
            }
        }
        reached
    }

    fn children(&self, wanted: impl Fn(&Reference) -> bool) -> Vec<&TableName> {
        let references = self.0.iter().filter(|reference| wanted(reference));
        references.map(|reference| &reference.child).collect()
    }
}

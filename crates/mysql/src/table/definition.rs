//! What `information_schema` says of a table as a whole.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rowrelay_change::Capture;
use rowrelay_runtime::refuse;
use rowrelay_schema::{Schema, sql};
use sqlx::mysql::MySqlRow;
use sqlx::{AssertSqlSafe, Row};

use super::Table;

impl Table {
    /// Changes with its columns, indexes, constraints, options and comments.
    pub async fn digest_of_definition(&self) -> Result<u64> {
        let parts = [
            (
                "COLUMNS",
                "COLUMN_NAME, ORDINAL_POSITION, COLUMN_TYPE, COLLATION_NAME, IS_NULLABLE, COLUMN_DEFAULT, COLUMN_COMMENT",
            ),
            ("STATISTICS", "INDEX_NAME, SEQ_IN_INDEX, COLUMN_NAME"),
            ("TABLE_CONSTRAINTS", "CONSTRAINT_NAME"),
            ("TABLES", "ENGINE, TABLE_COLLATION, CREATE_OPTIONS, TABLE_COMMENT"),
        ];
        let sums = parts.map(|(view, fields)| {
            let fields = Vec::from_iter(fields.split(", ").map(|field| format!("HEX({field})"))).join(", ");
            format!("(SELECT COALESCE(SUM(CRC32(CONCAT_WS(' ', {fields}))), 0) FROM information_schema.{view} WHERE {})", self.is_it())
        });
        let select = format!("SELECT CAST({} AS UNSIGNED)", sums.join(" + "));
        Ok(self.database.fetch_one(AssertSqlSafe(select)).await?.try_get_unchecked(0)?)
    }

    /// The columns of each unique index but the key's, if all are in `schema` and NOT NULL. An index
    /// that is invisible, or holds only a prefix of a column, keeps them unique all the same.
    pub async fn unique_keys(&self, schema: &Schema) -> Result<Vec<Vec<String>>> {
        // MariaDB adds the end of a row's period to each key of a versioned table.
        let select = format!(
            "SELECT INDEX_NAME, COLUMN_NAME FROM information_schema.STATISTICS
             WHERE {0} AND NON_UNIQUE = 0 /*M! AND COLUMN_NAME NOT IN (SELECT COLUMN_NAME
                 FROM information_schema.COLUMNS WHERE {0} AND GENERATION_EXPRESSION = 'ROW END') */
             ORDER BY SEQ_IN_INDEX",
            self.is_it()
        );
        let mut indexes = BTreeMap::<String, Vec<Option<String>>>::new();
        for row in self.database.fetch(AssertSqlSafe(select)).await? {
            // An expression has no name.
            let name: Option<String> = row.try_get_unchecked(1)?;
            let fits = |name: &String| schema.column(name).is_some_and(|column| !column.nullable);
            indexes.entry(row.try_get_unchecked(0)?).or_default().push(name.filter(fits));
        }
        let keys = indexes.into_values().filter_map(|names| names.into_iter().collect());
        let is_other = |key: &Vec<String>| !key.iter().eq(schema.key.iter().map(|part| &part.name));
        Ok(Vec::from_iter(BTreeSet::from_iter(keys.filter(is_other))))
    }

    /// Refuses a table whose writes cannot commit together with their outbox rows.
    pub async fn check_engine(&self) -> Result<()> {
        if self.capture == Capture::Outbox
            && let Some(row) = self.fact("ENGINE").await?
            && let Some(engine) = row.try_get_unchecked::<Option<&str>, _>(0)?
            && engine != "InnoDB"
        {
            refuse!(
                "table `{}` has the engine {engine}, so a row and its outbox row cannot commit together. \
                 Use binlog capture, or run: ALTER TABLE {} ENGINE = InnoDB;",
                self.name,
                sql::table(&self.name)
            );
        }
        Ok(())
    }

    /// One expression over its row in `information_schema.TABLES`.
    async fn fact(&self, expression: &str) -> Result<Option<MySqlRow>> {
        let select =
            format!("SELECT {expression} FROM information_schema.TABLES WHERE {}", self.is_it());
        Ok(self.database.fetch(AssertSqlSafe(select)).await?.pop())
    }

    /// The condition that picks its rows in `information_schema`.
    fn is_it(&self) -> String {
        let schema = self.name.schema.as_deref().map_or("DATABASE()".into(), sql::text);
        format!("TABLE_SCHEMA = {schema} AND TABLE_NAME = {}", sql::text(&self.name.table))
    }
}

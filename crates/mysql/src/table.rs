mod definition;

use anyhow::Result;
use rowrelay_change::{Capture, Key, Row, TableName};
use rowrelay_runtime::refuse;
use rowrelay_schema::{Schema, Selection, Zone, sql};
use sqlx::{AssertSqlSafe, Row as _};

use crate::database::Capped;
use crate::{Columns, Database, errno};

/// One of the user's tables, less the columns that must never leave MySQL.
#[derive(Clone)]
pub struct Table {
    pub database: Database,
    pub name: TableName,
    pub capture: Capture,
    pub columns: Columns,
    /// The config's `time_zone`.
    pub zone: Option<Zone>,
}

impl Table {
    pub fn whole(database: Database, name: TableName) -> Table {
        Table {
            database,
            name,
            capture: Capture::default(),
            columns: Columns::default(),
            zone: None,
        }
    }

    /// True only if MySQL says that there is no such table, as opposed to denying access to it.
    pub async fn is_dropped(&self) -> bool {
        let read = self
            .database
            .fetch(AssertSqlSafe(format!("SELECT 1 FROM {} WHERE FALSE", sql::table(&self.name))))
            .await;
        read.is_err_and(|error| {
            matches!(
                crate::error_number(&error),
                Some(errno::NO_SUCH_DATABASE | errno::NO_SUCH_TABLE)
            )
        })
    }
    /// Asks MySQL every time, so that a column added a moment ago is never missed.
    pub async fn schema(&self) -> Result<Schema> {
        match self.database.describe(&self.name).await? {
            Ok(schema) => self.columns.narrow(Schema { zone: self.zone, ..schema }),
            Err(error) => refuse!("{error}"),
        }
    }

    /// From InnoDB's statistics, so it can be off by half.
    pub async fn estimated_rows(&self) -> Result<u64> {
        let plan = self.database.fetch_one(AssertSqlSafe(format!(
            "EXPLAIN FORMAT=TRADITIONAL SELECT 1 FROM {}",
            sql::table(&self.name)
        )));
        Ok(plan.await?.try_get_unchecked::<Option<u64>, _>("rows")?.unwrap_or_default())
    }

    /// The last of the next `rows` keys after `after`, or `None` if the table ends sooner.
    pub async fn end_of_chunk(
        &self,
        schema: &Schema,
        after: Option<Key>,
        rows: usize,
    ) -> Result<Option<Key>> {
        let rest = Selection::Range { after, through: None };
        Ok(self.keys(schema, &rest, rows.saturating_sub(1), 1).await?.pop())
    }

    /// The same, with the keys themselves.
    pub async fn keys_of_chunk(
        &self,
        schema: &Schema,
        after: Option<Key>,
        rows: usize,
    ) -> Result<(Vec<Key>, Option<Key>)> {
        let keys = self.keys(schema, &Selection::Range { after, through: None }, 0, rows).await?;
        let through = keys.last().filter(|_| keys.len() == rows).cloned();
        Ok((keys, through))
    }

    /// The average size of the first few rows.
    pub async fn typical_row_bytes(&self, schema: &Schema) -> Result<usize> {
        let sample = self.first_rows(schema).await?;
        Ok(sample.bytes / sample.rows.len().max(1))
    }

    /// The first few rows, to try settings on.
    pub async fn sample(&self, schema: &Schema) -> Result<Vec<Row>> {
        self.first_rows(schema).await?.rows.iter().map(|row| Ok(schema.decode(row)?)).collect()
    }

    async fn first_rows(&self, schema: &Schema) -> Result<Capped> {
        let select =
            schema.select(&Selection::Range { after: None, through: None })? + " LIMIT 100";
        self.database.fetch_capped(AssertSqlSafe(select)).await
    }

    pub(crate) async fn keys(
        &self,
        schema: &Schema,
        selection: &Selection,
        skip: usize,
        limit: usize,
    ) -> Result<Vec<Key>> {
        let schema = schema.keys_only();
        let select = format!("{} LIMIT {limit} OFFSET {skip}", schema.select(selection)?);
        let results = self.database.fetch(AssertSqlSafe(select)).await?;
        results.iter().map(|result| Ok(schema.key_of(&schema.decode(result)?))).collect()
    }
}

//! Which of a table's committed changes are still in the outbox.

use anyhow::Result;
use rowrelay_change::{Capture, Key, TableName, Version};
use sqlx::{QueryBuilder, Row, query};

use crate::{Table, feeds};

impl Table {
    /// Whether one that was issued before `counter` has yet to reach the broker.
    pub async fn has_waiting_before(&self, counter: Version) -> Result<bool> {
        // Writers may quote and qualify the name, which changes nothing up to its first backtick.
        let part = self.name.table.split('`').next().unwrap_or_default();
        // One row at a time, however long the backlog.
        let mut others = vec![String::new()];
        loop {
            let mut select =
                QueryBuilder::new("SELECT table_name FROM rowrelay_outbox WHERE id < ");
            select
                .push_bind(counter.0)
                .push(" AND INSTR(LOWER(table_name), LOWER(")
                .push_bind(part);
            select.push(")) AND (table_name) NOT IN ");
            select.push_tuples(&others, |mut tuple, other| _ = tuple.push_bind(other));
            let select = select.push(" LIMIT 1").build().persistent(false);
            let Some(row) = self.database.fetch(select).await?.pop() else { return Ok(false) };
            let written: String = row.try_get_unchecked(0)?;
            if self.is_meant_by(&written).await? {
                return Ok(true);
            }
            others.push(written);
        }
    }

    /// How many name this key, spelled this way.
    pub async fn count_waiting(&self, key: &Key) -> Result<u64> {
        let select =
            "SELECT table_name, COUNT(*) FROM rowrelay_outbox WHERE row_key = ? GROUP BY 1";
        let mut count = 0;
        for row in self.database.fetch(query(select).bind(key.as_str())).await? {
            if self.is_meant_by(row.try_get_unchecked(0)?).await? {
                count += row.try_get_unchecked::<u64, _>(1)?;
            }
        }
        Ok(count)
    }

    /// Whether the relay takes this `table_name` for ours.
    async fn is_meant_by(&self, written: &str) -> Result<bool> {
        let Ok(written) = written.parse::<TableName>() else { return Ok(false) };
        let naming = self.database.naming().await?;
        if written.schema.is_some() || naming.same(&written, &self.name) {
            return Ok(naming.same(&written, &self.name));
        }
        // A bare name reaches into another schema, unless a namesake is followed too.
        let mut followed = feeds::of(&self.database, Capture::Outbox).await?;
        followed.extend(feeds::of(&self.database, Capture::Binlog).await?);
        let others = followed.values().filter(|other| !naming.same(other, &self.name));
        Ok(naming.position(&written, [&self.name].into_iter().chain(others)) == Some(0))
    }
}

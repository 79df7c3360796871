//! Empties `rowrelay_spellings`, where earlier releases kept what each store now keeps itself.

use anyhow::Result;
use rowrelay_change::{Key, SinkName, Version};
use sha2::{Digest, Sha256};
use sqlx::{AssertSqlSafe, Row};

use rowrelay_mysql::Database;

const PAGE: usize = 1000;

/// One row of the table: a key as a store spells it.
pub struct Recorded {
    pub key: Key,
    pub version: Version,
    /// The row's primary key is these two digests, in hex.
    plain: String,
    exact: String,
}

/// A walk over the table that yields the rows of some sinks.
pub struct Unmoved {
    sinks: Vec<SinkName>,
    /// The condition for the rows that are still to be read, or `None` at the end.
    rest: Option<String>,
}

impl Unmoved {
    pub fn of(sinks: Vec<SinkName>) -> Unmoved {
        Unmoved { sinks, rest: Some("TRUE".to_owned()) }
    }

    /// Returns the next rows, or `None` at the end.
    pub async fn next(&mut self, database: &Database) -> Result<Option<Vec<Recorded>>> {
        while let Some(rest) = &self.rest {
            let select = format!(
                "SELECT row_key, version, HEX(plain), HEX(exact) FROM rowrelay_spellings
                 WHERE {rest} ORDER BY plain, exact LIMIT {PAGE}"
            );
            let mut page = Vec::new();
            for row in database.fetch(AssertSqlSafe(select)).await? {
                page.push(Recorded {
                    key: Key::new(row.try_get_unchecked::<&str, _>(0)?),
                    version: Version(row.try_get_unchecked(1)?),
                    plain: row.try_get_unchecked(2)?,
                    exact: row.try_get_unchecked(3)?,
                });
            }
            self.rest = page.get(PAGE - 1).map(|Recorded { plain, exact, .. }| {
                format!("plain > x'{plain}' OR plain = x'{plain}' AND exact > x'{exact}'")
            });
            // A row names its sink only through its digests.
            page.retain(|row| self.sinks.iter().any(|sink| digest(sink, &row.key) == row.exact));
            if !page.is_empty() {
                return Ok(Some(page));
            }
        }
        Ok(None)
    }
}

/// Deletes a page that [`Unmoved::next`] returned.
pub async fn delete(database: &Database, page: &[Recorded]) -> Result<()> {
    let row = |row: &Recorded| format!("plain = x'{}' AND exact = x'{}'", row.plain, row.exact);
    let rows = Vec::from_iter(page.iter().map(row)).join(" OR ");
    database.execute(AssertSqlSafe(format!("DELETE FROM rowrelay_spellings WHERE {rows}"))).await?;
    Ok(())
}

fn digest(sink: &SinkName, key: &Key) -> String {
    let digest = Sha256::new()
        .chain_update(sink.as_str())
        .chain_update([0])
        .chain_update(key.as_str())
        .finalize();
    format!("{digest:.32X}")
}

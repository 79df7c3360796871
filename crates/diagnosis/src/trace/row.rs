//! Finds the row that a typed key means, and what MySQL has for it.

use std::time::Duration;

use anyhow::Result;
use futures::future::join_all;
use rowrelay_change::{Key, Row};
use rowrelay_engine::Mirror;
use rowrelay_runtime::{Failure, within};
use rowrelay_schema::{Kind, Schema};
use rowrelay_state::outbox;
use rowrelay_state::parked::{self, Parked};
use serde::Serialize;

use super::subject::Subject;
use crate::Seen;

/// The stores are read only afterwards, so a silent server must not hold these questions up for long.
const LIMIT: Duration = Duration::from_secs(4);

/// The row that is traced.
pub struct Located {
    pub key: Key,
    pub asked_for: Option<Key>,
    /// It is `None` while MySQL cannot be asked.
    pub schema: Option<Schema>,
    pub mysql: Seen<InMysql>,
}

/// What MySQL has for one key.
#[derive(Serialize)]
pub struct InMysql {
    pub row: Option<Row>,
    /// Why the key has no one row, though it is not absent.
    pub unreadable: Option<String>,
    pub in_outbox: u64,
    pub parked: Vec<Parked>,
}

impl Located {
    /// It fails only on a key that no row could have.
    pub async fn find(subject: &Subject, typed: &str) -> Result<Located> {
        let schema = match within(LIMIT, "MySQL", subject.projection.schema()).await {
            Ok(schema) => schema,
            Err(error) => {
                let mysql = Seen::Down { error: Failure::of(&error) };
                return Ok(Located { key: Key::new(typed), asked_for: None, schema: None, mysql });
            }
        };
        let typed = schema.parse_key(typed)?;
        let mut key = typed.clone();
        let mysql = Seen::ask("MySQL", in_mysql(subject, &schema, &mut key)).await;
        let asked_for = (typed != key).then_some(typed);
        Ok(Located { key, asked_for, schema: Some(schema), mysql })
    }

    /// Adds the row's changes that wait in the outbox or are parked.
    pub async fn add_waiting(&mut self, subject: &Subject) {
        let Seen::Up(mysql) = &mut self.mysql else { return };
        let (database, name) =
            (subject.projection.database(), subject.projection.name().to_string());
        let spellings = Vec::from_iter(self.asked_for.iter().chain([&self.key]));
        let ask = async {
            for key in spellings {
                for table in &subject.keyed {
                    mysql.in_outbox += outbox::count_waiting(table, key).await?;
                }
                mysql.parked.extend(parked::of_row(database, &name, key).await?);
            }
            Ok(())
        };
        if let Seen::Down { error } = Seen::ask("MySQL", ask).await {
            self.mysql = Seen::Down { error };
        }
    }

    /// Whether a change to this key is one to the row. A writer may spell it in any way that MySQL accepts.
    pub fn matcher(&self) -> impl Fn(&Key) -> bool {
        let folding = self.schema.as_ref().filter(|schema| ignores_spelling(schema));
        let plain = folding.map(|schema| (schema, schema.plain_spelling(&self.key)));
        move |key| match &plain {
            Some((schema, plain)) => schema.plain_spelling(key) == *plain,
            None => *key == self.key || Some(key) == self.asked_for.as_ref(),
        }
    }
}

/// It respells `key` as the row has it, or if that is gone, as a store still has it.
async fn in_mysql(subject: &Subject, schema: &Schema, key: &mut Key) -> Result<InMysql> {
    let found = read(subject, schema, key).await?;
    if found.row.is_none()
        && let Some(held) = left_behind(subject, schema, key).await
        // If MySQL has a row for that spelling, it tells the two apart.
        && read(subject, schema, &held).await?.row.is_none()
    {
        *key = held;
    }
    if let Some(row) = &found.row {
        *key = schema.key_of(row);
    }
    Ok(found)
}

async fn read(subject: &Subject, schema: &Schema, key: &Key) -> Result<InMysql> {
    let mut reading = subject.projection.read(schema, vec![key.clone()]);
    let row = reading.next().await?.into_iter().flatten().find_map(|(_, row)| row);
    let unreadable = reading.unreadable.pop().map(|(_, reason)| reason);
    Ok(InMysql { row, unreadable, in_outbox: 0, parked: Vec::new() })
}

/// The spelling under which some store still holds a row that MySQL does not have.
async fn left_behind(subject: &Subject, schema: &Schema, typed: &Key) -> Option<Key> {
    if !ignores_spelling(schema) {
        return None;
    }
    let ask = |mirror| within(LIMIT, "the store", held_spelling(mirror, schema, typed));
    // A store that does not answer is reported when it is read.
    let answers = join_all(Vec::from_iter(subject.mirrors.iter().map(ask))).await;
    answers.into_iter().flatten().flatten().next()
}

async fn held_spelling(mirror: &Mirror, schema: &Schema, typed: &Key) -> Result<Option<Key>> {
    let plain = schema.plain_spelling(typed);
    let mut keys = vec![typed.clone(), plain.clone()];
    keys.extend(mirror.store.spellings(std::slice::from_ref(&plain)).await?);
    keys.retain(|key| schema.plain_spelling(key) == plain);
    let held = mirror.store.holds(&keys).await?;
    Ok(keys.into_iter().zip(held).find_map(|(key, is_held)| is_held.then_some(key)))
}

/// Whether keys that differ only in case or accents name the same row.
fn ignores_spelling(schema: &Schema) -> bool {
    schema.key_has_spellings()
        && schema.key.iter().all(|column| match &column.kind {
            Kind::Text { collation, .. } => {
                !collation.ends_with("_cs") && !collation.contains("_as_")
            }
            _ => true,
        })
}

//! One document for each row, under a collation that ignores case.
//!
//! A writer may delete the row `Abc` as `ABC`, and name it so in the outbox. By then MySQL no
//! longer knows the spelling that the store has. So each spelling that is not plain (lower case,
//! no accents) is remembered, and a change to a key also refreshes that key's other spellings.

use std::collections::HashSet;

use anyhow::Result;
use rowrelay_change::{Change, Key, Op};
use rowrelay_mysql::spellings::{self, Spelling};
use rowrelay_schema::Schema;

use crate::{Mirror, Sink};

impl Mirror {
    /// The keys under which the store may hold these same rows.
    pub(crate) async fn other_spellings(
        &self,
        schema: &Schema,
        changes: &[Change],
    ) -> Result<Vec<Key>> {
        if !schema.key_has_spellings() {
            return Ok(Vec::new());
        }
        let plain: Vec<_> =
            changes.iter().map(|change| schema.plain_spelling(&change.key)).collect();
        let mut others = spellings::find(self.database(), self.name(), &plain).await?;
        let named: HashSet<_> = changes.iter().map(|change| &change.key).collect();
        let mut only_if_held = Vec::new();
        for (plain, change) in
            plain.into_iter().zip(changes).filter(|(plain, _)| !named.contains(plain))
        {
            // Another consumer may be writing it right now, which matters most for a delete.
            if change.op == Op::Delete { others.push(plain) } else { only_if_held.push(plain) }
        }
        let held = self.store.read(&only_if_held).await?;
        others.extend(
            only_if_held
                .into_iter()
                .zip(held)
                .filter(|(_, held)| held.content.is_some())
                .map(|(key, _)| key),
        );
        others.retain(|key| !named.contains(key));
        Ok(others)
    }

    /// Before the write, so that the store never holds a spelling that is not on record.
    pub(crate) async fn remember_spellings(
        &self,
        schema: &Schema,
        changes: &[Change],
    ) -> Result<()> {
        let upserts = changes.iter().filter(|change| change.op != Op::Delete);
        spellings::remember(self.database(), self.name(), &unusual(schema, upserts)).await
    }

    pub(crate) async fn forget_spellings(&self, schema: &Schema, changes: &[Change]) -> Result<()> {
        let deletes = changes.iter().filter(|change| change.op == Op::Delete);
        spellings::forget(self.database(), self.name(), &unusual(schema, deletes)).await
    }
}

fn unusual<'a>(schema: &Schema, changes: impl Iterator<Item = &'a Change>) -> Vec<Spelling<'a>> {
    let spelling = |change: &'a Change| Spelling {
        plain: schema.plain_spelling(&change.key),
        key: &change.key,
        version: change.version,
    };
    changes
        .filter(|_| schema.key_has_spellings())
        .map(spelling)
        .filter(|spelling| spelling.plain != *spelling.key)
        .collect()
}

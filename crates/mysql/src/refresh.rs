//! Reads rows again, with no lock, so that they neither lose to an older change nor beat a newer one.
//!
//! The danger is a writer that has a lower version and has not committed. It has already changed
//! its row, so a dirty read shows it.
//!
//! 1. Draw a version.
//! 2. Read the rows at READ UNCOMMITTED.
//! 3. Look in the outbox for uncommitted payloads of a lower version, and put their keys off. Such
//!    a writer may have put the old content back after a savepoint, to which it then rolls back.
//! 4. Read the rows at READ COMMITTED, and take those that are the same in both reads.
//! 5. Take each of the others once its committed value has changed, since that writer is then done.
//!
//! In any other order a stale row can win for good. A relation that is not a table has no such
//! writer, since all of its versions are drawn here, so it takes only steps 1 and 4.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use anyhow::Result;
use rowrelay_change::{Capture, Change, Key, Row, Version};
use rowrelay_runtime::{failpoint, taken_out};
use rowrelay_schema::{Schema, Selection};

use crate::reading::{Digest, fitting, measure};
use crate::{Reading, Relation, Table, dialect, versions};

/// The pauses, in milliseconds, before each repeat of step 5.
const PAUSES: [u64; 5] = [50, 100, 200, 400, 1000];

/// What to do about a row that has an uncommitted change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Patience {
    PutOff,
    /// Wait a second or two for its writer to commit.
    Wait,
}

/// The keys that a refresh could not take, with its version and their committed values then.
#[derive(Default)]
pub struct PutOff(HashMap<Key, (Version, Digest)>);

/// One refresh of some of a relation's rows.
pub struct Refresh<'a> {
    relation: &'a dyn Relation,
    schema: &'a Schema,
    version: Version,
    /// What step 2 saw. Once step 4 has ended it is `None`.
    dirty: Option<HashMap<Key, Digest>>,
    committed: Reading<'a>,
    put_off: PutOff,
    pauses: &'static [u64],
}

impl<'a> Refresh<'a> {
    /// Takes steps 1 to 3.
    pub async fn begin(
        relation: &'a dyn Relation,
        schema: &'a Schema,
        selection: Selection,
        patience: Patience,
    ) -> Result<Refresh<'a>> {
        let asked = if let Selection::Keys(keys) = &selection { &keys[..] } else { &[] };
        let absent = relation
            .as_table()
            .map(|table| (table, asked.iter().map(|key| (key.clone(), None)).collect()));
        let version = versions::draw(relation.database()).await?;
        failpoint("refresh.after_draw");
        let pauses = if patience == Patience::Wait { &PAUSES[..] } else { &[] };
        let (committed, put_off) = (Reading::new(relation, schema, selection), PutOff::default());
        let mut refresh =
            Refresh { relation, schema, version, dirty: None, committed, put_off, pauses };
        if let Some((table, absent)) = absent {
            refresh.dirty = Some(refresh.read_dirty(table, absent).await?);
        }
        failpoint("refresh.before_read");
        Ok(refresh)
    }

    /// Takes steps 2 and 3.
    async fn read_dirty(
        &mut self,
        table: &Table,
        mut dirty: HashMap<Key, Digest>,
    ) -> Result<HashMap<Key, Digest>> {
        let schema = self.schema;
        if let Some(selection) = &self.committed.unread {
            let (mut rows, mut bytes) = (0, 0);
            let take = |result| {
                let (digest, size) = measure(&result);
                (rows, bytes) = (rows + 1, bytes + size);
                dirty.insert(schema.decode_key(&result)?, digest);
                Ok(())
            };
            let select = schema.select(selection)?;
            let select =
                if taken_out("refresh.dirty_read") { select } else { dialect::dirty(&select) };
            table.database.for_each(select, take).await?;
            self.committed.limit = fitting(rows, bytes);
        }
        // The binlog has no writer whose version is drawn before its commit.
        if table.capture == Capture::Outbox && !taken_out("refresh.uncommitted_payloads") {
            table.remove_uncommitted(schema, self.version, &mut dirty).await?;
        }
        Ok(dirty)
    }

    /// Makes this refresh step 5 of earlier ones too. A row that is never at rest is then taken
    /// at the version of the one that put it off.
    pub fn continuing(self, put_off: PutOff) -> Refresh<'a> {
        Refresh { put_off, ..self }
    }

    /// The next few megabytes of changes: upserts for present rows, and deletes for absent keys.
    pub async fn next(&mut self) -> Result<Option<Vec<Change>>> {
        loop {
            if let Some(rows) = self.committed.next_with_digests().await? {
                self.put_off_other_spellings(&rows);
                let changes = Vec::from_iter(rows.into_iter().filter_map(|(key, row, digest)| {
                    self.take(&key, digest).map(|version| Change::observed(key, row, version))
                }));
                if !changes.is_empty() {
                    return Ok(Some(changes));
                }
            } else if !self.put_off.0.is_empty()
                && let Some(&pause) = self.pauses.split_off_first()
            {
                tokio::time::sleep(Duration::from_millis(pause)).await;
                let keys = Selection::Keys(self.put_off.keys());
                (self.dirty, self.committed) =
                    (None, Reading::new(self.relation, self.schema, keys));
            } else {
                return Ok(None);
            }
        }
    }

    pub fn version(&self) -> Version {
        self.version
    }

    /// The keys so far for which there is no one row to write, with the reason.
    pub fn take_unreadable(&mut self) -> Vec<(Key, String)> {
        std::mem::take(&mut self.committed.unreadable)
    }

    /// The caller must refresh these keys later.
    pub fn into_put_off(self) -> PutOff {
        self.put_off
    }

    /// A key that seems absent may be another spelling of a row that is being put off. It is then
    /// put off too, or it would be taken for deleted and its row forgotten.
    fn put_off_other_spellings(&mut self, rows: &[(Key, Option<Row>, Digest)]) {
        let Some(dirty) = self.dirty.as_mut().filter(|_| self.schema.key_has_spellings()) else {
            return;
        };
        let changing = rows.iter().filter(|(key, _, digest)| dirty.get(key) != Some(digest));
        let changing: HashSet<_> =
            changing.map(|(key, ..)| self.schema.plain_spelling(key)).collect();
        if !changing.is_empty() {
            dirty.retain(|key, digest| {
                digest.is_some() || !changing.contains(&self.schema.plain_spelling(key))
            });
        }
    }

    /// The version at which this committed value may be taken, if there is one.
    fn take(&mut self, key: &Key, digest: Digest) -> Option<Version> {
        let put_off = &mut self.put_off.0;
        let earlier = match &self.dirty {
            _ if self.relation.as_table().is_none() => return Some(self.version),
            Some(dirty) if dirty.get(key) == Some(&digest) => {
                put_off.remove(key);
                return Some(self.version);
            }
            Some(_) => put_off.insert(key.clone(), (self.version, digest)),
            None if put_off.get(key)?.1 != digest => put_off.remove(key),
            None => None,
        };
        earlier.filter(|&(_, then)| then != digest).map(|(version, _)| version)
    }
}

impl PutOff {
    pub fn keys(&self) -> Vec<Key> {
        self.0.keys().cloned().collect()
    }
}

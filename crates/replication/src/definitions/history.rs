//! The definitions that each table has had, by their places in the binlog.
//!
//! A version is a fact about its own place. It also holds for later places, up to the next version,
//! as far as the log has been read for DDL. The history remembers how far that is.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use rowrelay_change::TableName;
use rowrelay_state::definitions::{self, Entry};
use uuid::Uuid;

use super::definition::Definition;
use super::{Server, has_passed};
use crate::Position;

/// So many earlier versions of a table are kept for a seek.
const EARLIER_VERSIONS: usize = 16;
/// The end of what was scanned may stay this many bytes behind the reader. They are read again at its next start.
const SCAN_LAG: u64 = 4 << 20;

/// It is `None` if the table does not exist, or its definition is not known.
pub type Held = Option<Arc<Definition>>;

struct Version {
    id: Uuid,
    from: Position,
    definition: Held,
}

/// One reader's history, and what of it has yet to be stored.
#[derive(Default)]
pub struct History {
    /// The versions of each table, oldest first.
    tables: HashMap<TableName, Vec<Version>>,
    /// All DDL before this place has been applied.
    scanned_to: Option<Position>,
    is_scan_unsaved: bool,
    unsaved: Vec<Entry>,
    obsolete: Vec<Uuid>,
}

impl History {
    /// Returns `None` if it is of no use on the server that is now at `current`.
    pub async fn load(server: &Server, current: &Position) -> Result<Option<History>> {
        let Some(entries) = definitions::load(&server.source.database, &server.reader).await?
        else {
            return Ok(None);
        };
        // Shards have one definition between them.
        let (mut history, mut parsed) = (History::default(), HashMap::<String, Held>::new());
        for Entry { id, table, position, definition } in entries {
            let from = Position::resume(position, current)?;
            let Some(from) = from.filter(|from| has_passed(current, from)) else { return Ok(None) };
            let definition = definition.and_then(|text| {
                let parse = |text: &String| serde_json::from_str(text).ok().map(Arc::new);
                parsed.entry(text).or_insert_with_key(parse).clone()
            });
            match table {
                Some(table) => history.insert(table, Version { id, from, definition }),
                None => history.scanned_to = Some(from),
            }
        }
        Ok((history.scanned_to.is_some() || history.tables.is_empty()).then_some(history))
    }

    pub fn scanned_to(&self) -> Option<&Position> {
        self.scanned_to.as_ref()
    }

    pub fn tables(&self) -> impl ExactSizeIterator<Item = &TableName> {
        self.tables.keys()
    }

    /// Returns `None` if nothing is on record for that place, not even that the table is not known.
    pub fn at(&self, table: &TableName, at: &Position) -> Option<&Held> {
        self.last(table, |from| has_passed(at, from))
    }

    /// As it was before the statement that ends at a place, which may have been passed once already.
    pub fn before(&self, table: &TableName, after: &Position) -> Held {
        self.last(table, |from| has_passed(after, from) && !has_passed(from, after))?.clone()
    }

    /// What is on record for exactly this place.
    pub fn exactly_at(&self, table: &TableName, at: &Position) -> Held {
        self.last(table, |from| has_passed(at, from) && has_passed(from, at))?.clone()
    }

    fn last(&self, table: &TableName, is_meant: impl Fn(&Position) -> bool) -> Option<&Held> {
        let version = self.tables.get(table)?.iter().rfind(|version| is_meant(&version.from))?;
        Some(&version.definition)
    }

    pub fn set(&mut self, table: &TableName, from: &Position, definition: Held) -> Result<()> {
        if self.at(table, from) == Some(&definition) {
            return Ok(());
        }
        // The log after this place has not been read with this version in mind.
        if self.scanned_to.as_ref().is_none_or(|scanned_to| !has_passed(from, scanned_to)) {
            self.set_scanned_to(from);
        }
        let id = Uuid::new_v4();
        self.unsaved.push(Entry {
            id,
            table: Some(table.clone()),
            position: from.checkpoint(),
            definition: definition.as_deref().map(serde_json::to_string).transpose()?,
        });
        self.insert(table.clone(), Version { id, from: from.clone(), definition });
        Ok(())
    }

    fn insert(&mut self, table: TableName, new: Version) {
        let versions = self.tables.entry(table).or_default();
        let passed = versions.iter().rposition(|old| has_passed(&new.from, &old.from));
        match passed {
            Some(index) if has_passed(&versions[index].from, &new.from) => {
                self.obsolete.push(std::mem::replace(&mut versions[index], new).id)
            }
            _ => versions.insert(passed.map_or(0, |index| index + 1), new),
        }
    }

    pub fn set_scanned_to(&mut self, at: &Position) {
        (self.scanned_to, self.is_scan_unsaved) = (Some(at.clone()), true);
    }

    /// Moves the end of what was scanned now and then, and always out of a file that may soon be purged. Returns whether it did.
    pub fn reach(&mut self, at: &Position) -> bool {
        let is_due = self.scanned_to.as_ref().is_some_and(|scanned_to| {
            (at.file != scanned_to.file || at.offset > scanned_to.offset + SCAN_LAG)
                && has_passed(at, scanned_to)
        });
        if is_due {
            self.set_scanned_to(at);
        }
        is_due
    }

    /// Forgets the versions that a reader needs no more once it is past `saved`.
    pub fn release(&mut self, saved: &Position, is_wanted: impl Fn(&TableName) -> bool) {
        self.tables.retain(|table, versions| {
            let passed = versions.iter().take_while(|old| has_passed(saved, &old.from)).count();
            let is_gone = versions.last().is_some_and(|last| last.definition.is_none());
            let spare = match () {
                () if is_gone && passed == versions.len() => passed,
                () if is_wanted(table) => passed.saturating_sub(1 + EARLIER_VERSIONS),
                () => passed.saturating_sub(1),
            };
            self.obsolete.extend(versions.drain(..spare).map(|old| old.id));
            !versions.is_empty()
        });
    }

    pub async fn save(&mut self, server: &Server) -> Result<()> {
        let (database, reader) = (&server.source.database, &server.reader);
        if self.is_scan_unsaved || !self.unsaved.is_empty() || !self.obsolete.is_empty() {
            let scanned_to =
                self.scanned_to.as_ref().filter(|_| self.is_scan_unsaved).map(Position::checkpoint);
            definitions::save(database, reader, &self.unsaved, scanned_to, &self.obsolete).await?;
            (self.is_scan_unsaved, self.unsaved, self.obsolete) = Default::default();
        }
        Ok(())
    }
}

//! What a store is asked with, and what it answers.

use rowrelay_change::{Key, Row, Version};
use rowrelay_schema::Schema;

/// What a store has for one key.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Held {
    /// Of the row, or of its delete. Zero if the store knows of neither.
    pub version: Version,
    pub content: Option<Row>,
}

/// One step of a scan.
#[derive(Debug)]
pub struct Page {
    pub rows: Vec<(Key, Held)>,
    /// A scan that is given this goes on after these rows, in any process. It may hold a key, so
    /// it must not be logged.
    pub cursor: String,
}

/// The entries of a store to which no key leads.
#[derive(Debug, Default)]
pub struct Strays {
    /// How many of them readers may take for a row's.
    pub count: u64,
    /// The keys that the first of those were written for.
    pub keys: Vec<Key>,
    /// How many an earlier config has left under other names.
    pub leftovers: u64,
}

/// Which of the entries to which no key leads are to be deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Removal {
    Nothing,
    Strays,
    Leftovers,
}

/// A key that differs from its plain spelling, at the version that wrote or deleted its row.
#[derive(Debug)]
pub struct Spelling<'a> {
    pub plain: Key,
    pub key: &'a Key,
    pub version: Version,
}

impl<'a> Spelling<'a> {
    /// Returns `None` for a key that is plain, and so needs no record.
    pub fn of(schema: &Schema, key: &'a Key, version: Version) -> Option<Spelling<'a>> {
        let plain = schema.key_has_spellings().then(|| schema.plain_spelling(key))?;
        (plain != *key).then_some(Spelling { plain, key, version })
    }
}

/// Tells one instance of a store from the next: it changes when what was written may be gone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Generation(pub String);

/// What a store did with one change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Applied,
    /// The store already holds this version or a higher one.
    Duplicate,
    /// The same, in a store where the version that it holds may be another writer's.
    Conflict(Version),
    /// Older than the deletes that the store remembers, so the row must be read again.
    Unsure,
    /// It will never be accepted. The reason may quote row values.
    Refused(String),
}

/// A number that a store keeps beside its rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Note {
    /// The store must be unsure of any change below it.
    Floor,
    /// The store's copy of the watermark, which shows a break in MySQL's history.
    Watermark,
    /// A Rowrelay on another MySQL server raises this to ask whether the store is still in use.
    Question,
    /// The Rowrelay that uses the store copies the question here.
    Answer,
}

impl Note {
    /// The name under which it is stored.
    pub fn as_str(self) -> &'static str {
        match self {
            Note::Floor => "floor",
            Note::Watermark => "mark",
            Note::Question => "question",
            Note::Answer => "answer",
        }
    }
}

use anyhow::Result;
use async_trait::async_trait;
use chrono::TimeDelta;
use futures::stream::BoxStream;
use rowrelay_change::{Change, Key, Row, SinkName, Version};
use rowrelay_mysql::{Database, versions};
use rowrelay_schema::Schema;
use sha2::{Digest, Sha256};
use uuid::Uuid;

/// How long a store must remember a delete. A change that is nearly this old is not trusted, and
/// its row is read again.
pub const REMEMBER_DELETES: TimeDelta = TimeDelta::days(7);

/// What a store is a copy of.
pub struct Origin {
    pub installation: Uuid,
    pub schema: Schema,
    pub(crate) database: Database,
}

impl Origin {
    /// A version above that of every change committed so far.
    pub async fn draw_version(&self) -> Result<Version> {
        versions::draw(&self.database).await
    }
}

/// What a store has for one key.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Held {
    /// Of the row, or of its delete. Zero if the store knows of neither.
    pub version: Version,
    pub content: Option<Row>,
}

#[derive(Debug, serde::Serialize)]
pub struct WrongCount {
    /// The column and value; `None` for the total.
    pub group: Option<(String, String)>,
    pub right: String,
    pub published: String,
}

/// Tells one instance of a store from the next: it changes when what was written may be gone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Generation(pub String);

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
    /// The store's copy of the mark; see `History`.
    Mark,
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
            Note::Mark => "mark",
            Note::Question => "question",
            Note::Answer => "answer",
        }
    }
}

/// Somewhere that holds a copy of each row. Idempotent, and indifferent to order.
#[async_trait]
pub trait Store: Send + Sync {
    fn name(&self) -> &SinkName;

    /// Fails if the store is out of reach, or is not ours to write. Changes nothing.
    async fn check(&self, origin: &Origin) -> Result<()>;

    /// The thorough check, with some of the table's rows. It leaves nothing behind, and returns advice.
    async fn try_out(&self, origin: &Origin, _sample: &[Row]) -> Result<Vec<String>> {
        self.check(origin).await.map(|()| Vec::new())
    }

    /// Stamps what a Rowrelay made for this table with this installation, and keeps its rows.
    async fn adopt(&self, origin: &Origin) -> Result<()> {
        self.check(origin).await
    }

    /// Checks, then creates whatever is missing.
    async fn open(&self, origin: &Origin) -> Result<Generation>;

    /// One outcome for each change, in order. No key appears twice. An error is an outage.
    async fn apply(&self, schema: &Schema, changes: &[Change]) -> Result<Vec<Outcome>>;

    /// What it has for each key right now, in order.
    async fn read(&self, keys: &[Key]) -> Result<Vec<Held>>;

    /// The content that `read` should give for this row.
    fn expected(&self, schema: &Schema, key: &Key, row: Row) -> Result<Row>;

    /// The fields of that content which `read` does not give back, and so cannot be compared.
    async fn uncompared(&self, _schema: &Schema) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Fails if readers do not find all that `read` and `scan` do.
    async fn check_readable(&self, _origin: &Origin) -> Result<()> {
        Ok(())
    }

    /// Whether this content is only the bookkeeping of a row that readers no longer find.
    fn is_remnant(&self, _content: &Row) -> bool {
        false
    }

    /// Everything it has, in no order, in pages of about `rows`. A key may come twice, and one
    /// that is written meanwhile may not come. Any other that cannot be read is an error.
    fn scan<'a>(
        &'a self,
        schema: &'a Schema,
        rows: usize,
    ) -> BoxStream<'a, Result<Vec<(Key, Held)>>>;

    /// One of its numbers as it is right now. Zero if it was never raised.
    async fn note(&self, note: Note) -> Result<Version>;

    /// Raises one of its numbers. None ever falls.
    async fn raise(&self, note: Note, to: Version) -> Result<()>;

    /// The published counts that disagree with the rows it has.
    async fn wrong_counts(&self, _generation: &Generation) -> Result<Vec<WrongCount>> {
        Ok(Vec::new())
    }

    /// Why it must be rebuilt to match the config, if it must.
    async fn outdated(&self, _origin: &Origin) -> Result<Option<String>> {
        Ok(None)
    }

    /// Accepts what another tool has written as its own to replace, where that can be done in place.
    async fn take_over(&self, _origin: &Origin) -> Result<()> {
        Ok(())
    }

    /// The store may lack changes. Whatever it derives from all rows must not be shown.
    async fn doubt(&self) -> Result<()> {
        Ok(())
    }

    /// This generation has been given every row.
    async fn vouch(&self, _generation: &Generation) -> Result<()> {
        Ok(())
    }

    /// Makes what it has applied so far visible to every kind of reader.
    async fn reveal(&self) -> Result<()> {
        Ok(())
    }

    /// One small step of housekeeping.
    async fn tidy(&self) -> Result<()> {
        Ok(())
    }
}

/// A short name for some content, stable across releases.
pub fn fingerprint(content: &str) -> String {
    hex::encode(&Sha256::digest(content)[..6])
}

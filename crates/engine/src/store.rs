//! The port through which the engine reaches every store.

mod counts;
mod digests;
mod filter;
mod invalidator;
mod links;
mod values;

use std::sync::Arc;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use chrono::TimeDelta;
use futures::stream::BoxStream;
use rowrelay_change::{Change, Key, Row, SinkName, Version};
use rowrelay_mysql::versions;
use rowrelay_schema::Schema;
use sha2::{Digest as _, Sha256};
use uuid::Uuid;

pub use self::counts::{Counts, WrongCount};
pub use self::digests::{Digest, DigestPage, Digests};
pub use self::filter::Filter;
pub use self::invalidator::Invalidator;
pub use self::links::{Linked, Links, TAG_DIGITS, Tag};
pub use self::values::{Generation, Held, Note, Outcome, Page, Removal, Spelling, Strays};
use crate::Projection;

/// About the most that a store reads at once. It passes this only for the sake of one wide row.
pub const READ_BYTES: usize = 2 << 20;

/// How long a store must remember a delete. A change that is nearly this old is not trusted, and
/// its row is read again.
pub const REMEMBER_DELETES: TimeDelta = TimeDelta::days(7);

/// What a store is a copy of.
pub struct Origin {
    pub installation: Uuid,
    pub schema: Schema,
    pub(crate) projection: Arc<dyn Projection>,
}

impl Origin {
    /// A version above that of every change committed so far.
    pub async fn draw_version(&self) -> Result<Version> {
        versions::draw(self.projection.database()).await
    }

    /// The sets of columns, besides the key, that tell its rows apart.
    pub async fn unique_keys(&self) -> Result<Vec<Vec<String>>> {
        self.projection.unique_keys(&self.schema).await
    }
}

/// Somewhere that holds a copy of each row. Idempotent, and indifferent to order.
#[async_trait]
pub trait Store: Send + Sync {
    fn name(&self) -> &SinkName;

    /// Its `where`. The mirror applies it, so the store is never given a row that it hides.
    fn filter(&self) -> Option<&Filter>;

    /// Whether the content that it holds for a row may depend on this column.
    fn uses(&self, column: &str) -> bool;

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

    /// The generation that `open` would find, or `None` if it would begin one. Changes nothing.
    async fn generation(&self, origin: &Origin) -> Result<Option<Generation>>;

    /// Fails if the store has been rebuilt for another config, as a write would.
    async fn check_writer(&self) -> Result<()>;

    /// One outcome for each change, in order. No key appears twice. An error is an outage.
    async fn apply(&self, schema: &Schema, changes: &[Change]) -> Result<Vec<Outcome>>;

    /// What it has right now for the leading keys, in order: as many as fit in [`READ_BYTES`], and
    /// at least one if there are any.
    async fn read_some(&self, keys: &[Key]) -> Result<Vec<Held>>;

    /// What it has for each key right now, in order, however many bytes that takes.
    async fn read(&self, keys: &[Key]) -> Result<Vec<Held>> {
        let mut held = Vec::with_capacity(keys.len());
        while held.len() < keys.len() {
            let some = self.read_some(&keys[held.len()..]).await?;
            ensure!(!some.is_empty(), "`{}` answered for none of the keys", self.name());
            held.extend(some);
        }
        Ok(held)
    }

    /// Whether it has an entry for each key right now, in order. A scan lists every such entry.
    /// It reads no content.
    async fn holds(&self, keys: &[Key]) -> Result<Vec<bool>>;

    /// The same, but an entry whose write was cut short does not count.
    async fn holds_whole(&self, keys: &[Key]) -> Result<Vec<bool>> {
        self.holds(keys).await
    }

    /// The content that `read` should give for this row.
    fn expected(&self, schema: &Schema, key: &Key, row: Row) -> Result<Row>;

    /// Whether it lets entries expire. Only a backfill may then write rows that do not differ.
    fn expires(&self) -> bool {
        false
    }

    /// Takes out of that content what the store has let expire, as `held` shows.
    fn allow_for_expiry(&self, _expected: &mut Row, _held: &Row) {}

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

    /// Everything it has, in no order, in pages of about `rows` and at most about [`READ_BYTES`].
    /// A key may come twice, and one that is written meanwhile may not come. Any other that cannot
    /// be read is an error.
    ///
    /// It goes on after the page whose cursor is `from`, or starts over if that no longer fits.
    fn scan<'a>(
        &'a self,
        schema: &'a Schema,
        rows: usize,
        from: Option<String>,
    ) -> BoxStream<'a, Result<Page>>;

    /// Looks for the entries to which no key leads, and which a scan therefore misses. It comes
    /// after this generation has been given every row.
    async fn strays(&self, _: &Schema, _: &Generation, _: Removal) -> Result<Strays> {
        Ok(Strays::default())
    }

    /// The keys that it may hold whose plain spelling is one of these, apart from the plain ones.
    async fn spellings(&self, plain: &[Key]) -> Result<Vec<Key>>;

    /// Puts on record the spellings of rows that it already holds.
    async fn record_spellings(&self, held: &[Spelling<'_>]) -> Result<()>;

    /// Comes before `apply` writes these rows. A store whose `apply` keeps the record does nothing.
    async fn remember_spellings(&self, _upserts: &[Spelling<'_>]) -> Result<()> {
        Ok(())
    }

    /// Comes after `apply` has deleted these rows. A spelling that a later version wrote stays.
    async fn forget_spellings(&self, _deletes: &[Spelling<'_>]) -> Result<()> {
        Ok(())
    }

    /// One of its numbers as it is right now. Zero if it was never raised.
    async fn note(&self, note: Note) -> Result<Version>;

    /// Raises one of its numbers. None ever falls.
    async fn raise(&self, note: Note, to: Version) -> Result<()>;

    /// Its counts, if it keeps any.
    fn counts(&self) -> Option<&dyn Counts> {
        None
    }

    /// Its record of its rows' parents, if it can keep one.
    fn links(&self) -> Option<&dyn Links> {
        None
    }

    /// Its digests, if it can keep any.
    fn digests(&self) -> Option<&dyn Digests> {
        None
    }

    /// Itself, if it only deletes what others have cached.
    fn invalidator(&self) -> Option<&dyn Invalidator> {
        None
    }

    /// Why it must be rebuilt to match the config, if it must.
    async fn outdated(&self, _origin: &Origin) -> Result<Option<String>> {
        Ok(None)
    }

    /// Accepts what another tool has written as its own to replace, where that can be done in place.
    async fn take_over(&self, _origin: &Origin) -> Result<()> {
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

mod claim;
mod content;
mod copies;
mod counts;
mod invalidation;
mod links;
mod loss;
mod ownership;
mod place;
mod placement;
mod read;
mod scan;
mod spellings;
mod strays;
mod trial;
mod write;

use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;

use anyhow::Result;
use async_trait::async_trait;
use futures::stream::BoxStream;
use rowrelay_change::{Change, Key, Row, SinkName, Version};
use rowrelay_engine::{
    Counts, Filter, Generation, Held, Invalidator, Note, Origin, Outcome, Page, Removal, Spelling,
    Store, Strays,
};
use rowrelay_schema::Schema;

pub use self::claim::FORMATS;
use self::invalidation::Invalidation;
pub use self::place::{Name, call_on};
use self::placement::Placement;
use crate::layout::Layout;
use crate::scripts::{self, With};
use crate::{Client, Format, Settings};

/// Redis serves nobody else during a script. This many rows take a few milliseconds.
pub const SCRIPT_ROWS: usize = 250;

const RESET: &str = "Redis was wiped, or a process with another config has reset the cache";

/// One table's entries, counts and bookkeeping in Redis.
pub struct CacheStore {
    name: SinkName,
    client: Client,
    layout: Layout,
    settings: Settings,
    config_hash: String,
    placement: Mutex<Placement>,
    /// How many entries to ask for at once, going by the size of the last ones.
    wave: AtomicUsize,
    invalidation: Invalidation,
    neighbours: Box<dyn Fn() -> Vec<Settings> + Send + Sync>,
}

impl CacheStore {
    /// `owner` is the config's `name`.
    pub fn new(client: Client, owner: &str, mut settings: Settings) -> CacheStore {
        settings.count_by.sort();
        settings.count_by.dedup();
        let (layout, config_hash) =
            (Layout::new(&client, owner, &settings.prefix), settings.config_hash());
        CacheStore {
            name: settings.sink_name(),
            // The first call finds out, and declares no entry before then.
            placement: Mutex::new(Placement::Bare),
            wave: AtomicUsize::new(SCRIPT_ROWS),
            invalidation: Invalidation::new(client.clone(), layout.clone(), config_hash.clone()),
            neighbours: Box::new(Vec::new),
            client,
            layout,
            settings,
            config_hash,
        }
    }

    /// Tells it of all the config's caches, so that it takes none of their entries for its own leftovers.
    pub fn among(self, caches: impl Fn() -> Vec<Settings> + Send + Sync + 'static) -> CacheStore {
        CacheStore { neighbours: Box::new(caches), ..self }
    }

    fn invalidates(&self) -> bool {
        self.settings.format == Format::Invalidate
    }

    async fn raise_field(&self, field: &str, to: u64) -> Result<()> {
        self.client.query(self.layout.call(&scripts::RAISE, []).with((field, to))).await
    }
}

#[async_trait]
impl Store for CacheStore {
    fn name(&self) -> &SinkName {
        &self.name
    }

    fn filter(&self) -> Option<&Filter> {
        self.settings.filter.as_ref()
    }

    fn uses(&self, column: &str) -> bool {
        self.settings.uses(column)
    }

    async fn check(&self, origin: &Origin) -> Result<()> {
        self.inspect(origin).await.map(drop)
    }

    async fn try_out(&self, origin: &Origin, _sample: &[Row]) -> Result<Vec<String>> {
        self.trial(origin).await
    }

    async fn adopt(&self, origin: &Origin) -> Result<()> {
        self.restamp(origin).await
    }

    async fn open(&self, origin: &Origin) -> Result<Generation> {
        self.claim(origin).await
    }

    async fn generation(&self, origin: &Origin) -> Result<Option<Generation>> {
        let seen = self.inspect(origin).await?;
        Ok(self.is_sound(&seen).then(|| Generation(seen.field("generation").to_owned())))
    }

    async fn check_writer(&self) -> Result<()> {
        let is_ours = self.meta_field("shape").await?.is_some_and(|hash| hash == self.config_hash);
        anyhow::ensure!(is_ours, RESET);
        Ok(())
    }

    async fn apply(&self, schema: &Schema, changes: &[Change]) -> Result<Vec<Outcome>> {
        self.write(schema, changes).await
    }

    async fn read_some(&self, keys: &[Key]) -> Result<Vec<Held>> {
        self.read_rows(keys).await
    }

    async fn holds(&self, keys: &[Key]) -> Result<Vec<bool>> {
        self.have_versions(keys).await
    }

    async fn holds_whole(&self, keys: &[Key]) -> Result<Vec<bool>> {
        self.are_placed(keys).await
    }

    fn expected(&self, schema: &Schema, key: &Key, row: Row) -> Result<Row> {
        self.content_of(schema, key, &row)
    }

    fn expires(&self) -> bool {
        self.settings.ttl.is_some()
    }

    fn allow_for_expiry(&self, expected: &mut Row, held: &Row) {
        content::allow_for_expiry(expected, held);
    }

    async fn uncompared(&self, _schema: &Schema) -> Result<Vec<String>> {
        Ok(Vec::from_iter(self.invalidates().then(|| "(the application's entries)".to_owned())))
    }

    fn is_remnant(&self, content: &Row) -> bool {
        self.lacks_entry(content)
    }

    fn scan<'a>(
        &'a self,
        _schema: &'a Schema,
        rows: usize,
        from: Option<String>,
    ) -> BoxStream<'a, Result<Page>> {
        scan::pages(self, rows, from)
    }

    async fn strays(
        &self,
        schema: &Schema,
        generation: &Generation,
        removal: Removal,
    ) -> Result<Strays> {
        self.find_strays(schema, generation, removal).await
    }

    async fn spellings(&self, plain: &[Key]) -> Result<Vec<Key>> {
        self.find_spellings(plain).await
    }

    async fn record_spellings(&self, held: &[Spelling<'_>]) -> Result<()> {
        self.add_spellings(held).await
    }

    async fn note(&self, note: Note) -> Result<Version> {
        let read = redis::Cmd::hget(self.layout.named("meta"), note.as_str());
        Ok(Version(self.client.query::<Option<u64>>(read).await?.unwrap_or_default()))
    }

    async fn raise(&self, note: Note, to: Version) -> Result<()> {
        self.raise_field(note.as_str(), to.0).await
    }

    fn counts(&self) -> Option<&dyn Counts> {
        Some(self)
    }

    fn links(&self) -> Option<&dyn rowrelay_engine::Links> {
        Some(self)
    }

    fn passes_names_on(&self, schema: &Schema) -> bool {
        !self.invalidates() && !self.settings.key_is_plain(schema)
    }

    fn invalidator(&self) -> Option<&dyn Invalidator> {
        self.invalidates().then_some(self)
    }

    async fn take_over(&self, origin: &Origin) -> Result<()> {
        self.seize(origin).await
    }
}

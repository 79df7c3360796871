use anyhow::Result;
use async_trait::async_trait;
use futures::stream::BoxStream;
use rowrelay_change::{Change, Key, Row, SinkName, Version};
use rowrelay_engine::{Filter, Generation, Held, Note, Origin, Outcome, Page, Spelling, Store};
use rowrelay_schema::Schema;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::index;
use crate::ledger::{self, Entry, Ledger};
use crate::names::Names;
use crate::page_size::PageSize;
use crate::source::Uncompared;
use crate::stamp::Stamp;
use crate::{Client, Settings, document, scan};

/// How many pages of the ledger one step of housekeeping takes on, if they have expired.
const EXPIRED_PAGES_AT_ONCE: usize = 100;

/// One table's index, with its aliases and its ledger.
pub struct SearchStore {
    name: SinkName,
    owner: String,
    pub(crate) client: Client,
    pub(crate) settings: Settings,
    pub(crate) names: Names,
    pub(crate) write_alias: String,
    pub(crate) ledger: Ledger,
    pub(crate) uncompared: Uncompared,
    pub(crate) read_size: PageSize,
    /// How far `tidy` has come through the ledger.
    reapplied: Mutex<Option<Entry>>,
}

impl SearchStore {
    /// `owner` is the config's `name`.
    pub fn new(client: Client, owner: &str, settings: Settings) -> SearchStore {
        let names = Names::new(owner, &settings.index);
        SearchStore {
            name: settings.sink_name(),
            owner: owner.to_owned(),
            write_alias: names.write(&settings.writer_hash()),
            ledger: Ledger::new(client.clone(), names.ledger()),
            uncompared: Uncompared::default(),
            read_size: PageSize::default(),
            reapplied: Mutex::default(),
            names,
            client,
            settings,
        }
    }

    /// The store that writes to the index a reindex is building. It shares the ledger.
    pub(crate) fn successor(&self) -> SearchStore {
        let store = SearchStore::new(self.client.clone(), &self.owner, self.settings.clone());
        SearchStore { name: self.name.successor(), write_alias: self.names.next(), ..store }
    }

    pub(crate) fn stamp(&self, origin: &Origin) -> Stamp {
        Stamp::new(&self.owner, origin, self.settings.config_hash())
    }

    pub(crate) fn definition(&self, origin: &Origin) -> Result<Value> {
        let (settings, mappings) = self.settings.definition(&origin.schema)?;
        Ok(json!({ "settings": settings, "mappings": mappings }))
    }

    pub(crate) fn is_successor(&self) -> bool {
        self.name.predecessor().is_some()
    }
}

#[async_trait]
impl Store for SearchStore {
    fn name(&self) -> &SinkName {
        &self.name
    }

    fn filter(&self) -> Option<&Filter> {
        self.settings.filter.as_ref()
    }

    fn uses(&self, column: &str) -> bool {
        self.settings.copies(column) || self.settings.computed().any(|(_, it)| it.reads(column))
    }

    async fn check(&self, origin: &Origin) -> Result<()> {
        self.definition(origin)?;
        self.inspect(&self.stamp(origin)).await.map(drop)
    }

    async fn try_out(&self, origin: &Origin, sample: &[Row]) -> Result<Vec<String>> {
        self.trial(origin, sample).await
    }

    async fn adopt(&self, origin: &Origin) -> Result<()> {
        let (client, stamp) = (&self.client, self.stamp(origin));
        let mut indices = Vec::from_iter(index::only(self.aliased().await?, &self.names.alias)?);
        for alias in [self.names.ledger(), self.names.next()] {
            indices.extend(index::only(index::all(client, &alias).await?, &alias)?);
        }
        // If any of them cannot be adopted, none is changed.
        let stamps: Vec<_> =
            indices.iter().map(|index| stamp.adopting(index)).collect::<Result<_>>()?;
        for (mut index, stamp) in indices.into_iter().zip(stamps) {
            index.restamp(client, &stamp).await?;
        }
        Ok(())
    }

    async fn open(&self, origin: &Origin) -> Result<Generation> {
        self.ensure(origin).await
    }

    async fn generation(&self, origin: &Origin) -> Result<Option<Generation>> {
        let stamp = self.stamp(origin);
        let found = self.find(&stamp).await?.zip(self.ledger.find(&stamp).await?);
        Ok(found.map(|(index, ledger)| crate::live::generation(&index, &ledger)))
    }

    async fn check_writer(&self) -> Result<()> {
        let found = index::all(&self.client, &self.write_alias).await?;
        anyhow::ensure!(
            !found.is_empty(),
            "index `{}` is gone, or was rebuilt for another config",
            self.names.alias
        );
        Ok(())
    }

    async fn apply(&self, schema: &Schema, changes: &[Change]) -> Result<Vec<Outcome>> {
        self.write(schema, changes).await
    }

    async fn read_some(&self, keys: &[Key]) -> Result<Vec<Held>> {
        self.read_documents(keys).await
    }

    async fn holds(&self, keys: &[Key]) -> Result<Vec<bool>> {
        self.have_documents(keys).await
    }

    fn expected(&self, schema: &Schema, key: &Key, row: Row) -> Result<Row> {
        Ok(document::build(&self.settings, schema, key, &row)?.into())
    }

    async fn uncompared(&self, schema: &Schema) -> Result<Vec<String>> {
        self.uncompared_fields(schema).await
    }

    async fn check_readable(&self, origin: &Origin) -> Result<()> {
        let index = self.find(&self.stamp(origin)).await?;
        index.map_or(Ok(()), |index| self.check_readers(&index))
    }

    fn scan<'a>(
        &'a self,
        _schema: &'a Schema,
        rows: usize,
        from: Option<String>,
    ) -> BoxStream<'a, Result<Page>> {
        scan::pages(&self.client, &self.write_alias, rows, from)
    }

    async fn spellings(&self, plain: &[Key]) -> Result<Vec<Key>> {
        self.find_spellings(plain).await
    }

    async fn record_spellings(&self, held: &[Spelling<'_>]) -> Result<()> {
        self.ledger.note_spellings(held, None).await
    }

    async fn remember_spellings(&self, upserts: &[Spelling<'_>]) -> Result<()> {
        self.record_spellings(upserts).await
    }

    async fn forget_spellings(&self, deletes: &[Spelling<'_>]) -> Result<()> {
        self.ledger.note_spellings(deletes, Some(chrono::Utc::now().timestamp_millis())).await
    }

    async fn note(&self, note: Note) -> Result<Version> {
        Ok(self.ledger.deletes(&[&ledger::entry_of(note)]).await?[0].unwrap_or_default())
    }

    async fn raise(&self, note: Note, to: Version) -> Result<()> {
        self.ledger.raise(&ledger::entry_of(note), to).await
    }

    /// The index that a reindex is building takes over the links with the ledger.
    fn links(&self) -> Option<&dyn rowrelay_engine::Links> {
        if self.is_successor() { None } else { Some(&self.ledger) }
    }

    /// The ledger's digests are those of the live index.
    fn digests(&self) -> Option<&dyn rowrelay_engine::Digests> {
        if self.is_successor() { None } else { Some(self) }
    }

    async fn outdated(&self, origin: &Origin) -> Result<Option<String>> {
        self.why_outdated(origin).await
    }

    async fn reveal(&self) -> Result<()> {
        index::refresh(&self.client, &self.write_alias).await
    }

    async fn tidy(&self) -> Result<()> {
        let mut reapplied = self.reapplied.lock().await;
        for _ in 0..EXPIRED_PAGES_AT_ONCE {
            *reapplied = self.reapply_ledger(reapplied.as_ref()).await?;
            if !reapplied.as_ref().is_some_and(Entry::has_expired) {
                break;
            }
        }
        Ok(())
    }
}

use anyhow::{Context, Result};
use async_trait::async_trait;
use futures::stream::BoxStream;
use rowrelay_change::{Change, Key, Row, SinkName, Version};
use rowrelay_runtime::refuse;
use rowrelay_schema::Schema;
use rowrelay_sink::{Generation, Held, Note, Origin, Outcome, Store};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::index::{self, Index, Stamp};
use crate::ledger::{self, Entry, Ledger};
use crate::names::Names;
use crate::{Client, Settings, aliases, document, fetch, mapping, scan};

pub struct SearchStore {
    name: SinkName,
    owner: String,
    pub(crate) client: Client,
    pub(crate) settings: Settings,
    pub(crate) names: Names,
    pub(crate) write_alias: String,
    pub(crate) ledger: Ledger,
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
            write_alias: names.write(&settings.shape()),
            ledger: Ledger::new(client.clone(), names.ledger()),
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
        Stamp::new(&self.owner, origin, self.settings.shape())
    }

    pub(crate) fn definition(&self, origin: &Origin) -> Result<Value> {
        Ok(
            json!({ "settings": self.settings.settings, "mappings": mapping::derive(&self.settings, &origin.schema)? }),
        )
    }

    fn is_successor(&self) -> bool {
        self.name.predecessor().is_some()
    }

    fn check_not_retired(&self, index: &Index) -> Result<()> {
        if index.aliases.contains(&self.names.retired(&self.settings.shape())) {
            refuse!(
                "index `{}` was rebuilt for other `fields`, `mapping` or `settings`. \
                 Restart with the new config, or run `rowrelay reindex` with this one",
                self.names.alias
            );
        }
        Ok(())
    }
}

#[async_trait]
impl Store for SearchStore {
    fn name(&self) -> &SinkName {
        &self.name
    }

    async fn check(&self, origin: &Origin) -> Result<()> {
        self.definition(origin)?;
        let index = index::find(&self.client, &self.names.alias, &self.stamp(origin)).await?;
        index.map_or(Ok(()), |index| self.check_not_retired(&index))
    }

    async fn open(&self, origin: &Origin) -> Result<Generation> {
        let (stamp, definition) = (self.stamp(origin), self.definition(origin)?);
        let index = match self.is_successor() {
            true => index::find(&self.client, &self.write_alias, &stamp)
                .await?
                .context("the new index is gone")?,
            false => {
                index::ensure(
                    &self.client,
                    &self.names.alias,
                    &self.names.index(1),
                    &stamp,
                    definition.clone(),
                )
                .await?
            }
        };
        self.check_not_retired(&index)?;
        self.ledger.open(&stamp).await?;
        if !index.aliases.contains(&self.write_alias) {
            aliases::change(&self.client, &[aliases::add(&index.name, &self.write_alias)]).await?;
        }
        let added = mapping::unmapped(&definition["mappings"], &index.properties);
        if !added.is_empty() {
            let reply = self
                .client
                .put(&format!("{}/_mapping", index.name), &json!({ "properties": added }))
                .await?;
            // A field that needs new settings too must wait for the reindex that is due.
            if reply.status != 400 || index.shape == self.settings.shape() {
                reply.succeeded()?;
            }
        }
        Ok(Generation(index.uuid))
    }

    async fn apply(&self, schema: &Schema, changes: &[Change]) -> Result<Vec<Outcome>> {
        self.write(schema, changes).await
    }

    async fn read(&self, keys: &[Key]) -> Result<Vec<Held>> {
        let ids: Vec<_> = keys.iter().map(document::id).collect();
        let ids: Vec<&str> = ids.iter().map(AsRef::as_ref).collect();
        let documents = fetch::documents(&self.client, &self.write_alias, &ids).await?;
        let absent: Vec<_> = ids
            .iter()
            .zip(&documents)
            .filter(|(_, found)| found.version.is_none())
            .map(|(id, _)| *id)
            .collect();
        let mut deletes = self.ledger.deletes(&absent).await?.into_iter();
        let held = |found: fetch::Fetched| Held {
            version: found.version.or_else(|| deletes.next().flatten()).unwrap_or_default(),
            content: found.source,
        };
        Ok(documents.into_iter().map(held).collect())
    }

    fn expected(&self, schema: &Schema, key: &Key, row: Row) -> Result<Row> {
        let document = document::build(&self.settings, schema, key, &row)?;
        Ok(document.0.into_iter().map(|(field, value)| (field, value.into_owned())).collect())
    }

    fn scan<'a>(
        &'a self,
        _schema: &'a Schema,
        rows: usize,
    ) -> BoxStream<'a, Result<Vec<(Key, Held)>>> {
        scan::pages(&self.client, &self.write_alias, rows)
    }

    async fn note(&self, note: Note) -> Result<Version> {
        Ok(self.ledger.deletes(&[&ledger::entry_of(note)]).await?[0].unwrap_or_default())
    }

    async fn raise(&self, note: Note, to: Version) -> Result<()> {
        self.ledger.raise(&ledger::entry_of(note), to).await
    }

    async fn outdated(&self, origin: &Origin) -> Result<Option<String>> {
        let Some(index) = index::find(&self.client, &self.names.alias, &self.stamp(origin)).await?
        else {
            return Ok(None);
        };
        if index.shape != self.settings.shape() {
            return Ok(Some("`fields`, `mapping` or `settings` changed".to_owned()));
        }
        let retyped = mapping::retyped(&self.definition(origin)?["mappings"], &index.properties);
        Ok(retyped.map(|field| format!("the type of `{field}` changed")))
    }

    async fn reveal(&self) -> Result<()> {
        let refresh = format!("{}/_refresh", self.write_alias);
        self.client.send(elasticsearch::http::Method::Post, &refresh, None).await?.succeeded()
    }

    async fn tidy(&self) -> Result<()> {
        let mut reapplied = self.reapplied.lock().await;
        *reapplied = self.reapply_ledger(reapplied.as_ref()).await?;
        Ok(())
    }
}

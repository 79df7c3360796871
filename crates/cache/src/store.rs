mod claim;
mod loss;
mod read;
mod trial;
mod write;

use anyhow::Result;
use async_trait::async_trait;
use futures::stream::BoxStream;
use rowrelay_change::{Change, Key, Row, SinkName, Version};
use rowrelay_engine::{Generation, Held, Note, Origin, Outcome, Store, WrongCount, fingerprint};
use rowrelay_schema::Schema;
use serde_json::json;

use crate::layout::{BUCKETS, Layout};
use crate::{Client, Settings, scripts};

/// Redis serves nobody else during a script. This many rows take a few milliseconds.
const SCRIPT_ROWS: usize = 250;

pub struct CacheStore {
    name: SinkName,
    client: Client,
    layout: Layout,
    settings: Settings,
    /// Changes whenever the config asks for something else to be kept.
    shape: String,
}

impl CacheStore {
    /// `owner` is the config's `name`.
    pub fn new(client: Client, owner: &str, mut settings: Settings) -> CacheStore {
        settings.count_by.sort();
        settings.count_by.dedup();
        CacheStore {
            name: settings.sink_name(),
            layout: Layout::new(owner, &settings.prefix),
            shape: fingerprint(&json!([settings.rows, settings.count_by]).to_string()),
            client,
            settings,
        }
    }

    async fn raise_field(&self, field: &str, to: impl redis::ToRedisArgs) -> Result<()> {
        self.client.invoke(self.layout.call(&scripts::RAISE).arg(field).arg(to)).await
    }

    /// Returns the tally field, right size and published size of each count that is wrong.
    async fn recount(
        &self,
        generation: &Generation,
        then: &str,
    ) -> Result<Vec<(String, String, String)>> {
        let mut step = self.layout.call(&scripts::RECOUNT);
        step.arg(&generation.0).arg(BUCKETS).arg(then);
        loop {
            if let Some(differences) = self.client.invoke(&step).await? {
                self.check_recount().await?;
                return Ok(differences);
            }
        }
    }
}

#[async_trait]
impl Store for CacheStore {
    fn name(&self) -> &SinkName {
        &self.name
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

    async fn apply(&self, _schema: &Schema, changes: &[Change]) -> Result<Vec<Outcome>> {
        self.write(changes).await
    }

    async fn read(&self, keys: &[Key]) -> Result<Vec<Held>> {
        self.read_rows(keys).await
    }

    fn expected(&self, _schema: &Schema, _key: &Key, row: Row) -> Result<Row> {
        Ok(self.content_of(&row))
    }

    fn is_remnant(&self, content: &Row) -> bool {
        self.settings.rows && content.columns().eq([read::COUNTED])
    }

    fn scan<'a>(
        &'a self,
        schema: &'a Schema,
        rows: usize,
    ) -> BoxStream<'a, Result<Vec<(Key, Held)>>> {
        self.scan_all(schema, rows)
    }

    async fn note(&self, note: Note) -> Result<Version> {
        let read = redis::Cmd::hget(self.layout.book("meta"), note.as_str());
        Ok(Version(self.client.query::<Option<u64>>(&read).await?.unwrap_or_default()))
    }

    async fn raise(&self, note: Note, to: Version) -> Result<()> {
        self.raise_field(note.as_str(), to.0).await
    }

    async fn wrong_counts(&self, generation: &Generation) -> Result<Vec<WrongCount>> {
        let wrong = |(field, right, published): (String, _, _)| {
            let group =
                field.split_once('\0').map(|(column, value)| (column.to_owned(), value.to_owned()));
            WrongCount { group, right, published }
        };
        Ok(self.recount(generation, "compare").await?.into_iter().map(wrong).collect())
    }

    async fn take_over(&self, origin: &Origin) -> Result<()> {
        self.seize(origin).await
    }

    async fn doubt(&self) -> Result<()> {
        self.client.invoke(&self.layout.call(&scripts::WITHHOLD)).await
    }

    async fn vouch(&self, generation: &Generation) -> Result<()> {
        let published: bool =
            self.client.query(&redis::Cmd::hexists(self.layout.book("meta"), "published")).await?;
        if !published {
            self.recount(generation, "publish").await?;
            tracing::info!(sink = %self.name, "published the counts");
        }
        Ok(())
    }
}

use anyhow::Result;
use async_trait::async_trait;
use futures::future::BoxFuture;
use rowrelay_change::{Change, Key, LoggedDdl, Row, SinkName, Version};
use rowrelay_mysql::Database;
use rowrelay_schema::Schema;

use crate::Projection;

/// The receiving end of one queue.
#[async_trait]
pub trait Sink: Send + Sync {
    fn name(&self) -> &SinkName;

    fn projection(&self) -> &dyn Projection;

    fn database(&self) -> &Database {
        self.projection().database()
    }

    /// Itself, if it has a store.
    fn as_mirror(&self) -> Option<&crate::Mirror> {
        None
    }

    /// Whether it is known to keep nothing of this row.
    fn hides(&self, _schema: &Schema, _row: &Row) -> bool {
        false
    }

    /// Comes before each subscription, so that no message is taken while the sink cannot work.
    async fn open(&self) -> Result<()>;

    /// Takes the place of `open` once its table is gone, for a sink that must still send what is queued.
    async fn open_without_table(&self) -> Result<()> {
        self.open().await
    }

    /// `Ok` means that every change was applied or parked. After an error they all come again.
    async fn receive(&self, changes: Vec<Change>) -> Result<Received>;

    /// The same in two steps. The next batch begins once this has returned, and may then overtake the rest.
    async fn begin<'a>(&'a self, changes: Vec<Change>) -> Result<Receiving<'a>> {
        Ok(self.receive(changes))
    }

    /// Takes a statement on its table, between the changes before and after it.
    async fn receive_ddl(&self, _ddl: LoggedDdl) -> Result<()> {
        Ok(())
    }

    /// Takes the rows of a refresh, and returns the keys that must be read yet again.
    async fn receive_refreshed(&self, _schema: &Schema, changes: Vec<Change>) -> Result<Vec<Key>> {
        self.receive(changes).await.map(|_| Vec::new())
    }
}

/// What is left of taking a batch, once the part whose order matters is done.
pub type Receiving<'a> = BoxFuture<'a, Result<Received>>;

/// What became of a batch, other than being applied.
#[derive(Default)]
pub struct Received {
    pub duplicates: usize,
    pub parked: Vec<Key>,
    /// These were published to an exchange at which no queue wanted them.
    pub unroutable: Vec<(Key, Version)>,
    /// These would have left a store as it is, and cost it no write.
    pub skipped: Vec<(Key, Version)>,
    /// The sink's `where` did not want these. To a store they are deletes, and may be skipped too.
    pub filtered: Vec<(Key, Version)>,
}

//! The projection.

use std::ops::Range;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use async_trait::async_trait;
use rowrelay_change::{Capture, Change, Key, TableName};
use rowrelay_engine::cascade::Link;
use rowrelay_engine::{Projection, Touched};
use rowrelay_mysql::{Columns, Database, Relation, Table, errno, error_number, is_unavailable};
use rowrelay_runtime::{Refusal, Scope};
use rowrelay_schema::{Schema, Selection, sql};
use sqlx::AssertSqlSafe;
use tokio::sync::Mutex;

use crate::analysis::Analysis;
use crate::catalog::Catalog;
use crate::touch::{Touching, to_refresh};
use crate::{Definition, Explanation, columns};

/// As for a table, writers may use the old columns for a little under a second.
const LIFETIME: Duration = Duration::from_millis(900);

/// The result of a query, as a projection.
pub struct View {
    database: Database,
    definition: Definition,
    tables: Vec<Table>,
    limits: Vec<(TableName, Columns)>,
    /// When MySQL was last asked. Callers wait here for the one who is asking.
    asked: Mutex<Option<Instant>>,
    current: RwLock<Option<Arc<Current>>>,
}

/// The view as it is under one catalog.
struct Current {
    catalog: Catalog,
    analysis: Analysis,
    schema: Arc<Schema>,
}

impl View {
    /// `tables` has one for each [`Need`](crate::Need), and one for the view's own name if outbox rows may
    /// use that. `limits` are the `columns` or `exclude` of those that have a section of their own.
    pub fn new(
        database: Database,
        definition: Definition,
        tables: Vec<Table>,
        limits: Vec<(TableName, Columns)>,
    ) -> View {
        View {
            database,
            definition,
            tables,
            limits,
            asked: Mutex::default(),
            current: RwLock::default(),
        }
    }

    pub async fn explain(&self) -> Result<Explanation> {
        Ok(self.current().await?.analysis.explain())
    }

    async fn current(&self) -> Result<Arc<Current>> {
        let mut asked = self.asked.lock().await;
        if let Some(known) =
            self.known().filter(|_| asked.is_some_and(|asked| asked.elapsed() < LIFETIME))
        {
            return Ok(known);
        }
        let (now, catalog) =
            (Instant::now(), Catalog::load(&self.database, &self.definition.query.0).await?);
        let current = match self.known() {
            Some(known) if known.catalog == catalog => known,
            _ => Arc::new(
                Box::pin(self.analyse(catalog)).await.map_err(|error| self.refusal(error))?,
            ),
        };
        (*asked, *self.current.write().unwrap_or_else(PoisonError::into_inner)) =
            (Some(now), Some(current.clone()));
        Ok(current)
    }

    fn known(&self) -> Option<Arc<Current>> {
        self.current.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    async fn analyse(&self, catalog: Catalog) -> Result<Current> {
        let mut analysis = match Analysis::new(&self.definition, &catalog) {
            Ok(analysis) => analysis,
            Err(error) => return Err(self.better_reason().await.unwrap_or(error)),
        };
        analysis.forgo_links(|name, column| {
            let is_it =
                |limited: &TableName| self.table(name).is_some_and(|it| it.name == *limited);
            self.limits.iter().any(|(limited, columns)| is_it(limited) && columns.excludes(column))
        });
        for (name, input) in &analysis.tables {
            let table = self.table(name).with_context(|| {
                format!("it has come to read `{name}`, which is about to be picked up")
            })?;
            // The reader commits a write of its own before it publishes, and relies on that to come last.
            ensure!(
                table.capture == Capture::Outbox || catalog.orders_commits,
                "binlog_order_commits is OFF, so it could be read before a change in the binlog is visible. Run: \
                 SET PERSIST binlog_order_commits = ON;"
            );
            let limit = self.limits.iter().find(|(limited, _)| *limited == table.name);
            let read = analysis.names(input.uses.iter().flat_map(|&user| analysis.read(user)));
            if let Some(column) = read
                .iter()
                .find(|column| limit.is_some_and(|(_, columns)| columns.excludes(column)))
            {
                bail!(
                    "it reads `{column}` of `{name}`, which that table's `exclude` or `columns` keeps in MySQL. \
                     Leave it out of the query, `*` included, or let it out"
                );
            }
        }
        let columns = columns::describe(&self.database, &analysis)
            .await
            .map_err(|error| error.context("MySQL refuses it"))?;
        let revision = Some(analysis.revision.clone());
        let schema =
            Schema { columns, zone: self.definition.zone, revision, ..analysis.key.clone() };
        Ok(Current { catalog, analysis, schema: schema.into() })
    }

    /// A misspelling makes the analysis fail in a misleading way, and MySQL says it best.
    async fn better_reason(&self) -> Option<Error> {
        let text = &self.definition.query.0;
        let query = sql::text(text.source.get(text.bytes(0..text.len()))?);
        let prepare = format!(
            "SET @rowrelay = {query}; PREPARE rowrelay FROM @rowrelay; DEALLOCATE PREPARE rowrelay"
        );
        let error = self.database.execute(AssertSqlSafe(prepare)).await.err()?;
        let is_misspelt =
            matches!(error_number(&error), Some(errno::SYNTAX | errno::NO_SUCH_COLUMN));
        (is_misspelt && !text.source.contains(":sql_last_value"))
            .then(|| error.context("MySQL refuses it"))
    }

    fn refusal(&self, error: Error) -> Error {
        if is_unavailable(&error) || error_number(&error) == Some(errno::LOCK_WAIT_TIMEOUT) {
            return error;
        }
        anyhow!(Refusal {
            scope: Scope::Part,
            text: format!("view `{}` cannot be followed: {error:#}", self.definition.name)
        })
    }

    /// The config may spell a name otherwise than MySQL, where that ignores case.
    fn table(&self, name: &TableName) -> Option<&Table> {
        let default_schema = self.database.name();
        let fold =
            |name: &TableName| [name.schema_or(default_schema), &name.table].map(str::to_lowercase);
        let exact = self.tables.iter().find(|table| table.name.is(name, default_schema));
        exact.or_else(|| {
            self.tables
                .iter()
                .find(|table| table.name != self.definition.name && fold(&table.name) == fold(name))
        })
    }
}

impl Relation for View {
    fn database(&self) -> &Database {
        &self.database
    }

    fn select(&self, schema: &Schema, selection: &Selection) -> Result<String> {
        let current = self
            .known()
            .filter(|known| *known.schema == *schema)
            .context("the view's columns have just changed")?;
        Ok(columns::projected(&schema.columns, current.analysis.evaluation(selection)?))
    }
}

#[async_trait]
impl Projection for View {
    fn name(&self) -> &TableName {
        &self.definition.name
    }

    fn tables(&self) -> &[Table] {
        &self.tables
    }

    async fn schema(&self) -> Result<Schema> {
        Ok(Schema::clone(&self.current().await?.schema))
    }

    async fn schema_for(&self, _: &[Change]) -> Result<Arc<Schema>> {
        Ok(self.current().await?.schema.clone())
    }

    async fn project(&self, table: &TableName, changes: Vec<Change>) -> Result<Touched> {
        let (current, mut touched) = (self.current().await?, Touched::default());
        let mut inputs = current
            .analysis
            .tables
            .iter()
            .filter_map(|(name, input)| Some((self.table(name)?, input)));
        if let Some((table, input)) =
            inputs.find(|(known, _)| known.name.is(table, self.database.name()))
        {
            return Touching::run(&current.analysis, table, input, &changes).await;
        }
        for change in changes.into_iter().filter(|_| table == self.name()) {
            match current.schema.parse_key(change.key.as_str()) {
                Ok(key) => touched.changes.push(to_refresh(key, &change)),
                Err(error) => touched.malformed.push((change, error.to_string())),
            }
        }
        Ok(touched)
    }

    async fn keys(&self, _: &Schema, after: Option<Key>, places: Range<usize>) -> Result<Vec<Key>> {
        let analysis = &self.current().await?.analysis;
        analysis
            .keys(
                &self.database,
                analysis.listing(&Selection::Range { after, through: None })?,
                places,
            )
            .await
    }

    async fn fan_out(
        &self,
        origin: &str,
        range: Selection,
        limit: usize,
    ) -> Result<Option<Vec<Key>>> {
        self.current().await?.analysis.fan_out(&self.database, origin, range, limit).await
    }

    async fn links(&self, _: &Schema) -> Result<Vec<Link>> {
        Ok(self.current().await?.analysis.links())
    }

    async fn unique_keys(&self, schema: &Schema) -> Result<Vec<Vec<String>>> {
        Ok(self.current().await?.analysis.unique_keys(schema))
    }

    async fn estimated_rows(&self) -> Result<u64> {
        let analysis = &self.current().await?.analysis;
        let root = &analysis.graph.uses[analysis.paths.root.0].base.schema.table;
        Table::whole(self.database.clone(), root.clone()).estimated_rows().await
    }
}

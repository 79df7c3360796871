//! One row's recent changes, what each store holds now, and where it is stuck.

mod history;
mod subject;
mod text;

use std::time::Duration;

use anyhow::Result;
use futures::future::join_all;
use rowrelay_change::{Capture, Key, Row, SinkKind, SinkName, TableName, Version};
use rowrelay_engine::{Engine, Mirror, Pace, Reconciler, Sink};
use rowrelay_runtime::within;
use rowrelay_schema::Schema;
use rowrelay_state::outbox;
use rowrelay_state::parked::{self, Parked};
use serde::Serialize;

use self::subject::Subject;
use crate::{Finding, Seen, Setup, Status, markers};

/// How long a row that differs may take to arrive before it is called late.
const PATIENCE: Duration = Duration::from_secs(4);

/// One row, from MySQL to each of its stores.
#[derive(Serialize)]
pub struct Trace {
    table: TableName,
    key: Key,
    history: Seen<history::History>,
    mysql: Seen<InMysql>,
    stores: Vec<InStore>,
    pub findings: Vec<Finding>,
}

#[derive(Serialize)]
struct InMysql {
    row: Option<Row>,
    /// Why the key has no one row, though it is not absent.
    unreadable: Option<String>,
    in_outbox: u64,
    parked: Vec<Parked>,
}

#[derive(Serialize)]
struct InStore {
    sink: SinkName,
    /// Whether its `where` keeps the row out.
    hidden: bool,
    #[serde(flatten)]
    held: Seen<Held>,
}

#[derive(Serialize)]
struct Held {
    version: Version,
    content: Option<Row>,
    /// The name of a cache's entry, unless that is the default.
    name: Option<String>,
    /// Why a cache that has the row on record has no content for it.
    absent: Option<&'static str>,
    /// `same`, `late` or `differs`; `None` while MySQL cannot be asked.
    state: Option<&'static str>,
    fields: Vec<String>,
}

impl Trace {
    pub async fn gather(setup: &Setup, table: &TableName, key: &str) -> Result<Trace> {
        let (engine, plan) = (&setup.engine, setup.engine.plan());
        let subject = &Subject::named(setup, table)?;
        let schema = within(PATIENCE, "MySQL", subject.projection.schema()).await;
        let key = schema.as_ref().map_or(Ok(Key::new(key)), |schema| schema.parse_key(key))?;

        let sinks: Vec<_> =
            plan.sinks.iter().filter(|sink| subject.sinks.contains(sink.name())).cloned().collect();
        let mirrors = plan.mirrors.iter().filter(|mirror| subject.sinks.contains(mirror.name()));
        let stores: Vec<_> = (mirrors.clone())
            .map(|mirror| in_store(engine, mirror, schema.as_ref().ok(), &key))
            .collect();
        let journal = if engine.is_direct() { "MySQL" } else { "RabbitMQ" };
        let (Status { mut findings, .. }, history, mysql, mut stores) = tokio::join!(
            Status::of_sinks(setup, &sinks),
            Seen::ask(journal, history::of(&*engine.transport, subject, &key)),
            Seen::ask("MySQL", in_mysql(subject, &key)),
            join_all(stores),
        );
        // Only what stands in this table's way is kept. Other rows' troubles are theirs.
        let tables = subject.projection.tables();
        let reads_binlog = tables.iter().any(|table| table.capture == Capture::Binlog);
        findings.retain(|finding| {
            (finding.hop != "binlog" || reads_binlog)
                && ![
                    "parked",
                    "written_outside",
                    "core_late",
                    "leftovers",
                    "table_skipped",
                    "view_needs_old_values",
                ]
                .contains(&finding.kind)
        });

        if let (Ok(schema), Seen::Up(InMysql { row: Some(row), .. })) = (&schema, &mysql) {
            for (store, mirror) in stores.iter_mut().zip(mirrors) {
                store.hidden = mirror.hides(schema, row);
            }
        }
        let table = subject.projection.name().clone();
        let mut trace = Trace { table, key, history, mysql, stores, findings };
        trace.add_row_findings();
        Ok(trace)
    }

    fn add_row_findings(&mut self) {
        if let Seen::Up(mysql) = &self.mysql {
            for Parked { id, sink, reason, .. } in &mysql.parked {
                let problem = format!("the row is parked: {reason}");
                let next_step = format!(
                    "Mend the row, or the cause and then run `rowrelay dead-letters retry {id}`."
                );
                self.findings.push(Finding::new("parked", sink, &problem, &next_step));
            }
        }
        for InStore { sink, held, .. } in &self.stores {
            let (hop, table) = (sink.as_str(), self.table.to_string());
            let explained = self.findings.iter().any(|finding| {
                finding.hop == hop && ["parked", "pass_due"].contains(&finding.kind)
            });
            if matches!(held, Seen::Up(Held { state: Some("differs"), .. })) && !explained {
                self.findings.push(Finding::written_outside(hop, "the row differs", &table));
            }
        }
    }
}

impl Held {
    /// Leaves as the content what a reader of the cache would get.
    fn take_out_bookkeeping(&mut self) {
        let Some(mut content) = self.content.take() else { return };
        self.name = content.get(markers::NAME).and_then(|name| name.as_str()).map(String::from);
        let absent = match (content.get(markers::DIGEST), content.get(markers::EXPIRED)) {
            (Some(_), _) => "no entry: this cache only invalidates",
            (_, Some(_)) => "no entry: it has expired",
            _ => "no entry, but the row is counted",
        };
        let bookkeeping = [markers::COUNTS, markers::NAME, markers::DIGEST, markers::EXPIRED];
        content.retain(|field, _| !bookkeeping.contains(&field));
        self.content = Some(content).filter(|content| content.iter().len() > 0);
        self.absent = self.content.is_none().then_some(absent);
    }
}

async fn in_mysql(Subject { projection, keyed, .. }: &Subject, key: &Key) -> Result<InMysql> {
    let (database, schema) = (projection.database(), projection.schema().await?);
    let mut reading = projection.read(&schema, vec![key.clone()]);
    let row = reading.next().await?.into_iter().flatten().find_map(|(_, row)| row);
    let mut in_outbox = 0;
    for table in keyed {
        in_outbox += outbox::count_waiting(table, key).await?;
    }
    Ok(InMysql {
        row,
        unreadable: reading.unreadable.pop().map(|(_, reason)| reason),
        in_outbox,
        parked: parked::of_row(database, &projection.name().to_string(), key).await?,
    })
}

async fn in_store(engine: &Engine, mirror: &Mirror, schema: Option<&Schema>, key: &Key) -> InStore {
    let read = async {
        let (mut state, mut fields) = (None, Vec::new());
        if let Some(schema) = schema {
            let reconciler = Reconciler { engine, mirror, pace: &Pace::default() };
            let found = reconciler.verify_key(schema, key.clone(), PATIENCE).await?;
            state = Some(if found.has_drift() {
                "differs"
            } else if found.unjudged > 0 {
                "late"
            } else {
                "same"
            });
            fields.extend(found.differences.into_iter().flat_map(|difference| difference.fields));
        }
        let held = mirror.store.read(std::slice::from_ref(key)).await?.pop().unwrap_or_default();
        let (version, content) = (held.version, held.content);
        let mut held = Held { version, content, name: None, absent: None, state, fields };
        if mirror.name().kind() == SinkKind::Cache {
            held.take_out_bookkeeping();
        }
        Ok(held)
    };
    InStore { sink: mirror.name().clone(), hidden: false, held: Seen::ask("the store", read).await }
}

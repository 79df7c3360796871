//! `rowrelay trace`: one row's recent changes, what each store holds now, and where it is stuck.

mod history;
mod text;

use std::time::Duration;

use anyhow::Result;
use futures::future::join_all;
use rowrelay_change::{Key, Row, SinkName, TableName, Version};
use rowrelay_engine::{Mirror, Pace, Remedy, Sink, Verifier};
use rowrelay_mysql::parked::{self, Parked};
use rowrelay_mysql::{Reading, Table};
use rowrelay_runtime::within;
use rowrelay_schema::Schema;
use serde::Serialize;

use crate::status::{self, Finding, Seen};
use crate::system::System;

/// How long a row that differs may take to arrive before it is called late.
const PATIENCE: Duration = Duration::from_secs(4);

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
    in_outbox: u64,
    parked: Vec<Parked>,
}

#[derive(Serialize)]
struct InStore {
    sink: SinkName,
    #[serde(flatten)]
    held: Seen<Held>,
}

#[derive(Serialize)]
struct Held {
    version: Version,
    content: Option<Row>,
    /// `same`, `late` or `differs`; `None` while MySQL cannot be asked.
    state: Option<&'static str>,
    fields: Vec<String>,
}

pub async fn gather(system: &System, table: &TableName, key: &str) -> Result<Trace> {
    let system = &system.discover().await.unwrap_or_else(|_| system.clone());
    let config = system.table_named(table)?;
    let route = system.route(config);
    let mirrors = system.mirrors_of(config)?;
    let broker = system.broker()?;
    let schema = within(PATIENCE, "MySQL", route.table.schema()).await;
    let key = schema.as_ref().map_or(Ok(Key::new(key)), |schema| schema.parse_key(key))?;

    let (status, history, mysql, stores) = tokio::join!(
        status::gather(system),
        Seen::ask("RabbitMQ", history::of(&broker, &route.table, &key)),
        Seen::ask("MySQL", in_mysql(&route.table, &key)),
        join_all(mirrors.iter().map(|mirror| in_store(system, mirror, schema.as_ref().ok(), &key))),
    );
    // Of what `status` found, only what stands in this table's way. Other rows' troubles are theirs.
    let on_the_way = |hop: &str| {
        ["mysql", "relay", "broker", &route.table.capture.to_string()].contains(&hop)
            || route.sinks.iter().any(|sink| sink.as_str() == hop)
    };
    let mut findings = status?.findings;
    findings.retain(|finding| {
        on_the_way(&finding.hop)
            && !["parked", "written_outside", "core_late", "table_skipped"].contains(&finding.kind)
    });

    let mut trace = Trace { table: config.name.clone(), key, history, mysql, stores, findings };
    trace.add_row_findings();
    Ok(trace)
}

impl Trace {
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
        for InStore { sink, held } in &self.stores {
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

async fn in_mysql(table: &Table, key: &Key) -> Result<InMysql> {
    let (database, schema) = (&table.database, table.schema().await?);
    let rows = Reading::of_keys(database, &schema, vec![key.clone()]).next().await?;
    Ok(InMysql {
        row: rows.into_iter().flatten().find_map(|(_, row)| row),
        in_outbox: table.count_waiting(key).await?,
        parked: parked::of_row(database, &table.name.to_string(), key).await?,
    })
}

async fn in_store(system: &System, mirror: &Mirror, schema: Option<&Schema>, key: &Key) -> InStore {
    let read = async {
        let (mut state, mut fields) = (None, Vec::new());
        if let Some(schema) = schema {
            let (broker, pace) = (&system.broker()?, &Pace::default());
            let found =
                Verifier { mirror, broker, pace, remedy: Remedy::Report, patience: PATIENCE }
                    .verify_key(schema, key.clone())
                    .await?;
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
        Ok(Held { version: held.version, content: held.content, state, fields })
    };
    InStore { sink: mirror.name().clone(), held: Seen::ask("the store", read).await }
}

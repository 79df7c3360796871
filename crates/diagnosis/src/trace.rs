//! One row's recent changes, what each store holds now, and where it is stuck.

mod history;
mod row;
mod store;
mod subject;
mod text;

use anyhow::Result;
use futures::future::join_all;
use rowrelay_change::{Key, TableName};
use rowrelay_state::parked::{self, Parked};
use serde::Serialize;

use self::history::{History, Outcome};
use self::row::{InMysql, Located};
use self::store::{InStore, State};
use self::subject::Subject;
use crate::{Finding, Seen, Setup, SinkStatus, Status};

/// Findings of these kinds are about other rows, or do not stand in a row's way.
const ABOUT_OTHERS: [&str; 6] = [
    "parked",
    "written_outside",
    "core_late",
    "leftovers",
    "table_skipped",
    "view_needs_old_values",
];

/// One row, from MySQL to each of its stores.
#[derive(Serialize)]
pub struct Trace {
    table: TableName,
    /// It is spelled as it is stored.
    key: Key,
    /// The key that was typed, if that is another spelling.
    asked_for: Option<Key>,
    history: Seen<History>,
    mysql: Seen<InMysql>,
    stores: Vec<InStore>,
    sinks: Vec<SinkStatus>,
    pub findings: Vec<Finding>,
}

impl Trace {
    pub async fn gather(setup: &Setup, table: &TableName, typed: &str) -> Result<Trace> {
        let (subject, plan) = (&Subject::named(setup, table)?, setup.engine.plan());
        let sinks = plan.sinks.iter().filter(|sink| subject.sinks.contains(sink.name()));
        let sinks = Vec::from_iter(sinks.cloned());
        let (status, trace) = tokio::join!(
            Status::of_sinks(setup, &sinks),
            Box::pin(Trace::of_row(setup, subject, typed))
        );
        let Status { mut findings, sinks, .. } = status;
        findings.retain(|finding| !ABOUT_OTHERS.contains(&finding.kind));
        let mut trace = Trace { sinks, findings, ..trace? };
        trace.settle_parked();
        trace.add_row_findings();
        trace.put_differing_fields_first();
        Ok(trace)
    }

    /// Gathers all but the state of the pipeline.
    async fn of_row(setup: &Setup, subject: &Subject, typed: &str) -> Result<Trace> {
        let mut located = Located::find(subject, typed).await?;
        let stores = subject.mirrors.iter().map(|mirror| InStore::read(setup, mirror, &located));
        let stores = Vec::from_iter(stores);
        let (history, stores) =
            tokio::join!(History::read(setup, subject, &located), join_all(stores));
        // This comes last, since a change may be parked while a comparison waits for it.
        located.add_waiting(subject).await;
        let Located { key, asked_for, mysql, .. } = located;
        let (table, sinks, findings) = (subject.projection.name().clone(), Vec::new(), Vec::new());
        Ok(Trace { table, key, asked_for, history, mysql, stores, sinks, findings })
    }

    /// The history only knows that a change was parked. The dead letters and the stores tell what came of it.
    fn settle_parked(&mut self) {
        let Seen::Up(mysql) = &mut self.mysql else { return };
        let version_in =
            |sink: &str| self.stores.iter().find(|store| store.sink.as_str() == sink)?.version();
        // Such a letter is about to be cleared.
        mysql.parked.retain(|letter| version_in(&letter.sink) <= Some(letter.version));
        if let Seen::Up(history) = &mut self.history {
            history.settle(&mysql.parked, version_in);
        }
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
        let blames = Vec::from_iter(self.stores.iter().filter_map(|store| self.blame(store)));
        self.findings.extend(blames);
        if self.findings.is_empty() {
            self.findings.extend(self.unanswered());
        }
    }

    /// Why this store differs, unless a finding says so already.
    fn blame(&self, store: &InStore) -> Option<Finding> {
        let (hop, table) = (store.sink.as_str(), self.table.to_string());
        let explains = |finding: &Finding| match finding.kind {
            "parked" => finding.hop == hop || finding.hop == parked::RELAY,
            kind => kind == "pass_due" && finding.hop == hop,
        };
        if store.state != State::Differs || self.findings.iter().any(explains) {
            return None;
        }
        Some(match (&store.why, &self.history) {
            (Some(owed), _) => {
                Finding::new("pass_due", hop, owed, &format!("Run `rowrelay backfill {table}`."))
            }
            (_, Seen::Up(history)) if history.last_outcome(hop) == Some(Outcome::Dropped) => {
                let problem = "the row's last change was parked, and its dead letter was dropped";
                let next_step = format!("Mend the row, or run `rowrelay verify {table} --repair`.");
                Finding::new("letter_dropped", hop, problem, &next_step)
            }
            _ => Finding::written_outside(hop, "the row differs", &table),
        })
    }

    /// A row that could not be compared must not pass for one that is fine.
    fn unanswered(&self) -> Option<Finding> {
        let next_step = "Mend that, and trace the row again.";
        if let Seen::Down { error } = &self.mysql {
            return Some(Finding::new("failing", "mysql", &error.text, next_step));
        }
        let store = self.stores.iter().find(|store| store.state == State::Unknown)?;
        Some(Finding::new("failing", store.sink.as_str(), store.why.as_ref()?, next_step))
    }

    fn put_differing_fields_first(&mut self) {
        let fields = Vec::from_iter(self.stores.iter().flat_map(|store| store.fields.clone()));
        let in_mysql = match &mut self.mysql {
            Seen::Up(mysql) => mysql.row.as_mut(),
            Seen::Down { .. } => None,
        };
        for row in self.stores.iter_mut().filter_map(InStore::content_mut).chain(in_mysql) {
            let mut values = Vec::from_iter(row.iter().map(|(name, value)| (name, value.clone())));
            values.sort_by_key(|(name, _)| !fields.iter().any(|field| field == name));
            *row = values.into_iter().collect();
        }
    }
}

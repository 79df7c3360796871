//! The findings that need an operator although changes flow.

use super::{Finding, Findings};
use crate::{MysqlStatus, SinkRecord, SinkStatus, Work};

/// How long a change that lacked its old values stays a finding.
pub(super) const KEY_ONLY_SECONDS: u64 = 3600;

impl Findings<'_> {
    pub(super) fn notices(&mut self, mysql: &MysqlStatus) {
        let (status, setup) = (self.status, self.setup);
        if status.canal_only {
            return;
        }
        for (table, reason) in &setup.skipped {
            let problem = format!("table `{table}` matches, but is not followed: {reason}");
            self.add("table_skipped", "binlog", &problem, "Mend that, or add the table to `deny`.");
        }
        self.parked("relay", mysql.parked);
        self.old_values(mysql);
        self.unlinked(mysql);
        for sink in &status.sinks {
            match &sink.record {
                Some(record) if sink.dropped => self.dropped(sink, record),
                Some(record) => {
                    self.outdated(sink);
                    self.late_core_changes(sink);
                    self.record(sink, record);
                    self.unroutable(sink, record, mysql);
                }
                None => {}
            }
        }
    }

    fn parked(&mut self, hop: &str, count: u64) {
        if count > 0 {
            let next_step = "See why with `rowrelay dead-letters list`.";
            self.add("parked", hop, &format!("{count} parked"), next_step);
        }
    }

    fn old_values(&mut self, mysql: &MysqlStatus) {
        for route in self.setup.engine.plan().routes.values().filter(|route| route.needs_old_values)
        {
            let table = route.table.name.to_string();
            let mut memos = mysql.key_only.iter();
            if memos.any(|memo| memo.subject == table && memo.seconds_ago < KEY_ONLY_SECONDS) {
                let problem = format!(
                    "an expression reads `old` or `changed`, but updates to `{table}` came without their old values: \
                     `old` equalled `row`, and every column counted as changed"
                );
                let next_step = "Write payloads to the outbox, use binlog capture with full row images, or change the expression.";
                self.add("old_values_unknown", "relay", &problem, next_step);
            }
        }
    }

    fn dropped(&mut self, sink: &SinkStatus, record: &SinkRecord) {
        let (hop, table) = (sink.name.as_str(), &sink.table);
        if sink.name.is_subscription() {
            self.parked(hop, record.parked);
        } else if record.is_owed && !self.setup.reconciles_automatically {
            let next_step = format!("Run `rowrelay backfill {table}`, which empties it.");
            self.add("pass_due", hop, "it still has the rows of a dropped table", &next_step);
        }
    }

    fn outdated(&mut self, sink: &SinkStatus) {
        let is_reindexing = sink.progress.is_some_and(|progress| progress.work == Work::Reindex);
        let Some(why) = sink.outdated.as_ref().filter(|_| !is_reindexing) else { return };
        let (hop, table) = (sink.name.as_str(), &sink.table);
        let is_sibling = |other: &SinkStatus| {
            other.table == *table
                && other.name.kind() == sink.name.kind()
                && other.name != sink.name
        };
        let next_step = match self.status.sinks.iter().any(is_sibling) {
            true => format!("Run `rowrelay reindex {table} --sink {hop}`."),
            false => format!("Run `rowrelay reindex {table}`."),
        };
        self.add("reindex_due", hop, &format!("a reindex is due: {why}"), &next_step);
    }

    fn late_core_changes(&mut self, sink: &SinkStatus) {
        if let late @ 1.. = sink.late_core_changes {
            let problem = format!("{late} sampled core changes have not arrived in time");
            let next_step = format!(
                "Mend any other finding. If there is none, run `rowrelay verify {}`.",
                sink.table
            );
            self.add("core_late", sink.name.as_str(), &problem, &next_step);
        }
    }

    fn record(&mut self, sink: &SinkStatus, record: &SinkRecord) {
        let (hop, table) = (sink.name.as_str(), &sink.table);
        if let rows @ 1.. = record.state.drift {
            self.list.push(Finding::written_outside(hop, &format!("{rows} rows differed"), table));
        }
        self.parked(hop, record.parked);
        // A reconcile counts them anew, and until then they cannot be pruned.
        if record.leftovers > 0 && !record.is_owed {
            let problem = format!(
                "{} entries have names that it no longer uses, and are not kept up",
                record.leftovers
            );
            let next_step = "Once nothing reads them any more, run `rowrelay prune --yes`.";
            self.add("leftovers", hop, &problem, next_step);
        }
        if sink.progress.is_some_and(|progress| progress.is_running()) {
            return;
        }
        let reason = record.state.reason.as_deref().unwrap_or_default();
        if record.is_owed && sink.name.is_subscription() {
            let problem = format!("its subscribers may have missed changes: {reason}");
            let name = subscription_name(sink);
            let next_step = format!(
                "Send them every row with `rowrelay backfill {table} --subscription {name}`, \
                 or add `--dismiss`."
            );
            self.add("history_gap", hop, &problem, &next_step);
        } else if (record.is_owed || record.table_is_newer) && !self.setup.reconciles_automatically
        {
            let reason = if record.is_owed { reason } else { "the table was restored or altered" };
            let next_step = format!("Run `rowrelay backfill {table}`.");
            self.add("pass_due", hop, &format!("it may lack rows: {reason}"), &next_step);
        }
    }

    /// A subscriber need not want every change, so this is a finding only if it has never had one.
    fn unroutable(&mut self, sink: &SinkStatus, record: &SinkRecord, mysql: &MysqlStatus) {
        let name = subscription_name(sink);
        if record.unroutable > 0 && mysql.routed.iter().all(|memo| memo.subject != name) {
            let problem = format!(
                "{} messages have reached no queue, and none has ever reached one",
                record.unroutable
            );
            let next_step = format!(
                "Bind a queue to the exchange, or correct `routing_key` or `queues`. Then send the rows with \
                 `rowrelay backfill {} --subscription {name}`.",
                sink.table
            );
            self.add("unroutable", sink.name.as_str(), &problem, &next_step);
        }
    }
}

fn subscription_name(sink: &SinkStatus) -> &str {
    sink.name.as_str().split('.').nth(1).unwrap_or_default()
}

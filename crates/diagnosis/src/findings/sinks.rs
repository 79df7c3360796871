//! The findings of one sink.

use rowrelay_state::activity::Job;
use rowrelay_transport::TransportKind;

use super::{Errors, Finding, Findings};
use crate::{MysqlStatus, Setup, SinkRecord, SinkStatus, Status};

impl Findings {
    pub(super) fn sink(
        &mut self,
        sink: &SinkStatus,
        errors: &Errors,
        status: &Status,
        setup: &Setup,
        needs_consumer: bool,
    ) {
        let (hop, table) = (sink.name.as_str(), &sink.table);
        // A consumer lets go of its queue while its store is down, so that would be only a symptom.
        if let Some(refusal) = &sink.refusal {
            let is_view = setup.views.iter().any(|view| view.to_string() == *table);
            let next_step = format!(
                "Do as that says; `rowrelay preview {table}` tries it out. Its stores keep what they have until then."
            );
            self.add(if is_view { "view_refused" } else { "failing" }, hop, refusal, &next_step);
        } else if let Some(error) = &sink.store_error {
            let next_step = match status.transport {
                TransportKind::Rabbitmq => "Mend the store. Its changes wait in the queue.",
                TransportKind::Direct => {
                    "Mend the store. It then gets what it has missed from MySQL."
                }
            };
            self.add("store_down", hop, error, next_step);
        } else if !self.failing(hop, errors)
            && needs_consumer
            && sink.queue.is_none_or(|queue| queue.consumers == 0)
        {
            let next_step = "Start `rowrelay run --role sinks`. If it is running, see its log: \
                             the queue may have no leader.";
            self.add("no_consumer", hop, "nothing consumes its queue", next_step);
        }
        if let Some(why) = &sink.outdated {
            let is_sibling = |other: &SinkStatus| {
                other.table == *table
                    && other.name.kind() == sink.name.kind()
                    && other.name != sink.name
            };
            let next_step = match status.sinks.iter().any(is_sibling) {
                true => format!("Run `rowrelay reindex {table} --sink {hop}`."),
                false => format!("Run `rowrelay reindex {table}`."),
            };
            self.add("reindex_due", hop, &format!("a reindex is due: {why}"), &next_step);
        }
        if let late @ 1.. = sink.late_core_changes {
            let problem = format!("{late} sampled core changes have not arrived in time");
            let next_step =
                format!("Mend any other finding. If there is none, run `rowrelay verify {table}`.");
            self.add("core_late", hop, &problem, &next_step);
        }
    }

    /// Its other jobs fail for want of the table, so only what keeps it from ending is a finding.
    pub(super) fn dropped(&mut self, sink: &SinkStatus, jobs: &[Job], setup: &Setup) {
        let (hop, table) = (sink.name.as_str(), &sink.table);
        let ending = jobs.iter().find(|job| job.hop == hop && job.job == "end");
        if let Some(error) = ending.and_then(|job| job.error.as_deref()) {
            let problem = format!("its table was dropped, but it cannot end: {error}");
            self.add("failing", hop, &problem, "Mend that; it keeps trying by itself.");
        }
        let Some(record) = &sink.record else { return };
        if sink.name.is_subscription() {
            self.parked(hop, record.parked);
        } else if record.is_owed && !setup.reconciles_automatically {
            let next_step = format!("Run `rowrelay backfill {table}`, which empties it.");
            self.add("pass_due", hop, "it still has the rows of a dropped table", &next_step);
        }
    }

    pub(super) fn record(&mut self, sink: &SinkStatus, record: &SinkRecord, setup: &Setup) {
        let (hop, table) = (sink.name.as_str(), &sink.table);
        if let rows @ 1.. = record.state.drift {
            self.0.push(Finding::written_outside(hop, &format!("{rows} rows differed"), table));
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
        let reason = record.state.reason.as_deref().unwrap_or_default();
        if record.is_owed && sink.name.is_subscription() {
            let problem = format!("its subscribers may have missed changes: {reason}");
            let name = subscription_name(sink);
            let next_step = format!(
                "Send them every row with `rowrelay backfill {table} --subscription {name}`, \
                 or add `--dismiss`."
            );
            self.add("history_gap", hop, &problem, &next_step);
        } else if (record.is_owed || record.table_is_newer) && !setup.reconciles_automatically {
            let reason = if record.is_owed { reason } else { "the table was restored or altered" };
            let next_step = format!("Run `rowrelay backfill {table}`.");
            self.add("pass_due", hop, &format!("it may lack rows: {reason}"), &next_step);
        }
    }

    /// A subscriber need not want every change, so this is a finding only if it has never had one.
    pub(super) fn unroutable(
        &mut self,
        sink: &SinkStatus,
        record: &SinkRecord,
        mysql: &MysqlStatus,
    ) {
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

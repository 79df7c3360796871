//! The findings of one sink.

use rowrelay_mysql::activity::Job;

use super::{Finding, Findings};
use crate::config::Config;
use crate::status::{Books, MysqlStatus, SinkStatus};

impl Findings {
    pub(super) fn sink(&mut self, sink: &SinkStatus, jobs: &[Job], can_consume: bool) {
        let (hop, table) = (sink.name.as_str(), &sink.table);
        // A consumer lets go of its queue while its store is down, so that would be only a symptom.
        if let Some(error) = &sink.store_error {
            self.add("store_down", hop, error, "Mend the store. Its changes wait in the queue.");
        } else if !self.failing(hop, jobs)
            && can_consume
            && sink.queue.is_none_or(|queue| queue.consumers == 0)
        {
            let next_step = "Start `rowrelay run --role sinks`. If it is running, see its log: \
                             the queue may have no leader.";
            self.add("no_consumer", hop, "nothing consumes its queue", next_step);
        }
        if let Some(why) = &sink.outdated {
            let next_step = format!("Run `rowrelay reindex {table}`.");
            self.add("reindex_due", hop, &format!("a reindex is due: {why}"), &next_step);
        }
        if let late @ 1.. = sink.late_core_changes {
            let problem = format!("{late} sampled core changes have not arrived in time");
            let next_step =
                format!("Mend any other finding. If there is none, run `rowrelay verify {table}`.");
            self.add("core_late", hop, &problem, &next_step);
        }
    }

    pub(super) fn books(&mut self, sink: &SinkStatus, books: &Books, config: &Config) {
        let (hop, table) = (sink.name.as_str(), &sink.table);
        if let rows @ 1.. = books.state.drift {
            self.0.push(Finding::written_outside(hop, &format!("{rows} rows differed"), table));
        }
        self.parked(hop, books.parked);
        let reason = books.state.reason.as_deref().unwrap_or_default();
        if books.pass_due && sink.name.is_subscription() {
            let problem = format!("its subscribers may have missed changes: {reason}");
            let name = subscription_name(sink);
            let next_step = format!(
                "Send them every row with `rowrelay backfill {table} --subscription {name}`, \
                 or add `--dismiss`."
            );
            self.add("history_gap", hop, &problem, &next_step);
        } else if (books.pass_due || books.table_is_newer) && !config.reconcile.automatic {
            let reason = if books.pass_due { reason } else { "the table was restored or altered" };
            let next_step = format!("Run `rowrelay backfill {table}`.");
            self.add("pass_due", hop, &format!("it may lack rows: {reason}"), &next_step);
        }
    }

    /// A subscriber need not want every change, so this is a finding only if it has never had one.
    pub(super) fn unroutable(&mut self, sink: &SinkStatus, books: &Books, mysql: &MysqlStatus) {
        let name = subscription_name(sink);
        if books.unroutable > 0 && mysql.routed.iter().all(|memo| memo.subject != name) {
            let problem = format!(
                "{} messages have reached no queue, and none has ever reached one",
                books.unroutable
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

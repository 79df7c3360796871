//! The status as people read it.

use std::fmt::{self, Display, Formatter};

use rowrelay_state::activity::Waiting;
use rowrelay_state::fan_outs::Summary;

use super::{Progress, Role, Step};
use crate::{Condition, CursorStatus, Hop, MysqlStatus, Seen, SinkRecord, SinkStatus, Status};

impl Display for Status {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let hops = self.hops.iter().map(|hop| self.of_hop(hop));
        let destinations = self.destinations.iter().map(|destination| match &destination.cursor {
            Seen::Up(cursor) => vec![of_cursor(cursor)],
            Seen::Down { .. } => Vec::new(),
        });
        let details = hops.chain(self.sinks.iter().map(of_sink)).chain(destinations);
        let width = self.conditions().map(|(hop, _)| hop.chars().count()).max().unwrap_or_default();
        for ((hop, Condition { health, held_up_by, .. }), mut parts) in
            self.conditions().zip(details)
        {
            parts.extend(held_up_by.iter().map(|cause| format!("held up by {cause}")));
            let line = format!("{hop:width$}  {health:8}  {}", parts.join("; "));
            writeln!(f, "{}", line.trim_end())?;
        }
        if !self.tables_known {
            writeln!(f, "It is not known which tables match, so some sinks may be missing here.")?;
        }
        self.findings.iter().try_for_each(|finding| write!(f, "\n{finding}"))
    }
}

impl Status {
    fn of_hop(&self, hop: &Hop) -> Vec<String> {
        let mut parts = Vec::from_iter(hop.condition.doing.clone());
        parts.extend(hop.condition.waiting.map(|waiting| of_waiting(waiting, " in the outbox")));
        if let Seen::Up(MysqlStatus { binlog: Some(binlog), .. }) = &self.mysql
            && let (Some(at), Some(lag)) = (&binlog.position, binlog.lag_seconds)
            && hop.name == Role::Binlog.hop()
        {
            parts.push(format!("at {}:{}, {lag:.2} s behind", at.file, at.offset));
        }
        parts
    }
}

fn of_waiting(Waiting { changes, oldest_seconds }: Waiting, place: &str) -> String {
    let text = match changes {
        0 => return format!("no changes wait{place}"),
        1 => format!("1 change waits{place}"),
        _ => format!("{changes} changes wait{place}"),
    };
    oldest_seconds.map_or(text.clone(), |age| format!("{text}, the oldest for {age:.1} s"))
}

fn of_cursor(cursor: &CursorStatus) -> String {
    let mut parts = vec![match &cursor.client {
        Some(address) => format!("client {address}"),
        None if cursor.served => "no client".to_owned(),
        None => "not served".to_owned(),
    }];
    parts.extend(cursor.position.iter().map(|at| format!("at {}:{}", at.file, at.offset)));
    parts.extend(cursor.lag_seconds.map(|lag| format!("{lag} s behind")));
    parts.join(", ")
}

fn of_sink(sink: &SinkStatus) -> Vec<String> {
    let mut parts = vec![format!("from {}", sink.table)];
    parts.extend(sink.condition.doing.clone());
    if !sink.dropped {
        parts.extend(sink.progress.map(of_progress));
        parts.extend(sink.condition.waiting.map(|waiting| of_waiting(waiting, "")));
        parts.extend(sink.record.iter().flat_map(|record| of_record(sink, record)));
    }
    parts
}

fn of_progress(Progress { step, rows_done, estimated_rows, .. }: Progress) -> String {
    let of_all = estimated_rows.map(|rows| format!(" of about {}", rows.max(rows_done)));
    let rows = format!("{rows_done}{} rows", of_all.unwrap_or_default());
    match step {
        Step::Waiting => format!("a load is waiting, with {rows} done"),
        Step::Scanning => format!("{rows} checked in the store"),
        Step::Copying => format!("{rows} copied"),
    }
}

fn of_record(sink: &SinkStatus, record: &SinkRecord) -> Vec<String> {
    let (state, mut parts) = (&record.state, Vec::new());
    if record.is_owed {
        let reason = state.reason.as_deref().filter(|_| state.served > 0);
        parts.push(format!("reconcile owed ({})", reason.unwrap_or("first load")));
    } else if let (Some(seconds), false) = (state.checked_seconds_ago, sink.name.is_subscription())
    {
        parts.push(match state.quick_sweep {
            None => format!("last compared with MySQL {seconds} s ago"),
            Some(quick) => format!(
                "last compared with MySQL {} s ago by digests, and {seconds} s ago in full, which is due again in {} s",
                quick.seconds_ago, quick.full_due_in_seconds
            ),
        });
    }
    if let Some(Summary { changes, rows_done, tables }) = &record.fan_outs {
        let tables = tables.join(", ");
        parts.push(format!(
            "fanning out changes to {tables} ({changes} left), {rows_done} rows done"
        ));
    }
    for (count, what) in [
        (state.repaired, "repaired so far"),
        (record.unroutable, "messages reached no queue"),
        (record.put_off, "rows waiting for a lock"),
    ] {
        parts.extend((count > 0).then(|| format!("{count} {what}")));
    }
    parts
}

//! `/metrics`: what this process has counted, and the state of the whole system as `status` sees it.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::extract::State;
use metrics::{describe_counter, describe_gauge, describe_histogram, gauge};
use metrics_exporter_prometheus::formatting::sanitize_label_value;
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use rowrelay_diagnosis::{Health, Seen, Status};

use super::Console;
use super::api::Failure;

const LAG_BUCKETS: [f64; 12] =
    [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 5.0, 30.0, 300.0, 3600.0];

/// What stands before the name of a sink or a table in a series. The last is a reconcile's lease.
const NAMING_LABELS: [&str; 3] = ["{sink=\"", "{table=\"", "{role=\"pass of "];

pub fn install() -> Result<PrometheusHandle> {
    let handle = PrometheusBuilder::new().set_buckets(&LAG_BUCKETS)?.install_recorder()?;
    describe_counter!(
        "rowrelay_published_total",
        "Changes that this process has handed on, and had confirmed"
    );
    describe_counter!(
        "rowrelay_changes_total",
        "Changes that this process has applied, found to be duplicates, or parked"
    );
    describe_counter!("rowrelay_repaired_total", "Rows and counts that this process has mended");
    describe_counter!("rowrelay_trace_records_dropped_total", "Batches left out of the trace");
    describe_histogram!(
        "rowrelay_lag_seconds",
        "From the write in MySQL until the sink has the change"
    );
    describe_gauge!("rowrelay_leader", "Whether this process holds the lease of a role");
    Ok(handle)
}

/// Samples pile up until they are sorted into buckets.
pub async fn tend(handle: &PrometheusHandle) {
    loop {
        tokio::time::sleep(Duration::from_secs(2)).await;
        handle.run_upkeep();
    }
}

pub(super) async fn scrape(State(console): State<Arc<Console>>) -> Result<String, Failure> {
    let status = console.status().await?;
    // A recorder of its own each time, so that what can no longer be seen is absent rather than stale.
    let snapshot = PrometheusBuilder::new().build_recorder();
    metrics::with_local_recorder(&snapshot, || record(&status));
    Ok(without_ended(&console.prometheus.render(), &status) + &snapshot.handle().render())
}

/// The recorder cannot forget a series, so those of sinks and tables that are gone are left out here.
fn without_ended(rendered: &str, status: &Status) -> String {
    // Without MySQL it is not known which tables match.
    if !status.tables_known {
        return rendered.to_owned();
    }
    let sinks = status.sinks.iter().map(|sink| sink.name.as_str());
    let names = sinks.chain(status.tables.iter().map(String::as_str));
    let present = HashSet::<_>::from_iter(names.map(sanitize_label_value));
    let is_present = |line: &&str| {
        let labelled = NAMING_LABELS.iter().find_map(|start| line.split_once(start));
        labelled.is_none_or(|(_, rest)| {
            rest.match_indices('"').any(|(end, _)| present.contains(&rest[..end]))
        })
    };
    rendered.split_inclusive('\n').filter(is_present).collect()
}

fn record(status: &Status) {
    describe_gauge!("rowrelay_outbox_rows", "Rows in the outbox, counted up to 100,000");
    describe_gauge!("rowrelay_outbox_oldest_seconds", "The age of the oldest row in the outbox");
    describe_gauge!("rowrelay_binlog_lag_seconds", "How far the binlog reader is behind");
    describe_gauge!("rowrelay_queue_messages", "Messages that wait in a sink's queue");
    describe_gauge!("rowrelay_dead_letters", "Changes that are parked");
    describe_gauge!("rowrelay_fan_outs", "Changes that a view is applying a page at a time");
    describe_gauge!("rowrelay_canal_client", "Whether a Canal destination has a client");
    describe_gauge!(
        "rowrelay_canal_lag_seconds",
        "The age of the oldest change that a destination's client has not acknowledged"
    );
    describe_gauge!("rowrelay_finding", "Present for each finding of `rowrelay status`");
    record_conditions(status);
    if let Seen::Up(mysql) = &status.mysql {
        gauge!("rowrelay_outbox_rows").set(mysql.outbox_rows as f64);
        gauge!("rowrelay_outbox_oldest_seconds")
            .set(mysql.outbox_oldest_seconds.unwrap_or_default());
        gauge!("rowrelay_dead_letters", "sink" => "relay").set(mysql.parked as f64);
        if let Some(lag) = mysql.binlog.as_ref().and_then(|binlog| binlog.lag_seconds) {
            gauge!("rowrelay_binlog_lag_seconds").set(lag);
        }
    }
    for sink in &status.sinks {
        if let Some(queue) = sink.queue {
            gauge!("rowrelay_queue_messages", "sink" => sink.name.to_string()).set(queue.messages);
        }
        if let Some(record) = &sink.record {
            gauge!("rowrelay_dead_letters", "sink" => sink.name.to_string())
                .set(record.parked as f64);
            let fan_outs = record.fan_outs.as_ref().map_or(0, |summary| summary.changes);
            gauge!("rowrelay_fan_outs", "sink" => sink.name.to_string()).set(fan_outs as f64);
        }
    }
    for destination in &status.destinations {
        let Seen::Up(cursor) = &destination.cursor else { continue };
        let labels = [("destination", destination.name.clone())];
        gauge!("rowrelay_canal_client", &labels).set(u8::from(cursor.client.is_some()));
        if let Some(lag) = cursor.lag_seconds {
            gauge!("rowrelay_canal_lag_seconds", &labels).set(lag as f64);
        }
    }
    for finding in &status.findings {
        gauge!("rowrelay_finding", "kind" => finding.kind, "hop" => finding.hop.clone()).set(1);
    }
}

fn record_conditions(status: &Status) {
    describe_gauge!("rowrelay_health", "Present with each hop's state: fine, at_fault or unknown");
    describe_gauge!("rowrelay_waiting_changes", "Changes that wait in the outbox, or for a sink");
    describe_gauge!("rowrelay_waiting_oldest_seconds", "How long the oldest of them has waited");
    for (hop, condition) in status.conditions() {
        let state = match condition.health {
            Health::Fine => "fine",
            Health::AtFault => "at_fault",
            Health::Unknown => "unknown",
        };
        gauge!("rowrelay_health", "hop" => hop.to_owned(), "state" => state).set(1);
        if let Some(waiting) = condition.waiting {
            let labels = [("hop", hop.to_owned())];
            gauge!("rowrelay_waiting_changes", &labels).set(waiting.changes as f64);
            gauge!("rowrelay_waiting_oldest_seconds", &labels)
                .set(waiting.oldest_seconds.unwrap_or_default());
        }
    }
}

//! The part of the status that one screen shows.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use axum::response::{IntoResponse, Response};
use rowrelay_diagnosis::{Finding, Health, Hop, Seen, Status};
use rowrelay_state::activity::Waiting;
use rowrelay_transport::Record;
use serde::{Deserialize, Serialize};

use super::branch::{Branch, Shown};
use super::{Failure, Parameters};
use crate::Console;
use crate::flow::{Lags, Rate};
use crate::paging::{Names, Page};

const FINDINGS_A_PAGE: usize = 4;
const BRANCHES_A_PAGE: usize = 10;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct OverviewQuery {
    /// Whether to answer without waiting for servers that are slow.
    at_once: bool,
    filter: String,
    from: usize,
    findings_from: usize,
}

#[derive(Serialize)]
struct Overview<'a> {
    name: &'a str,
    health: Health,
    tables_known: bool,
    is_traced: bool,
    hops: &'a [Hop],
    /// The filter does not apply to them, since it would hide a cause that has another name.
    findings: Page<ShownFinding<'a>>,
    branches: Page<Shown<'a>>,
    tally: Tally,
    /// What waits for all the sinks together, if that is known for each.
    waiting: Option<Waiting>,
    binlog_lag_seconds: Option<f64>,
    published: Option<Rate>,
    lags: Option<Lags<'a>>,
}

#[derive(Serialize)]
struct ShownFinding<'a> {
    hop: &'a str,
    problem: &'a str,
    next_step: &'a str,
    holds_up: Names<'a>,
}

/// It counts the branches, whatever the filter is.
#[derive(Serialize)]
struct Tally {
    all: usize,
    at_fault: usize,
    unknown: usize,
    in_progress: usize,
}

pub async fn get(
    State(console): State<Arc<Console>>,
    wanted: Parameters<OverviewQuery>,
) -> Result<Response, Failure> {
    let Query(wanted) = wanted?;
    let status =
        if wanted.at_once { console.status_at_once().await? } else { console.status().await? };
    Ok(Json(Overview::new(&console, &status, &wanted)).into_response())
}

impl<'a> Overview<'a> {
    fn new(console: &'a Console, status: &'a Status, wanted: &OverviewQuery) -> Overview<'a> {
        let (flow, filter) = (&console.flow, wanted.filter.to_lowercase());
        let mut branches = Branch::all_of(status);
        let (tally, words) = (Tally::of(&branches), Vec::from_iter(filter.split_whitespace()));
        branches.retain(|branch| branch.matches(&words));

        let mut lines = HashMap::from([(Record::PUBLISHED, Record::PUBLISHED)]);
        for branch in &branches {
            if let Branch::Sink(sink) = branch {
                lines.insert(sink.name.as_str(), sink.kind);
            }
        }
        let shown = |branch: &Branch<'a>| branch.shown(status, flow);
        let findings = &status.findings;
        Overview {
            name: &console.subject.name,
            health: status.health,
            tables_known: status.tables_known,
            is_traced: console.subject.is_traced,
            hops: &status.hops,
            findings: Page::of(findings, wanted.findings_from, FINDINGS_A_PAGE, ShownFinding::of),
            branches: Page::of(&branches, wanted.from, BRANCHES_A_PAGE, shown),
            tally,
            waiting: waiting(status),
            binlog_lag_seconds: match &status.mysql {
                Seen::Up(mysql) => mysql.binlog.as_ref().and_then(|binlog| binlog.lag_seconds),
                Seen::Down { .. } => None,
            },
            published: flow.rate(Record::PUBLISHED),
            lags: flow.lags(&lines),
        }
    }
}

impl ShownFinding<'_> {
    fn of(finding: &Finding) -> ShownFinding<'_> {
        let Finding { hop, problem, next_step, holds_up, .. } = finding;
        ShownFinding { hop, problem, next_step, holds_up: Names::of(holds_up) }
    }
}

impl Tally {
    fn of(branches: &[Branch]) -> Tally {
        let count = |health| branches.iter().filter(|it| it.condition().health == health).count();
        Tally {
            all: branches.len(),
            at_fault: count(Health::AtFault),
            unknown: count(Health::Unknown),
            in_progress: branches.iter().filter(|branch| branch.is_in_progress()).count(),
        }
    }
}

fn waiting(status: &Status) -> Option<Waiting> {
    let mut all = status.sinks.first().map(|_| Waiting::default())?;
    for sink in &status.sinks {
        all.add(sink.condition.waiting?);
    }
    Some(all)
}

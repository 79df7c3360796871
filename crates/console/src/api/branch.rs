//! The ends of the pipeline: the sinks and the Canal destinations.

use rowrelay_diagnosis::{
    Condition, CursorStatus, DestinationStatus, Health, Progress, Seen, SinkStatus, Source, Status,
};
use rowrelay_state::fan_outs::Summary;
use serde::Serialize;

use crate::flow::{Flow, Rate};
use crate::paging::Names;

/// A sink or a destination.
#[derive(Clone, Copy)]
pub enum Branch<'a> {
    Sink(&'a SinkStatus),
    Destination(&'a DestinationStatus),
}

/// What the page shows of a [`Branch`].
#[derive(Serialize)]
pub struct Shown<'a> {
    name: &'a str,
    #[serde(flatten)]
    condition: &'a Condition,
    /// That of its first finding, which may be on another page of them.
    problem: Option<&'a str>,
    #[serde(flatten)]
    details: Details<'a>,
}

#[derive(Serialize)]
#[serde(tag = "branch", rename_all = "snake_case")]
enum Details<'a> {
    Sink {
        table: &'a str,
        source: Source,
        reads: Names<'a>,
        progress: Option<Progress>,
        fan_outs: Option<&'a Summary>,
        rate: Option<Rate>,
    },
    Destination {
        cursor: Option<&'a CursorStatus>,
    },
}

impl<'a> Branch<'a> {
    /// Lists those at fault first, then those that are unknown, and then those that are being filled.
    pub fn all_of(status: &'a Status) -> Vec<Branch<'a>> {
        let destinations = status.destinations.iter().map(Branch::Destination);
        let mut all = Vec::from_iter(status.sinks.iter().map(Branch::Sink).chain(destinations));
        all.sort_by_key(|branch| {
            let health = branch.condition().health;
            (health != Health::AtFault, health != Health::Unknown, !branch.is_in_progress())
        });
        all
    }

    pub fn condition(self) -> &'a Condition {
        match self {
            Branch::Sink(sink) => &sink.condition,
            Branch::Destination(destination) => &destination.condition,
        }
    }

    pub fn is_in_progress(self) -> bool {
        matches!(self, Branch::Sink(sink) if sink.progress.is_some_and(|it| it.is_running()))
    }

    /// Whether each word is in its name, in that of one of its tables, or says what sort it is.
    /// The words are in lower case.
    pub fn matches(self, words: &[&str]) -> bool {
        let mut names = vec![self.name()];
        match self {
            Branch::Sink(sink) => {
                names.extend(sink.reads.iter().chain([&sink.table]).map(String::as_str));
                names.push(match sink.source {
                    Source::Table => "",
                    Source::View => "views",
                    Source::Shards => "shards",
                });
            }
            Branch::Destination(_) => names.push("destinations"),
        }
        let text = names.join(" ").to_lowercase();
        words.iter().all(|word| text.contains(word))
    }

    pub fn shown(self, status: &'a Status, flow: &Flow) -> Shown<'a> {
        let name = self.name();
        let details = match self {
            Branch::Sink(sink) => Details::Sink {
                table: &sink.table,
                source: sink.source,
                reads: Names::of(&sink.reads),
                progress: sink.progress,
                fan_outs: sink.record.as_ref().and_then(|record| record.fan_outs.as_ref()),
                rate: flow.rate(name),
            },
            Branch::Destination(destination) => Details::Destination {
                cursor: match &destination.cursor {
                    Seen::Up(cursor) => Some(cursor),
                    Seen::Down { .. } => None,
                },
            },
        };
        let finding = status.findings.iter().find(|finding| finding.hop == name);
        let problem = finding.map(|finding| finding.problem.as_str());
        Shown { name, condition: self.condition(), problem, details }
    }

    fn name(self) -> &'a str {
        match self {
            Branch::Sink(sink) => sink.name.as_str(),
            Branch::Destination(destination) => &destination.hop,
        }
    }
}

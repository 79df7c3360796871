//! The findings of sinks that fail or fall behind for a reason of their own.

use std::collections::HashMap;

use rowrelay_runtime::Failure;
use rowrelay_state::activity::{Job, Waiting};

use super::roles::KEEPS_TRYING;
use super::{Finding, Findings};
use crate::status::Server;
use crate::{MysqlStatus, Role, SinkStatus, Source};

/// A store takes a batch in far less than this.
const SLOW_SECONDS: f64 = 10.0;
const LATE_SECONDS: f64 = 30.0;

impl Findings<'_> {
    pub(super) fn sinks(&mut self, mysql: &MysqlStatus) {
        let status = self.status;
        let jobs = mysql.jobs.iter().map(|job| ((&*job.hop, &*job.job), job));
        let jobs: HashMap<_, &Job> = jobs.collect();
        let can_consume =
            !self.is_faulty(Server::Broker) && !self.has_finding_at(Role::Sinks.hop());
        let mut working = Vec::new();
        for sink in &status.sinks {
            let job = |name: &'static str| jobs.get(&(sink.name.as_str(), name)).copied();
            if let Some(refusal) = &sink.refusal {
                let finding = refused(sink, refusal);
                self.share(without_own_names(sink, &finding.problem), finding);
            } else if let Some((kind, error)) = self.failure(sink, job("end")) {
                let finding =
                    Finding::of_error(kind, sink.name.as_str(), &error.text, KEEPS_TRYING);
                // One broken connection gives a reset here and a broken pipe there.
                let cause = match error.of_store_server {
                    true => Server::of(sink.name.kind()).hop().to_owned(),
                    false => without_own_names(sink, &finding.problem),
                };
                self.share(cause, finding);
            } else if can_consume && !sink.dropped && !self.lacks_server(sink) {
                working.push((sink, job("consume").and_then(|job| job.in_hand.oldest_seconds)));
            }
        }
        for (sink, batch_seconds) in working {
            if let Some(finding) = self.delay(sink, batch_seconds) {
                self.share(Server::of(sink.name.kind()).hop().to_owned(), finding);
            }
        }
    }

    fn lacks_server(&self, sink: &SinkStatus) -> bool {
        self.is_faulty(Server::Mysql) || self.is_faulty(Server::of(sink.name.kind()))
    }

    /// Returns the sink's own error, with the kind of finding that it makes.
    fn failure(&self, sink: &SinkStatus, ending: Option<&Job>) -> Option<(&'static str, Failure)> {
        if self.is_down(Server::of(sink.name.kind())) {
            return None;
        }
        if let Some(error) =
            sink.store_error.as_ref().filter(|error| !self.comes_of_slowness(error))
        {
            return Some(("store_down", error.clone()));
        }
        let error = match sink.dropped {
            _ if self.is_down(Server::Broker) => return None,
            // Its other jobs fail for want of the table.
            true => {
                let error = ending?.error.clone()?;
                Failure {
                    text: format!("its table was dropped, but it cannot end: {error}"),
                    ..error
                }
            }
            false => self.error_of(sink.name.as_str())?.clone(),
        };
        Some(("failing", error))
    }

    fn delay(&self, sink: &SinkStatus, batch_seconds: Option<f64>) -> Option<Finding> {
        let (hop, server) = (sink.name.as_str(), Server::of(sink.name.kind()).title());
        let Waiting { changes, oldest_seconds } = sink.condition.waiting.unwrap_or_default();
        if !self.setup.engine.is_direct() && sink.queue.is_none_or(|queue| queue.consumers == 0) {
            let next_step = "The `sinks` role is running. If this lasts, see its log: it may have an \
                             older config, or the queue may have no leader.";
            Some(Finding::new("no_consumer", hop, "nothing consumes its queue", next_step))
        } else if let Some(seconds) = batch_seconds.filter(|seconds| *seconds >= SLOW_SECONDS) {
            let mut problem = format!("a write to {server} has been under way for {seconds:.0} s");
            if changes > 1 {
                problem += &format!(", and {changes} changes wait");
            }
            let next_step = match sink.source {
                Source::Table => {
                    format!("See whether {server} is short of disk, memory or write capacity.")
                }
                _ => format!(
                    "See whether {server} is overloaded, or MySQL is slow to run the sink's query."
                ),
            };
            Some(Finding::new("slow", hop, &problem, &next_step))
        } else {
            let seconds = oldest_seconds.filter(|seconds| *seconds >= LATE_SECONDS)?;
            let problem = format!("{changes} changes wait for it, the oldest for {seconds:.0} s");
            let next_step = format!(
                "If that number is falling, a backlog is draining. If not, {server} takes changes more slowly than they come."
            );
            Some(Finding::new("sink_late", hop, &problem, &next_step))
        }
    }
}

fn refused(sink: &SinkStatus, refusal: &str) -> Finding {
    let kind = if sink.source == Source::View { "view_refused" } else { "failing" };
    let mut finding = Finding::of_error(kind, sink.name.as_str(), refusal, "Do as that says.");
    finding.next_step += &format!(
        " `rowrelay preview {}` tries it out. Its stores keep what they have until then.",
        sink.table
    );
    finding
}

/// Leaves out the quoted names of the sink's own index or prefix, so that its problem equals that
/// of another sink with the same fault.
fn without_own_names(sink: &SinkStatus, problem: &str) -> String {
    let (_, target) = sink.name.as_str().split_once('.').unwrap_or_default();
    let parts = problem.split('`').enumerate();
    parts
        .filter(|(place, part)| place % 2 == 0 || !part.contains(target))
        .map(|(_, part)| part)
        .collect()
}

//! From what the servers and the jobs said to the causes, each with its next step.
//!
//! They are looked for from the ground up: the servers, the roles, and then each sink and
//! destination. What an earlier finding explains is not reported again.

mod destinations;
mod finding;
mod leftovers;
mod notices;
mod roles;
mod servers;
mod sinks;
mod views;

use std::collections::HashMap;

pub use self::finding::Finding;
pub use self::views::ways_to_old_values;
use rowrelay_runtime::Failure;

use crate::status::Server;
use crate::{MysqlStatus, Role, Seen, Setup, Status};

/// The findings so far, and what they are drawn from.
struct Findings<'a> {
    status: &'a Status,
    setup: &'a Setup,
    /// The last error of each hop that has one.
    errors: HashMap<&'a str, &'a Failure>,
    list: Vec<Finding>,
    /// The place in the list of each finding that other hops may share, by its kind and cause.
    causes: HashMap<(&'static str, String), usize>,
}

pub fn of(status: &Status, setup: &Setup) -> Vec<Finding> {
    let (errors, list, causes) = Default::default();
    let mut findings = Findings { status, setup, errors, list, causes };
    if let Seen::Up(MysqlStatus { foreign: Some(why), .. }) = &status.mysql {
        // Whatever else is found would be about another installation.
        let finding =
            Finding::new("wrong_installation", "mysql", why, "Nothing is followed until then.");
        return vec![finding.holding_up(findings.behind_server(Server::Mysql))];
    }
    findings.servers();
    if let Seen::Up(mysql) = &status.mysql {
        // In reverse, so that of a hop's jobs the first one counts.
        let jobs = mysql.jobs.iter().rev().filter(|job| job.job != Role::PULSE);
        findings.errors.extend(jobs.filter_map(|job| Some((&*job.hop, job.error.as_ref()?))));
        findings.roles(mysql);
        findings.sinks(mysql);
        findings.destinations();
        findings.late_sources(mysql);
        findings.notices(mysql);
        findings.leftovers(&mysql.unused);
    }
    findings.list
}

impl<'a> Findings<'a> {
    fn error_of(&self, hop: &str) -> Option<&'a Failure> {
        self.errors.get(hop).copied().filter(|error| !self.comes_of_slowness(error))
    }

    fn add(&mut self, kind: &'static str, hop: &str, problem: &str, next_step: &str) {
        self.list.push(Finding::new(kind, hop, problem, next_step));
    }

    /// Adds a finding, unless another hop has one of the same kind and cause. The two then share that.
    fn share(&mut self, cause: String, finding: Finding) {
        let place = *self.causes.entry((finding.kind, cause)).or_insert(self.list.len());
        match self.list.get_mut(place) {
            Some(first) => first.absorb(finding),
            None => self.list.push(finding),
        }
    }

    fn has_finding_at(&self, hop: &str) -> bool {
        self.list.iter().flat_map(Finding::parts).any(|finding| finding.hop == hop)
    }
}

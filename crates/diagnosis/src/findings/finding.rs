//! One finding, and its text.

use std::fmt;

use rowrelay_runtime::abridged;
use serde::Serialize;

/// A finding's text names this many of the hops that it holds up.
const NAMED_HOPS: usize = 5;

/// One cause of trouble, and what to do about it.
#[derive(Serialize)]
pub struct Finding {
    /// Stable, for scripts.
    pub kind: &'static str,
    pub hop: String,
    pub problem: String,
    pub next_step: String,
    /// The other hops that do not work for this cause.
    pub holds_up: Vec<String>,
    /// The error that it was made from.
    #[serde(skip)]
    pub(crate) error: Option<String>,
    /// The findings of those other hops that have the same fault themselves.
    #[serde(skip)]
    shared_by: Vec<Finding>,
}

impl Finding {
    pub(crate) fn new(kind: &'static str, hop: &str, problem: &str, next_step: &str) -> Finding {
        Finding {
            kind,
            hop: hop.to_owned(),
            problem: problem.to_owned(),
            next_step: next_step.to_owned(),
            holds_up: Vec::new(),
            error: None,
            shared_by: Vec::new(),
        }
    }

    /// An error that knows its remedy gives it after its first sentence. Any other gets `usual_step`.
    pub(crate) fn of_error(
        kind: &'static str,
        hop: &str,
        error: &str,
        usual_step: &str,
    ) -> Finding {
        let is_unquoted =
            |&(at, _): &(usize, &str)| error[..at].matches('`').count().is_multiple_of(2);
        let finding = match error.match_indices(". ").find(is_unquoted) {
            Some((at, stop)) => {
                let remedy = error[at + stop.len()..].trim_end_matches('.');
                Finding::new(kind, hop, &error[..at], &format!("{remedy}."))
            }
            None => Finding::new(kind, hop, error, usual_step),
        };
        Finding { error: Some(error.to_owned()), ..finding }
    }

    pub(crate) fn written_outside(hop: &str, what: &str, table: &str) -> Finding {
        let problem = format!(
            "{what} with no change on its way: MySQL was written outside the outbox, or the store by hand"
        );
        let next_step = format!(
            "Find that writer, and have it add an outbox row or use binlog capture. Then run `rowrelay verify {table} --repair`."
        );
        Finding::new("written_outside", hop, &problem, &next_step)
    }

    pub(crate) fn holding_up(self, holds_up: Vec<String>) -> Finding {
        Finding { holds_up, ..self }
    }

    /// The finding of each hop that has this fault.
    pub(crate) fn parts(&self) -> impl Iterator<Item = &Finding> {
        std::iter::once(self).chain(&self.shared_by)
    }

    /// Takes in another hop's finding of the same cause.
    pub(super) fn absorb(&mut self, other: Finding) {
        for hop in std::iter::once(&other.hop).chain(&other.holds_up) {
            if !self.holds_up.contains(hop) {
                self.holds_up.push(hop.clone());
            }
        }
        self.shared_by.push(other);
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A parked row's reason may quote the row, which must not drive the terminal.
        let [problem, next_step] =
            [&self.problem, &self.next_step].map(|text| text.replace(char::is_control, " "));
        writeln!(f, "{}: {problem}\n  {next_step}", self.hop)?;
        match self.holds_up.is_empty() {
            true => Ok(()),
            false => writeln!(f, "  This holds up {}.", abridged(&self.holds_up, NAMED_HOPS)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_s_own_remedy_becomes_the_next_step() {
        let parts = |error| {
            let finding = Finding::of_error("failing", "relay", error, "Look.");
            [finding.problem, finding.next_step]
        };
        assert_eq!(
            parts("`a. b` is shut. Open it. Then wait"),
            ["`a. b` is shut", "Open it. Then wait."]
        );
        assert_eq!(parts("10.0.0.1 is silent"), ["10.0.0.1 is silent", "Look."]);
    }
}

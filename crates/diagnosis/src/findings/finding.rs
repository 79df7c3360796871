use std::fmt;

use serde::Serialize;

/// Something that is wrong at one hop, and what to do about it.
#[derive(Serialize)]
pub struct Finding {
    /// Stable, for scripts.
    pub kind: &'static str,
    pub hop: String,
    pub problem: String,
    pub next_step: String,
}

impl Finding {
    pub(crate) fn new(kind: &'static str, hop: &str, problem: &str, next_step: &str) -> Finding {
        Finding {
            kind,
            hop: hop.to_owned(),
            problem: problem.to_owned(),
            next_step: next_step.to_owned(),
        }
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
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A parked row's reason may quote the row, which must not drive the terminal.
        let problem = self.problem.replace(char::is_control, " ");
        writeln!(f, "{}: {problem}\n  {}", self.hop, self.next_step)
    }
}

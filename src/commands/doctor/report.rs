//! What the checks found, and how `doctor` prints it.

use std::fmt::{self, Display};

use anyhow::Result;
use rowrelay_runtime::{Refusal, explain};
use serde::Serialize;

/// The checks that were made, in order.
#[derive(Default, Serialize)]
pub struct Report {
    checks: Vec<Check>,
    /// The first fault that keeps `run` from starting.
    #[serde(skip)]
    fatal: Option<anyhow::Error>,
}

#[derive(Serialize)]
struct Check {
    subject: String,
    ok: bool,
    /// It passes, but is worth knowing.
    advice: bool,
    detail: String,
    fix: Option<String>,
}

impl Report {
    pub fn faults(&self) -> usize {
        self.checks.iter().filter(|check| !check.ok).count()
    }

    pub(super) fn pass(&mut self, subject: &str, detail: impl Display) {
        let (subject, detail) = (subject.to_owned(), detail.to_string());
        self.checks.push(Check { subject, ok: true, advice: false, detail, fix: None });
    }

    pub(super) fn fault(&mut self, subject: &str, cause: impl Display, fix: impl Display) {
        let (subject, detail) = (subject.to_owned(), explain(&cause));
        self.checks.push(Check {
            subject,
            ok: false,
            advice: false,
            detail,
            fix: Some(fix.to_string()),
        });
    }

    pub(super) fn advise(&mut self, subject: &str, detail: impl Display) {
        let (subject, detail) = (subject.to_owned(), detail.to_string());
        self.checks.push(Check { subject, ok: true, advice: true, detail, fix: None });
    }

    /// At start-up a check that takes too long is given up, and the part meets any fault itself.
    pub(super) fn unchecked(&mut self, subject: &str, cause: anyhow::Error) {
        self.advise(subject, format!("it was not checked: {}", explain(&cause)));
    }

    /// Adds the report of a check that was made apart, and returns whether that passed.
    pub(super) fn take_in(&mut self, subject: &str, answer: Result<(bool, Report)>) -> bool {
        match answer {
            Ok((passed, apart)) => {
                self.extend([apart]);
                passed
            }
            Err(error) => {
                self.unchecked(subject, error);
                false
            }
        }
    }

    /// A fault whose error says whether it keeps `run` from starting.
    pub(super) fn refusal(&mut self, subject: &str, error: anyhow::Error, fix: impl Display) {
        self.fault(subject, &error, fix);
        if Refusal::stops_all(&error) {
            self.fatal.get_or_insert(error);
        }
    }

    pub(super) fn extend(&mut self, later: impl IntoIterator<Item = Report>) {
        for Report { checks, fatal } in later {
            self.checks.extend(checks);
            self.fatal = self.fatal.take().or(fatal);
        }
    }

    /// Fails if `run` must not start, and otherwise logs what an operator should know.
    pub(super) fn into_verdict(self) -> Result<()> {
        self.fatal.map_or(Ok(()), Err)?;
        for Check { subject, detail, fix, .. } in
            self.checks.iter().filter(|check| !check.ok || check.advice)
        {
            tracing::warn!(subject, fix, "start-up check: {detail}");
        }
        Ok(())
    }

    /// Returns whether the check passed.
    pub(super) fn note(
        &mut self,
        subject: &str,
        result: Result<impl Display>,
        fix: impl Display,
    ) -> bool {
        let passed = result.is_ok();
        match result {
            Ok(detail) => self.pass(subject, detail),
            Err(error) => self.refusal(subject, error, fix),
        }
        passed
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Check { subject, ok, advice, detail, fix } in &self.checks {
            writeln!(
                f,
                "{:5}  {subject}: {detail}",
                if *advice {
                    "note"
                } else if *ok {
                    "ok"
                } else {
                    "FAULT"
                }
            )?;
            if let Some(fix) = fix {
                writeln!(f, "       fix: {fix}")?;
            }
        }
        match self.faults() {
            0 => writeln!(f, "\nno faults"),
            1 => writeln!(f, "\n1 fault"),
            faults => writeln!(f, "\n{faults} faults"),
        }
    }
}

/// What to do about a failed connection to the server that `variable` names.
pub(super) fn connection_fix(error: &anyhow::Error, variable: &str) -> String {
    // Four clients wrap the TLS library's error in four ways; only its text is common to them.
    match format!("{error:#}").contains("certificate") {
        true => format!(
            "set `{}_ca_file` to the CA that signed this server's certificate, and use a host in {variable} that the \
             certificate names. `ca_file` makes every server prove itself with that CA; if it is one server's, \
             give it under that server's own key instead",
            variable.trim_end_matches("_URL").to_lowercase()
        ),
        false => format!(
            "check that the server is up, and the scheme, address, user and password in {variable}"
        ),
    }
}

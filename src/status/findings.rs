//! From what the servers said to the hop at fault and the next step.

mod sinks;

use std::fmt;

use rowrelay_mysql::activity::Job;
use serde::Serialize;

use super::{MysqlStatus, Seen, Status};
use crate::system::System;

#[derive(Serialize)]
pub struct Finding {
    /// Stable, for scripts.
    pub kind: &'static str,
    pub hop: String,
    pub problem: String,
    pub next_step: String,
}

impl Finding {
    pub fn new(kind: &'static str, hop: &str, problem: &str, next_step: &str) -> Finding {
        Finding {
            kind,
            hop: hop.to_owned(),
            problem: problem.to_owned(),
            next_step: next_step.to_owned(),
        }
    }

    pub fn written_outside(hop: &str, what: &str, table: &str) -> Finding {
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

/// A running relay empties the outbox in far less than this.
const STUCK_SECONDS: f64 = 60.0;
/// How long a change that lacked its old values stays a finding.
const KEY_ONLY_SECONDS: u64 = 3600;

#[derive(Default)]
struct Findings(Vec<Finding>);

pub(super) fn of(status: &Status, system: &System) -> Vec<Finding> {
    let mut findings = Findings::default();
    let mysql = match &status.mysql {
        Seen::Down { error } => {
            findings.add("mysql_down", "mysql", error, "Check MySQL and DATABASE_URL.");
            None
        }
        // Whatever else is found would be about another installation.
        Seen::Up(MysqlStatus { foreign: Some(why), .. }) => {
            return vec![Finding::new(
                "wrong_installation",
                "mysql",
                why,
                "Nothing is followed until then.",
            )];
        }
        Seen::Up(mysql) => Some(mysql),
    };
    let can_publish = matches!(&status.broker, Seen::Up(broker) if !broker.blocked);
    // While the broker is at fault every job fails, and says nothing new.
    let jobs = mysql.filter(|_| can_publish).map_or(&[][..], |mysql| &mysql.jobs);
    if let Some(mysql) = mysql {
        if !findings.failing("relay", jobs) {
            findings.relay(mysql, can_publish);
        }
        findings.binlog(mysql, system, jobs);
        findings.parked("relay", mysql.parked);
        findings.old_values(mysql, system);
    }
    findings.broker(status);
    findings.failing("broker", jobs);
    for sink in &status.sinks {
        // A consumer lets go of its queue while MySQL is down.
        findings.sink(sink, jobs, mysql.is_some() && matches!(status.broker, Seen::Up(_)));
        if let Some((books, mysql)) = sink.books.as_ref().zip(mysql) {
            findings.books(sink, books, &system.config);
            findings.unroutable(sink, books, mysql);
        }
    }
    findings.0
}

impl Findings {
    /// Adds the last error of a job of this hop, and returns whether there is one.
    fn failing(&mut self, hop: &str, jobs: &[Job]) -> bool {
        let error = jobs.iter().filter(|job| job.hop == hop).find_map(|job| job.error.as_ref());
        if let Some(error) = error {
            self.add("failing", hop, error, "Mend that; it keeps trying by itself.");
        }
        error.is_some()
    }

    fn old_values(&mut self, mysql: &MysqlStatus, system: &System) {
        for route in system.routes().iter().filter(|route| route.needs_old_values) {
            let table = route.table.name.to_string();
            if mysql
                .key_only
                .iter()
                .any(|memo| memo.subject == table && memo.seconds_ago < KEY_ONLY_SECONDS)
            {
                let problem = format!(
                    "an expression reads `old` or `changed`, but updates to `{table}` came without their old values: \
                     `old` equalled `row`, and every column counted as changed"
                );
                let next_step = "Write payloads to the outbox, use binlog capture with full row images, or change the expression.";
                self.add("old_values_unknown", "relay", &problem, next_step);
            }
        }
    }

    fn relay(&mut self, mysql: &MysqlStatus, can_publish: bool) {
        if !mysql.relay_running {
            let next_step = "Start `rowrelay run`. Changes wait in the outbox.";
            self.add("no_relay", "relay", "no relay is running", next_step);
        } else if can_publish && mysql.outbox_oldest_seconds.is_some_and(|age| age > STUCK_SECONDS)
        {
            let problem = "a change has waited in the outbox for over a minute";
            let next_step = "Unless a backlog is draining, see the relay's log: a row may be \
                             locked, or a table unreadable.";
            self.add("outbox_late", "relay", problem, next_step);
        }
    }

    fn binlog(&mut self, mysql: &MysqlStatus, system: &System, jobs: &[Job]) {
        if !self.failing("binlog", jobs)
            && mysql.binlog.as_ref().is_some_and(|binlog| !binlog.running)
        {
            let next_step = "Start `rowrelay run` before the binlog is purged.";
            self.add("no_reader", "binlog", "no binlog reader is running", next_step);
        }
        for (table, reason) in &system.tables.skipped {
            let problem = format!("table `{table}` matches, but is not followed: {reason}");
            self.add("table_skipped", "binlog", &problem, "Mend that, or add the table to `deny`.");
        }
    }

    fn broker(&mut self, status: &Status) {
        match &status.broker {
            Seen::Down { error } => {
                let next_step = "Check RabbitMQ and AMQP_URL. Changes wait in MySQL.";
                self.add("broker_down", "broker", error, next_step);
            }
            Seen::Up(broker) if broker.blocked => {
                let problem = "RabbitMQ has a memory or disk alarm, and blocks publishers";
                let next_step = "Free memory or disk on the broker (`rabbitmq-diagnostics alarms`). \
                                 Changes wait in MySQL.";
                self.add("broker_blocked", "broker", problem, next_step);
            }
            Seen::Up(_) => {}
        }
    }

    fn parked(&mut self, hop: &str, count: u64) {
        if count > 0 {
            let next_step = "See why with `rowrelay dead-letters list`.";
            self.add("parked", hop, &format!("{count} parked"), next_step);
        }
    }

    fn add(&mut self, kind: &'static str, hop: &str, problem: &str, next_step: &str) {
        self.0.push(Finding::new(kind, hop, problem, next_step));
    }
}

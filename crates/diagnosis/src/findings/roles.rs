//! The findings of roles that are stopped, starved or failing.

use rowrelay_runtime::Failure;

use super::{Finding, Findings};
use crate::status::Server;
use crate::{BinlogStatus, MysqlStatus, Role};

/// A running relay empties the outbox in far less than this.
const STUCK_SECONDS: f64 = 60.0;
pub(super) const KEEPS_TRYING: &str =
    "Run `rowrelay doctor`, and see the log of `rowrelay run`, which keeps trying by itself.";

impl Findings<'_> {
    pub(super) fn roles(&mut self, mysql: &MysqlStatus) {
        // While the broker is down the engine's roles fail and start over, which says nothing new.
        let is_broker_down = self.is_down(Server::Broker);
        let mut roles = self.status.roles.clone();
        roles.retain(|(role, _)| !(is_broker_down && role.is_engine()));
        // One that fails may be between two holds of its lease.
        let (stopped, running): (Vec<_>, Vec<_>) = roles
            .into_iter()
            .partition(|&(role, is_running)| is_running == Some(false) && !self.has_error(role));
        self.stopped(&Vec::from_iter(stopped.into_iter().map(|(role, _)| role)));
        for &(role, _) in &running {
            let pulse =
                mysql.jobs.iter().find(|job| job.hop == role.hop() && job.job == Role::PULSE);
            if let Some(Failure { text: error, .. }) = pulse.and_then(|job| job.error.as_ref()) {
                let finding = Finding::of_error("slow", role.hop(), error, KEEPS_TRYING);
                self.share(error.to_owned(), finding.holding_up(self.behind_role(role)));
            }
        }
        for (role, _) in running {
            match role {
                // Its consumers go on without the supervisor.
                Role::Sinks => self.failing("supervisor", Vec::new()),
                _ if self.has_finding_at(role.hop()) => {}
                _ => self.failing(role.hop(), self.behind_role(role)),
            }
        }
        if !is_broker_down {
            self.failing(Server::Broker.hop(), Vec::new());
        }
    }

    /// Comes after the findings that could explain why a source is behind.
    pub(super) fn late_sources(&mut self, mysql: &MysqlStatus) {
        // With no broker, a source keeps a change until its sinks have applied it.
        let waits_for_sinks = self.setup.engine.is_direct() && !self.list.is_empty();
        if waits_for_sinks || self.is_faulty(Server::Mysql) || self.is_faulty(Server::Broker) {
            return;
        }
        let binlog = Role::Binlog.hop();
        if let Some(lag) = mysql.binlog.as_ref().and_then(BinlogStatus::lateness)
            && self.status.roles.contains(&(Role::Binlog, Some(true)))
            && !self.has_finding_at(binlog)
        {
            let problem = format!(
                "the reader is behind: the last transaction that it finished is {lag:.0} s old"
            );
            let next_step = "If that number is falling, it is catching up. If not, look for a huge \
                             transaction, a slow link to MySQL, or more writes than it can read.";
            let finding = Finding::new("binlog_late", binlog, &problem, next_step);
            self.list.push(finding.holding_up(self.behind_role(Role::Binlog)));
        }
        let is_late = mysql.outbox_oldest_seconds.is_some_and(|age| age > STUCK_SECONDS);
        if is_late && !self.has_finding_at(Role::Relay.hop()) && !self.status.canal_only {
            let problem = "a change has waited in the outbox for over a minute";
            let next_step = "Unless a backlog is draining, see the relay's log: a row may have \
                             an uncommitted change, or a table be unreadable.";
            self.add("outbox_late", "relay", problem, next_step);
        }
    }

    /// Roles that stop together have most likely lost their one process, so they are one finding.
    fn stopped(&mut self, roles: &[Role]) {
        let names = Vec::from_iter(roles.iter().map(|role| role.hop()));
        let problem = match roles {
            [Role::Relay] => "no relay is running".to_owned(),
            [Role::Binlog] => "no binlog reader is running".to_owned(),
            [one] => format!("no process runs the role `{}`", one.hop()),
            _ => format!("no process runs the roles `{}`", names.join("`, `")),
        };
        let mut next_step =
            match roles.len() == self.status.roles.len() || self.setup.engine.is_direct() {
                true => "Start `rowrelay run`".to_owned(),
                false => format!("Start `rowrelay run --role {}`", names.join(",")),
            };
        if roles.contains(&Role::Binlog) || roles.contains(&Role::Canal) {
            next_step += " before the binlog is purged";
        }
        next_step += ". If it is running, it is frozen or cut off from MySQL: see its log.";
        for &role in roles {
            let kind = match roles[0] {
                Role::Relay => "no_relay",
                Role::Binlog | Role::Canal => "no_reader",
                Role::Sinks => "no_consumer",
                Role::Api | Role::Console => "not_running",
            };
            let finding = Finding::new(kind, role.hop(), &problem, &next_step);
            self.share(problem.clone(), finding.holding_up(self.behind_role(role)));
        }
    }

    /// Adds the last error of a job of this hop, if there is one.
    fn failing(&mut self, hop: &str, holds_up: Vec<String>) {
        if let Some(Failure { text: error, .. }) = self.error_of(hop) {
            let finding = Finding::of_error("failing", hop, error, KEEPS_TRYING);
            self.share(error.to_owned(), finding.holding_up(holds_up));
        }
    }

    fn has_error(&self, role: Role) -> bool {
        let mut destinations = self.status.destinations.iter().filter(|_| role == Role::Canal);
        self.errors.contains_key(role.hop())
            || destinations.any(|it| self.errors.contains_key(&*it.hop))
    }

    /// The sinks and destinations that get no changes without it.
    fn behind_role(&self, role: Role) -> Vec<String> {
        let sinks = self.status.sinks.iter().filter(|sink| sink.is_fed_by(role));
        let destinations = self.status.destinations.iter().filter(|_| role == Role::Canal);
        let sinks = sinks.map(|sink| sink.name.to_string());
        sinks.chain(destinations.map(|destination| destination.hop.clone())).collect()
    }
}

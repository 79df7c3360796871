//! Which roles the installation needs, and whether some process plays each.

use rowrelay_mysql::Lease;

use crate::{Seen, Setup, Status};

/// One part of Rowrelay, which a process may run alone or with others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Role {
    Relay,
    Binlog,
    Sinks,
    Canal,
    Api,
    Console,
}

impl Role {
    /// The job under which each role of a process reports that the process is starved of time.
    pub const PULSE: &str = "pulse";

    /// What `--role` and findings call it.
    pub fn hop(self) -> &'static str {
        match self {
            Role::Relay => "relay",
            Role::Binlog => "binlog",
            Role::Sinks => "sinks",
            Role::Canal => "canal",
            Role::Api => "api",
            Role::Console => "console",
        }
    }

    /// The lease that is held while it runs. The Canal server has one for each destination instead.
    pub fn lease(self) -> Option<&'static str> {
        match self {
            Role::Relay => Some(Lease::RELAY),
            Role::Binlog => Some(Lease::BINLOG),
            Role::Sinks => Some(Lease::SUPERVISOR),
            Role::Canal => None,
            Role::Api | Role::Console => Some(self.hop()),
        }
    }

    /// Whether changes pass through it on their way to the sinks.
    pub fn is_engine(&self) -> bool {
        self.is_source() || *self == Role::Sinks
    }

    pub fn is_source(&self) -> bool {
        matches!(self, Role::Relay | Role::Binlog)
    }
}

/// The roles that should be running, each with whether it is. That is `None` while MySQL cannot say.
pub fn presence(status: &Status, setup: &Setup) -> Vec<(Role, Option<bool>)> {
    let Seen::Up(mysql) = &status.mysql else {
        return setup.roles.iter().map(|&role| (role, None)).collect();
    };
    let is_wanted = |role: &&Role| match role {
        Role::Sinks => !status.sinks.is_empty(),
        // A config may have their sections for some other installation's sake.
        Role::Api | Role::Console => mysql.jobs.iter().any(|job| job.hop == role.hop()),
        _ => true,
    };
    let is_running = |role: Role| match role.lease() {
        Some(lease) => Some(mysql.leases.contains(lease)),
        None => status.destinations.iter().try_fold(false, |any, it| match &it.cursor {
            Seen::Up(cursor) => Some(any || cursor.served),
            Seen::Down { .. } => None,
        }),
    };
    setup.roles.iter().filter(is_wanted).map(|&role| (role, is_running(role))).collect()
}

//! The one model of a hop's state, which `status`, the console, `trace` and the metrics all read.

use std::fmt;

use rowrelay_state::activity::Waiting;
use serde::Serialize;

/// Whether a hop works.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Fine,
    /// A finding is about it.
    AtFault,
    /// It cannot be seen, or another hop's fault keeps it from showing that it works.
    #[default]
    Unknown,
}

/// The state of a server, a role, a sink or a Canal destination.
#[derive(Default, Serialize)]
pub struct Condition {
    pub health: Health,
    pub doing: Option<String>,
    pub last_error: Option<String>,
    /// The first hop at fault that holds it up.
    pub held_up_by: Option<String>,
    /// It is `None` if the hop keeps no changes, or if their number is not known.
    pub waiting: Option<Waiting>,
}

/// A server, or a role of `rowrelay run`.
#[derive(Serialize)]
pub struct Hop {
    pub name: &'static str,
    pub kind: HopKind,
    #[serde(flatten)]
    pub condition: Condition,
}

/// What a [`Hop`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum HopKind {
    Server,
    Role,
}

impl fmt::Display for Health {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Health::Fine => "fine",
            Health::AtFault => "at fault",
            Health::Unknown => "unknown",
        })
    }
}

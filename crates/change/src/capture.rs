use std::fmt;

use serde::Deserialize;

/// Where a table's changes come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Capture {
    #[default]
    Outbox,
    Binlog,
}

impl fmt::Display for Capture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Capture::Outbox => "outbox",
            Capture::Binlog => "binlog",
        })
    }
}

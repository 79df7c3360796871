//! Reads what each part of an installation says of itself, asks its servers, and says what is wrong.
//!
//! A [`Status`] covers every hop, and a [`Trace`] follows one row. Both start from a [`Setup`],
//! keep going when a server is down, and end in [`Finding`]s.

mod ask;
mod condition;
mod findings;
mod markers;
mod migrations;
mod ownership;
mod setup;
mod status;
mod trace;
mod unavailable;

pub use ask::{Seen, ask_each};
pub use condition::{Condition, Health, Hop, HopKind};
pub use findings::{Finding, ways_to_old_values};
pub use markers::legend;
pub use migrations::{applied_migrations, check_migrations};
pub use ownership::check_queues;
pub use setup::{Setup, StoreServer};
pub use status::{
    BinlogStatus, BrokerStatus, CursorStatus, DestinationStatus, MysqlStatus, Progress, Role,
    SinkRecord, SinkStatus, Source, Status, Step, Work,
};
pub use trace::Trace;
pub use unavailable::Servers;

//! The source that publishes the outbox: read, publish, await the confirmations, delete.
//!
//! One `reader` follows the head of the outbox and deals its rows to a `lane` for each table. A lane
//! that falls behind reads its own rows while the head skips them, so no table delays another.

mod cursor;
mod dealer;
mod forward;
mod in_flight;
mod lane;
mod outbox;
mod reader;
mod relay;

pub use outbox::{Backlog, backlog};
pub use relay::Relay;

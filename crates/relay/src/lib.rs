//! Moves changes from the outbox to RabbitMQ: read, publish, await the confirms, delete.

mod cursor;
mod forward;
mod outbox;
mod reader;
mod relay;
mod subscribers;

pub use outbox::{Backlog, backlog};
pub use relay::Relay;

//! Everything that Rowrelay asks of RabbitMQ.
//!
//! A [`Broker`] shares a few connections among all the sinks of a process, and replaces one that
//! has failed. Whatever was opened on the failed one returns errors, and its owner opens it again.

mod barrier;
mod broker;
mod channel;
mod connection;
mod exchange;
mod exchange_publisher;
mod inbox;
mod journal;
mod ownership;
mod packing;
mod quarantine;
mod queue;
mod removal;
mod sender;
mod serial;
mod slot;
mod tail;
mod transport;
mod watermark;

pub use broker::Broker;
pub use exchange_publisher::{ExchangePublisher, Outgoing, Refused, Unconfirmed};
pub use removal::{Part, PartKind};
pub use tail::Tail;

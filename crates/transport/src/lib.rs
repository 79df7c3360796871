//! The engine's port for whatever carries changes from the sources to the sinks.
//!
//! A transport reports facts, and the engine decides what they mean. The port has a crate of its
//! own so that an adapter needs neither MySQL nor expressions.

mod journal;
mod queue;
mod recorder;
mod transport;

pub use journal::{Brief, Journal, Record, Since};
pub use queue::{Batch, Confirmation, Depth, Fact, Inbox, Receipt, Sender, Serial};
pub use recorder::Recorder;
pub use transport::{Transport, TransportKind};

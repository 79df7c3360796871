//! Everything that Rowrelay asks of RabbitMQ.
//!
//! Nothing here reconnects. Any failure ends the [`Link`], and the caller's retry loop makes a new one.

mod exchange;
mod feed;
mod inbox;
mod journal;
mod link;
mod mark;
mod outlet;
mod ownership;
mod packing;
mod queue;
mod roll_call;
mod route;
mod sampler;
mod serial;
mod tap;

pub use feed::Feed;
pub use inbox::{Batch, Inbox, Receipt};
pub use journal::{Brief, Journal, Reader, Record};
pub use link::{Broker, Link};
pub use mark::KeptMark;
pub use outlet::{Outgoing, Outlet};
pub use queue::Depth;
pub use route::{Route, claim_routes};
pub use tap::Tap;

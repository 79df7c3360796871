//! Races with Debezium and Canal, which do the same work as Rowrelay on the same servers.
//!
//! `ROWRELAY_BENCH_PEERS` names the peers that take part: `debezium`, `canal` or `none`. Both do
//! unless it is set.

mod backlog;
mod course;
mod latency;
mod queue;
mod results;
mod side;

pub use backlog::run as backlog;
pub use course::Work;
pub use latency::run as latency;

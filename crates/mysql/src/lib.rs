//! Connections to MySQL, versions, refresh, leases and bookkeeping.
//!
//! The engine sends only statements that finish by themselves, so a frozen Rowrelay holds no lock.
//! [`Transaction`] is for applications.

pub mod activity;
pub mod checkpoint;
mod columns;
mod database;
pub mod deliveries;
mod described;
mod dialect;
pub mod errno;
mod error;
pub mod feeds;
pub mod history;
pub mod installation;
mod lease;
pub mod memos;
mod naming;
pub mod parked;
mod pool;
mod reading;
mod refresh;
pub mod server;
pub mod sinks;
pub mod spellings;
mod table;
mod transaction;
pub mod versions;
mod waiting;
pub mod zone;

pub use columns::{Columns, Rule, same_column};
pub use database::Database;
pub use described::Described;
pub use error::{DriverError, error_number, is_unavailable};
pub use lease::Lease;
pub use naming::Naming;
pub use reading::Reading;
pub use refresh::{Patience, Refresh};
pub use table::Table;
pub use transaction::Transaction;

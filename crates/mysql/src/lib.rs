//! Connections to MySQL, the catalog, reads, refresh, versions and leases.
//!
//! The engine sends only statements that finish by themselves, so a frozen Rowrelay holds no lock,
//! and it never locks an application's row. [`Transaction`] is for applications.

mod cascades;
pub mod catalog;
mod columns;
mod database;
pub mod dialect;
pub mod errno;
mod error;
mod kept;
mod lease;
mod naming;
mod pool;
mod reading;
mod refresh;
mod relation;
pub mod server;
mod snapshot;
mod table;
mod transaction;
mod uncommitted;
pub mod versions;
pub mod zone;

pub use cascades::{Action, Cascades, ForeignKey};
pub use columns::{Columns, Rule};
pub use database::Database;
pub use error::{DriverError, error_number, is_about_values, is_unavailable};
pub use lease::Lease;
pub use naming::Naming;
pub use reading::Reading;
pub use refresh::{Patience, PutOff, Refresh};
pub use relation::{Relation, Take};
pub use rowrelay_schema::{TableKey, same_column};
pub use snapshot::{Snapshot, Storage};
pub use table::Table;
pub use transaction::Transaction;

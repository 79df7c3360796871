//! Follows MySQL's binlog, and publishes its rows as changes.
//!
//! `interpreter` turns events into batches, and `publish` gives them versions, publishes them and
//! saves the checkpoint. Whatever the log does not spell out row by row becomes a refresh of the
//! keys, or a reconcile of the table.

mod advice;
mod batch;
mod capture;
mod cascades;
mod fold;
mod interpreter;
mod publish;
mod requirements;
mod reserve;
mod rows;

pub use advice::costly_cascades;
pub use capture::BinlogCapture;
pub use requirements::{foreseen_requirements, unmet_requirements};
pub use rowrelay_mysql::Cascades;

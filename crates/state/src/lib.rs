//! Everything that Rowrelay remembers in MySQL. Each module is one table, and holds all its SQL.
//!
//! [`sinks`] is the state machine of a sink.

pub mod activity;
pub mod alterations;
pub mod assignment;
pub mod cascades;
pub mod checkpoint;
pub mod cursors;
pub mod definitions;
pub mod deliveries;
pub mod fan_outs;
pub mod history;
pub mod inputs;
pub mod installation;
pub mod links;
pub mod memos;
pub mod outbox;
pub mod parked;
pub mod progress;
pub mod reconciles;
pub mod sinks;
pub mod spellings;
pub mod unused;

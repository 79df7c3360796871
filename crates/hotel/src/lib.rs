//! The hotel application, and the only crate that knows about hotels. To the engine, `tb_hotel` is
//! one more configured table.
//!
//! A write enters at `admin`, is checked by `input`, waits in `admission`, and is committed by
//! `writer` with the SQL of `store`.

mod admin;
mod admission;
mod api;
mod failure;
mod hotel;
mod id;
mod idempotency;
mod input;
mod line;
mod number;
mod openapi;
mod options;
mod page;
mod parameters;
mod samples;
mod search;
mod store;
mod total;
mod wait;
mod writer;

pub use api::{Api, Backends, Settings};
pub use hotel::Hotel;
pub use samples::{load_samples, sample};
pub use search::Index;

pub const TABLE: &str = "tb_hotel";

/// What `rowrelay init --example hotel` prints.
pub const EXAMPLE_CONFIG: &str = include_str!("../example.toml");

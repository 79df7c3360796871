//! The cache store: a Redis hash or JSON string for each row, or only its invalidation, and exact counts.
//!
//! A row's version and the counts change together, inside a Lua script. So does its entry, where that
//! is *inline*: it has the default name, and there is one primary. Any other entry is *placed* by a
//! second script, beside a record of its name. `lua/home/prelude.lua` lists the keys.

mod backlog;
mod client;
mod counter;
mod entry;
mod keyspace;
mod layout;
mod names;
mod preview;
mod record;
mod remains;
mod scripts;
mod server;
mod settings;
mod store;
mod template;

pub use client::Client;
pub use counter::Counter;
pub use preview::Preview;
pub use remains::{Entries, Neighbours, Remains};
pub use server::Servers;
pub use settings::{Format, Settings};
pub use store::CacheStore;
pub use template::Template;

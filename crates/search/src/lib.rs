//! The search store: one document for each row, written in bulk with external versions.
//!
//! It uses only APIs that Elasticsearch 7.12 to 9 and OpenSearch 2 and 3 share.

mod aliases;
mod bulk;
mod client;
mod conditions;
mod create;
mod document;
mod fetch;
mod index;
mod item;
mod keep;
mod ledger;
mod live;
mod mapping;
mod names;
mod outdated;
mod page_size;
mod preview;
mod read;
mod reindex;
mod remains;
mod reply;
mod scan;
mod server;
mod settings;
mod shared;
mod source;
mod stamp;
mod store;
mod trial;
mod write;

pub use client::Client;
pub use preview::Preview;
pub use reindex::{Foreign, Reindex};
pub use remains::Remnant;
pub use settings::Settings;
pub use store::SearchStore;

#[cfg(test)]
mod fuzz;

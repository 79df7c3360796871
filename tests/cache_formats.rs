//! Caches in the shape that an application reads: JSON, its own key names, and expiry.

mod conversions;
mod expiry;
mod faults;
mod histories;
mod json;
pub mod members;
mod names;
mod ownership;
mod renames;
mod walk_through;

const JSON: &str = "format = 'json'";
const JSON_BY_NAME: &str = "format = 'json'\nkey = '{name}-member:{username}'";
const HASH_BY_NAME: &str = "key = '{name}-member:{username}'";

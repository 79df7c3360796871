//! The harness, shared by the tests and the benchmark.

pub mod browser;
pub mod cache;
#[allow(dead_code, reason = "each test of the Canal server uses a part")]
pub mod canal;
#[allow(dead_code, reason = "each test of Sentinel and Cluster uses a part")]
pub mod deployment;
pub mod dump;
pub mod faults;
pub mod front;
pub mod hotels;
pub mod items;
pub mod meter;
#[allow(dead_code, reason = "each test of views uses a part")]
pub mod oracle;
pub mod port;
pub mod private_mysql;
pub mod process;
pub mod proxy;
pub mod search;
pub mod servers;
pub mod tables;
#[allow(dead_code, reason = "each test of views uses a part")]
pub mod views;
pub mod wait;
pub mod world;

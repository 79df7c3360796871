//! The harness, shared by the tests and the benchmark.

pub mod browser;
pub mod cache;
pub mod dump;
pub mod faults;
pub mod hotels;
pub mod items;
pub mod meter;
pub mod port;
pub mod private_mysql;
pub mod process;
pub mod proxy;
pub mod search;
pub mod servers;
pub mod tables;
pub mod wait;
pub mod world;

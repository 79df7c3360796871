//! The hotel API, called as its admin page and other clients call it.

mod access;
mod admin;
mod adopted;
mod batches;
mod chains;
pub mod client;
mod crowds;
mod faults;
mod input;
mod limits;
mod openapi;
mod page;
mod rest;
mod search;
mod waiting;

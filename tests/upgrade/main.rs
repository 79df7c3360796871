//! `make upgrade-check`: today's build on what the released build has left behind.
//!
//! Wherever a test looks for a loss, nothing is automatic, so that no pass over a table can hide one.

#![allow(clippy::unwrap_used)]

mod backlog;
mod cache_formats;
mod cascades;
#[allow(dead_code, reason = "only the CA's file is needed")]
#[path = "../security/certificates.rs"]
mod certificates;
mod configs;
mod released;
mod removal;
mod stores;
#[allow(dead_code, reason = "the harness is shared with the tests, which use all of it")]
#[path = "../support/mod.rs"]
mod support;
mod witness;

//! Least grants, TLS, passwords and failover between addresses.

pub mod certificates;
mod failover;
mod grants;
mod terminator;
mod tls;

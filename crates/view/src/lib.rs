//! Keeps the result of a `SELECT` live.
//!
//! MySQL evaluates the query. This crate only works out which keys a change can touch:
//!
//! 1. `resolve` reads the query into a `graph` of the tables that it uses and the equalities between them.
//! 2. `paths` finds a way along those equalities from each use of a table to the key.
//! 3. `touch` follows that way from a changed row's old and new values.
//! 4. `statements` gives the query back with those keys written into it.

mod analysis;
mod cascades;
mod catalog;
mod columns;
mod definition;
mod explanation;
mod graph;
mod images;
mod keys;
mod literal;
mod paths;
mod resolve;
mod statements;
mod template;
mod touch;
mod unique;
mod view;

use rowrelay_syntax::{functions, text};

pub use definition::{Definition, Need, Query};
pub use explanation::{Explanation, Followed};
pub use view::View;

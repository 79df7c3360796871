//! The names of one table's keys. `lua/books.lua` says what each holds.

use redis::{Script, ScriptInvocation};
use rowrelay_change::Key;

/// Versions are spread over this many hashes, so that each can be recounted in one short step.
/// Redis packs a small hash into one block, and searches it from the start; these stay short.
pub const BUCKETS: u32 = 16_384;

#[derive(Clone)]
pub struct Layout {
    /// `rowrelay:order:`
    pub books: String,
    /// `order:`
    pub rows: String,
}

impl Layout {
    pub fn new(owner: &str, prefix: &str) -> Layout {
        Layout { books: format!("{owner}:{prefix}:"), rows: format!("{prefix}:") }
    }

    /// A call with the arguments that every script starts with.
    pub fn call<'a>(&self, script: &'a Script) -> ScriptInvocation<'a> {
        let mut call = script.prepare_invoke();
        call.arg(&self.books).arg(&self.rows);
        call
    }

    pub fn book(&self, name: &str) -> String {
        format!("{}{name}", self.books)
    }

    pub fn versions(&self, bucket: u32) -> String {
        format!("{}versions:{bucket}", self.books)
    }

    /// A SCAN pattern for every row.
    pub fn rows_pattern(&self) -> String {
        self.rows.chars().flat_map(|c| ['\\', c]).chain(['*']).collect()
    }
}

pub fn bucket(key: &Key) -> u32 {
    crc32fast::hash(key.as_str().as_bytes()) % BUCKETS
}

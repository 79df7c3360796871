//! The names of one cache's keys. `lua/home/prelude.lua` says what each holds.

use std::ops::Range;

use redis::Cmd;
use rowrelay_change::Key;

use crate::Client;
use crate::client::slot;
use crate::scripts::{Script, With};

/// Versions are spread over this many hashes, so that each can be recounted in one short step.
/// Redis packs a small hash into one block, and searches it from the start; these stay short.
/// There are as many hashes of names, which on a cluster is one for each slot.
pub const BUCKETS: u32 = slot::SLOTS as u32;

pub const RELEASING: &str = "releasing:v1";
pub const INVALIDATING: &str = "invalidating:v1";
pub const COPYING: &str = "copying:v1";
pub const COPIED: &str = "copied:v1";

/// Starts the field of a name that is not under the prefix. No key has this byte, as UTF-8 never does.
const WHOLE_NAME: u8 = 0xff;

#[derive(Clone)]
pub struct Layout {
    /// `rowrelay:order:`
    pub public: String,
    /// The same. On a cluster a tag follows, which names the slot of the published total.
    pub bookkeeping: String,
    /// `order:`
    pub rows: String,
    is_cluster: bool,
}

/// A field of a hash, which holds the record of an entry.
pub struct Place {
    pub hash: String,
    pub field: Vec<u8>,
}

impl Layout {
    pub fn new(client: &Client, owner: &str, prefix: &str) -> Layout {
        let (public, rows) = (format!("{owner}:{prefix}:"), format!("{prefix}:"));
        let mut layout =
            Layout { bookkeeping: String::new(), public, rows, is_cluster: client.is_cluster() };
        layout.bookkeeping = layout.beside(&layout.total());
        layout
    }

    /// A call with what every script at home starts with, and these further keys.
    pub fn call(&self, script: &Script, keys: impl IntoIterator<Item = String>) -> Cmd {
        script
            .call(&Vec::from_iter(
                self.usual_keys().chain(keys).chain([absent_beside(&self.named("meta"))]),
            ))
            .with((&self.bookkeeping, self.is_cluster))
    }

    pub fn usual_keys(&self) -> impl Iterator<Item = String> {
        let first = ["meta", "deleted", "tally", "recount"].map(|name| self.named(name));
        let last = [RELEASING, INVALIDATING, COPYING, "left:v1"].map(|name| self.named(name));
        first.into_iter().chain([self.total()]).chain(last)
    }

    pub fn named(&self, name: &str) -> String {
        [&self.bookkeeping, name].concat()
    }

    pub fn total(&self) -> String {
        format!("{}count", self.public)
    }

    /// The groups that change together with the total.
    pub fn groups(&self, column: &str) -> String {
        format!("{}count:{column}", self.bookkeeping)
    }

    /// The groups that readers get. Only on a cluster is this another key.
    pub fn public_groups(&self, column: &str) -> String {
        format!("{}count:{column}", self.public)
    }

    /// What the name of bookkeeping starts with if a script is to take it together with this key.
    pub fn beside(&self, key: &str) -> String {
        self.in_slot(if self.is_cluster { slot::of(key) } else { 0 })
    }

    pub fn in_slot(&self, slot: u16) -> String {
        match self.is_cluster {
            true => format!("{}{{{}}}", self.public, slot::tag(slot)),
            false => self.public.clone(),
        }
    }

    pub fn versions(&self, bucket: u32) -> String {
        [&self.bookkeeping, "versions:", itoa::Buffer::new().format(bucket)].concat()
    }

    pub fn version_of(&self, key: &Key) -> Place {
        Place { hash: self.versions(bucket(key)), field: key.as_str().into() }
    }

    pub fn names(&self, bucket: u32) -> String {
        match self.is_cluster {
            true => self.in_slot(bucket as u16) + "names:v1",
            false => format!("{}names:v1:{bucket}", self.public),
        }
    }

    /// On one primary, a default name has the same bucket and field as its row's version.
    pub fn record_of(&self, name: &str) -> Place {
        let field = match name.strip_prefix(&self.rows) {
            Some(key) => key.into(),
            None => [&[WHOLE_NAME], name.as_bytes()].concat(),
        };
        let bucket =
            if self.is_cluster { slot::of(name).into() } else { crc32fast::hash(&field) % BUCKETS };
        Place { hash: self.names(bucket), field }
    }

    /// The name that a field of a hash of names stands for. Its floor stands for none.
    pub fn name_in(&self, field: &[u8]) -> Option<String> {
        match field {
            [WHOLE_NAME, name @ ..] => str::from_utf8(name).ok().map(String::from),
            key => Some(self.default_name(str::from_utf8(key).ok()?)),
        }
    }

    pub fn default_name(&self, key: &str) -> String {
        [&self.rows, key].concat()
    }

    pub fn links(&self, bucket: u32) -> String {
        format!("{}links:v1:{bucket}", self.bookkeeping)
    }

    /// The set that has this tag's keys. `lua/home/link.lua` names it in the same way.
    pub fn children(&self, tag: &str) -> String {
        format!("{}children:v1:{tag:.3}", self.bookkeeping)
    }

    /// Every key that links can be in.
    pub fn all_links(&self) -> impl Iterator<Item = String> {
        let sets = (0..0x1000).map(|start| self.children(&format!("{start:03x}")));
        (0..BUCKETS).map(|bucket| self.links(bucket)).chain(sets)
    }

    /// Every key of bookkeeping but the usual ones and the groups.
    pub fn all_buckets(&self) -> impl Iterator<Item = String> {
        let hashes = |it| [self.versions(it), self.spellings(it), self.names(it)];
        let tokens =
            (0..slot::SLOTS).filter(|_| self.is_cluster).map(|it| self.in_slot(it) + COPIED);
        (0..BUCKETS).flat_map(hashes).chain(self.all_links()).chain(tokens)
    }

    pub fn spellings(&self, bucket: u32) -> String {
        format!("{}spellings:v1:{bucket}", self.bookkeeping)
    }
}

/// A key that never exists, in the slot of this bookkeeping. A script that declares it is turned away
/// while the slot is migrated. It would otherwise fail half-way, at a key that it has just deleted.
pub fn absent_beside(bookkeeping: &str) -> String {
    [bookkeeping, ":absent"].concat()
}

pub fn bucket(key: &Key) -> u32 {
    crc32fast::hash(key.as_str().as_bytes()) % BUCKETS
}

/// The buckets that the next step of a walk declares. A step ends once it has met enough rows, so
/// this narrows to about what it will get through.
#[derive(Clone)]
pub struct Window(pub Range<u32>);

impl Window {
    const WIDEST: u32 = 4096;

    pub fn at(first: u32) -> Window {
        Window(first..BUCKETS.min(first.saturating_add(Window::WIDEST)))
    }

    pub fn is_at_end(&self) -> bool {
        self.0.is_empty()
    }

    /// Its first and last bucket, as a script takes them.
    pub fn bounds(&self) -> (u32, u32) {
        (self.0.start, self.0.end.saturating_sub(1))
    }

    pub fn move_to(&mut self, next: u32) {
        let width = (2 * next.abs_diff(self.0.start)).clamp(16, Window::WIDEST);
        self.0 = next..BUCKETS.min(next + width);
    }
}

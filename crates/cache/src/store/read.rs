//! Reads back what Redis holds.

use anyhow::Result;
use rowrelay_change::{Key, Row, Version};
use rowrelay_engine::{Held, READ_BYTES};

use super::{CacheStore, SCRIPT_ROWS};
use crate::{entry, layout, scripts};

/// Stands beside the columns in a row's content, for the groups that the row is counted in.
pub(super) const COUNTED: &str = "(counts)";
/// Stands there too for a hash that someone has given an expiry, so that it is written again.
const EXPIRY: &str = "(expiry)";

/// A word takes about this much memory besides its text. `lua/read.lua` counts the same.
const WORD_BYTES: usize = 16;

/// A version, the row's groups if it is counted, the words of its hash, and whether that expires.
type Stored = (u64, Option<String>, Vec<(Vec<u8>, Vec<u8>)>, bool);

impl CacheStore {
    /// Reads the leading keys, until their rows fill [`READ_BYTES`].
    pub(super) async fn read_rows(&self, keys: &[Key]) -> Result<Vec<Held>> {
        let (mut held, mut room) = (Vec::new(), READ_BYTES);
        while held.len() < keys.len() && room > 0 {
            let mut read = self.layout.call(&scripts::READ);
            read.arg(room);
            for key in keys[held.len()..].iter().take(SCRIPT_ROWS) {
                read.arg(key.as_str()).arg(layout::bucket(key));
            }
            let stored: Vec<Stored> = self.client.invoke(&read).await?;
            room = room.saturating_sub(stored.iter().map(bytes).sum());
            held.extend(stored.into_iter().map(content));
        }
        Ok(held)
    }

    /// A hash that awaits a take-over has no version. It does not count as held, since its owner
    /// may have written it after the scan, and its row would then never be loaded or counted.
    pub(super) async fn have_versions(&self, keys: &[Key]) -> Result<Vec<bool>> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let mut ask = redis::pipe();
        for key in keys {
            ask.hexists(self.layout.versions(layout::bucket(key)), key.as_str());
        }
        self.client.pipeline(&ask).await
    }

    pub(super) fn content_of(&self, row: &Row) -> Row {
        let fields = entry::fields(row).filter(|_| self.settings.rows);
        let mut content: Row = fields.map(|(column, text)| (column, text.into())).collect();
        content.push(COUNTED, entry::groups(&self.settings.count_by, row).into());
        content
    }
}

fn bytes((_, groups, fields, _): &Stored) -> usize {
    let words = fields.iter().map(|(column, value)| column.len() + value.len() + 2 * WORD_BYTES);
    groups.as_ref().map_or(0, String::len) + words.sum::<usize>()
}

fn content((version, groups, fields, expires): Stored) -> Held {
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
    let mut content: Row =
        fields.into_iter().map(|(column, value)| (text(column), text(value).into())).collect();
    if let Some(groups) = groups {
        content.push(COUNTED, groups.into());
    }
    if expires {
        content.push(EXPIRY, true.into());
    }
    Held { version: Version(version), content: Some(content).filter(|content| !content.is_empty()) }
}

//! A row's entry and bookkeeping in the form in which they are compared.

use anyhow::Result;
use rowrelay_change::{Key, Row};
use rowrelay_schema::Schema;

use super::CacheStore;
use super::read::Stored;
use crate::Format;
use crate::entry::{self, Entry};
use crate::record::{self, DIGEST_DIGITS, Record};

/// These stand beside the fields: the groups that the row is counted in, the entry's name unless
/// that is the default, and the digest of a row that is only invalidated.
const COUNTED: &str = "(counts)";
const NAME: &str = "(key)";
const DIGEST: &str = "(digest)";
/// Stands in place of the fields of an entry that has expired.
const EXPIRED: &str = "(expired)";
/// These stand there for an entry that outlives `ttl` or expires without it, that has another
/// format's type, or that is not a JSON object.
const EXPIRY: &str = "(expiry)";
const TYPE: &str = "(type)";
const TEXT: &str = "(text)";

impl CacheStore {
    pub(super) fn content_of(&self, schema: &Schema, key: &Key, row: &Row) -> Result<Row> {
        let (settings, mut content) = (&self.settings, Row::default());
        if settings.keeps_entries() {
            content = Entry::of(settings, schema, row)?.content(settings.format);
        }
        content.push(COUNTED, entry::groups(&settings.count_by, row).into());
        if let Some(name) = settings.own_name(schema, key, row)? {
            content.push(NAME, name.into());
        }
        if settings.format == Format::Invalidate {
            content.push(DIGEST, entry::digest(row).into());
        }
        Ok(content)
    }

    /// `entry` is the mark and content of the one that was written for this row, if any was.
    pub(super) fn content(&self, row: &Record<'_>, entry: Option<(&str, &Stored)>) -> Row {
        let mut content = entry.map(|(mark, stored)| self.fields(mark, stored)).unwrap_or_default();
        content.push(COUNTED, row.groups.into());
        let mut name = row.note.strip_prefix('\n').unwrap_or_default();
        if row.mark == record::INVALIDATED {
            let digest;
            (digest, name) = name.split_at_checked(DIGEST_DIGITS).unwrap_or_default();
            content.push(DIGEST, digest.into());
        }
        if !name.is_empty() {
            content.push(NAME, name.into());
        }
        content
    }

    pub(super) fn lacks_entry(&self, content: &Row) -> bool {
        self.settings.keeps_entries() && content.columns().all(is_bookkeeping)
    }

    fn fields(&self, mark: &str, stored: &Stored) -> Row {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let mut fields = match &stored.words[..] {
            [] => return Row::from_iter(self.settings.ttl.map(|_| (EXPIRED, true.into()))),
            [json] => serde_json::from_slice(json)
                .unwrap_or_else(|_| Row::from_iter([(TEXT, text(json).into())])),
            words => words.chunks_exact(2).map(|it| (text(&it[0]), text(&it[1]).into())).collect(),
        };
        if mark != self.settings.format.mark() {
            fields.push(TYPE, record::type_of(mark).into());
        }
        let expires_in_time = match (self.settings.ttl, u64::try_from(stored.seconds_to_live).ok())
        {
            // Redis rounds what is left to whole seconds.
            (Some(ttl), Some(left)) => left as f64 <= ttl.as_secs_f64().ceil(),
            (ttl, left) => ttl.is_none() && left.is_none(),
        };
        if !expires_in_time {
            fields.push(EXPIRY, true.into());
        }
        fields
    }
}

/// Only its bookkeeping is left to compare once an entry has expired.
pub(super) fn allow_for_expiry(expected: &mut Row, held: &Row) {
    if held.get(EXPIRED).is_some() {
        expected.retain(|field, _| is_bookkeeping(field));
        expected.push(EXPIRED, true.into());
    }
}

fn is_bookkeeping(field: &str) -> bool {
    [COUNTED, NAME, DIGEST].contains(&field)
}

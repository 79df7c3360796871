//! The names around one configured index. Readers know only the alias.

use chrono::{DateTime, Utc};

/// The names of one table's indices and aliases.
pub struct Names {
    pub alias: String,
    /// `OWNER-ALIAS`, which starts all the others.
    prefix: String,
}

impl Names {
    pub fn new(owner: &str, alias: &str) -> Names {
        Names { alias: alias.to_owned(), prefix: format!("{owner}-{alias}") }
    }

    pub fn index(&self, suffix: impl std::fmt::Display) -> String {
        format!("{}-{suffix}", self.prefix)
    }

    /// Each config writes through its own alias, so that an index can shut one out.
    pub fn write(&self, config_hash: &str) -> String {
        format!("{}-write-{config_hash}", self.prefix)
    }

    pub fn is_write(&self, alias: &str) -> bool {
        alias.strip_prefix(&self.write("")).is_some_and(is_config_hash)
    }

    /// Marks an index that replaced one made for this config.
    pub fn retired(&self, config_hash: &str) -> String {
        format!("{}-retired-{config_hash}", self.prefix)
    }

    /// The config's hash in a write alias or a retired one.
    pub fn config_hash_in<'a>(&self, alias: &'a str) -> Option<&'a str> {
        let rest = |start: String| alias.strip_prefix(&start).filter(|rest| is_config_hash(rest));
        rest(self.write("")).or_else(|| rest(self.retired("")))
    }

    /// Whether this is a write alias of any configured index.
    pub fn is_any_write(alias: &str) -> bool {
        alias.rsplit_once("-write-").is_some_and(|(_, hash)| is_config_hash(hash))
    }

    /// Marks an index that was given this alias because the config listed it.
    pub fn added(&self, alias: &str) -> String {
        format!("{}-added-{}", self.prefix, rowrelay_engine::fingerprint(alias))
    }

    pub fn is_added(&self, marker: &str) -> bool {
        marker.strip_prefix(&self.index("added-")).is_some_and(is_config_hash)
    }

    /// Whether we may need this name for an index or an alias of our own.
    pub fn is_reserved(&self, name: &str) -> bool {
        name.starts_with(&self.index(""))
    }

    /// The index that a reindex is building.
    pub fn next(&self) -> String {
        format!("{}-next", self.prefix)
    }

    /// An index that was replaced, until it is deleted.
    pub fn previous(&self) -> String {
        format!("{}-previous", self.prefix)
    }

    pub fn ledger(&self) -> String {
        format!("{}-ledger", self.prefix)
    }

    /// An index on which a mapping is tried, for a moment.
    pub fn trial(&self, suffix: &str) -> String {
        format!("{}-trial-{suffix}", self.prefix)
    }

    /// Its suffix is a timestamp and a random part, which no other table's index ends in.
    pub fn is_trial(&self, name: &str) -> bool {
        let suffix = name.strip_prefix(&self.trial("")).and_then(|suffix| suffix.split_once('-'));
        suffix.is_some_and(|(time, _)| time.len() == 17 && is_number(time))
    }

    /// The clone of an index that a take-over had to delete.
    pub fn kept(&self, suffix: &str) -> String {
        format!("{}-kept-{suffix}", self.prefix)
    }

    pub fn is_kept(&self, name: &str) -> bool {
        name.strip_prefix(&self.kept("")).is_some_and(|time| time.len() == 17 && is_number(time))
    }

    /// Whether this is a name that we give to an index of rows, or to a ledger.
    pub fn is_index(&self, name: &str) -> bool {
        name.strip_prefix(&self.index("")).is_some_and(|rest| is_number(rest) || rest == "ledger-1")
    }
}

/// A suffix that is new every millisecond, and sorts by time.
pub fn timestamp(time: DateTime<Utc>) -> String {
    time.format("%Y%m%d%H%M%S%3f").to_string()
}

/// The names of an index called `orders-write` start like the write aliases of `orders`.
fn is_config_hash(text: &str) -> bool {
    text.len() == 12 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_number(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

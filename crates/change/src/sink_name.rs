use std::fmt;

use serde::{Serialize, Serializer};
use uuid::Uuid;

use crate::TableName;

/// What a sink writes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SinkKind {
    Search,
    Cache,
    Subscription,
}

/// Names one sink everywhere: in MySQL, in its queue and routing key, and in reports.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SinkName {
    text: String,
    kind: SinkKind,
}

/// Starts the name of the sink that a reindex fills.
const SUCCESSOR: &str = "next.";

impl SinkKind {
    const ALL: [SinkKind; 3] = [SinkKind::Search, SinkKind::Cache, SinkKind::Subscription];

    pub fn as_str(self) -> &'static str {
        match self {
            SinkKind::Search => "search",
            SinkKind::Cache => "cache",
            SinkKind::Subscription => "subscription",
        }
    }
}

impl SinkName {
    /// A queue's name has 255 bytes, and holds the config's `name` and perhaps `next.` too.
    const LONGEST: usize = 200;

    /// `search.hotel`, from the kind of sink and what it writes to.
    pub fn new(kind: SinkKind, target: &str) -> SinkName {
        // `*` and `#` would be wildcards in a binding key.
        let target = target.replace('%', "%25").replace('*', "%2A").replace('#', "%23");
        let mut text = format!("{kind}.{target}");
        if text.len() > SinkName::LONGEST {
            let digest = format!("%~{}", Uuid::new_v5(&Uuid::nil(), text.as_bytes()).simple());
            text.truncate(text.floor_char_boundary(SinkName::LONGEST - digest.len()));
            text += &digest;
        }
        SinkName { text, kind }
    }

    /// A subscription has a sink for each of its tables.
    pub fn of_subscription(name: &str, table: &TableName) -> SinkName {
        SinkName::new(SinkKind::Subscription, &format!("{name}.{table}"))
    }

    /// Reads a name back from Rowrelay's own tables. It is `None` for a kind that is not known.
    pub fn stored(text: &str) -> Option<SinkName> {
        let (word, _) = text.strip_prefix(SUCCESSOR).unwrap_or(text).split_once('.')?;
        let kind = SinkKind::ALL.into_iter().find(|kind| kind.as_str() == word)?;
        Some(SinkName { text: text.to_owned(), kind })
    }

    pub fn kind(&self) -> SinkKind {
        self.kind
    }

    /// What [`SinkName::new`] was given. It is `None` if that was too long to be kept whole.
    pub fn target(&self) -> Option<String> {
        let target = self.text.strip_prefix(self.kind.as_str())?.strip_prefix('.')?;
        let unescaped = || target.replace("%2A", "*").replace("%23", "#").replace("%25", "%");
        (!target.contains("%~")).then(unescaped)
    }

    pub fn is_subscription(&self) -> bool {
        self.kind == SinkKind::Subscription
    }

    /// The sink that fills this one's replacement, from a copy of the same changes.
    pub fn successor(&self) -> SinkName {
        SinkName { text: format!("{SUCCESSOR}{self}"), kind: self.kind }
    }

    pub fn predecessor(&self) -> Option<SinkName> {
        SinkName::stored(self.text.strip_prefix(SUCCESSOR)?)
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl fmt::Display for SinkKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Display for SinkName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

impl Serialize for SinkName {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

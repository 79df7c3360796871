//! What `prune` and `uninstall` print.

use std::fmt;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::{Arguments, Scope};

/// What was found, what stays, and what could not be looked at or removed.
#[derive(Default, Serialize)]
pub struct Report {
    unused: Vec<Item>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    kept: Vec<Kept>,
    failed: Vec<Failed>,
}

/// Something that is removed, or would be.
#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Item {
    /// The entries that a cache wrote under names that it no longer gives.
    Leftovers {
        name: String,
        entries: u64,
    },
    Index {
        name: String,
        aliases: Vec<String>,
    },
    /// A cache's entries, counts and bookkeeping.
    Cache {
        name: String,
        entries: u64,
    },
    /// Only a sink's queue has its messages counted.
    Queue {
        name: String,
        messages: Option<u32>,
    },
    Exchange {
        name: String,
    },
    /// A sink's rows in Rowrelay's tables, its dead letters among them.
    Records {
        name: String,
    },
    /// The place in the binlog of a Canal destination, or of the binlog reader.
    Cursor {
        name: String,
    },
    Trigger {
        name: String,
    },
    Table {
        name: String,
    },
}

/// Something that one might expect to go, and that stays.
#[derive(Serialize)]
struct Kept {
    name: String,
    reason: String,
}

/// A place that could not be looked through, or not be cleared.
#[derive(Serialize)]
struct Failed {
    name: String,
    error: String,
}

#[derive(Serialize)]
struct Printed {
    /// Whether what is listed has been removed.
    done: bool,
    #[serde(skip)]
    scope: Scope,
    #[serde(flatten)]
    report: Report,
}

impl Report {
    pub fn add(&mut self, item: Item) {
        self.unused.push(item);
    }

    pub fn keep(&mut self, name: impl fmt::Display, reason: &str) {
        self.kept.push(Kept { name: name.to_string(), reason: reason.to_owned() });
    }

    /// Notes the error, if there is one.
    pub fn check(&mut self, name: impl fmt::Display, result: Result<()>) {
        if let Err(error) = result {
            self.failed
                .push(Failed { name: name.to_string(), error: rowrelay_runtime::explain(&error) });
        }
    }

    /// Whether nothing has failed so far.
    pub fn is_whole(&self) -> bool {
        self.failed.is_empty()
    }

    /// Prints it, and fails if any part has.
    pub fn finish(self, scope: Scope, arguments: &Arguments) -> Result<()> {
        let printed = Printed { done: arguments.yes, scope, report: self };
        arguments.output.print(&printed)?;
        let failed = Vec::from_iter(printed.report.failed.iter().map(|it| it.name.as_str()));
        ensure!(failed.is_empty(), "these could not be {}: {}", printed.work(), failed.join(", "));
        Ok(())
    }
}

impl Printed {
    fn work(&self) -> &'static str {
        match (self.done, self.scope) {
            (false, _) => "checked",
            (true, Scope::Unused) => "pruned",
            (true, Scope::Everything) => "removed",
        }
    }
}

impl Item {
    /// Its name, and what of it goes.
    fn describe(&self) -> (&str, String) {
        match self {
            Item::Leftovers { name, entries } => {
                (name, format!("{entries} entries with names that it no longer uses"))
            }
            Item::Index { name, aliases } if !aliases.is_empty() => {
                (name, format!("the index, which readers find as `{}`", aliases.join("`, `")))
            }
            Item::Index { name, .. } => (name, "the index".into()),
            Item::Cache { name, entries } => {
                (name, format!("{entries} entries, with their counts and bookkeeping"))
            }
            Item::Queue { name, messages: Some(messages @ 1..) } => {
                (name, format!("the queue, with {messages} messages that were not delivered"))
            }
            Item::Queue { name, .. } => (name, "the queue".into()),
            Item::Exchange { name } => (name, "the exchange".into()),
            Item::Records { name } => (name, "its records and dead letters in MySQL".into()),
            Item::Cursor { name } => (name, "its place in the binlog".into()),
            Item::Trigger { name } => (name, "the trigger".into()),
            Item::Table { name } => (name, "the table".into()),
        }
    }
}

impl fmt::Display for Printed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Report { unused, kept, failed } = &self.report;
        let verb = if self.done { "removed" } else { "would remove" };
        for (name, what) in unused.iter().map(Item::describe) {
            writeln!(f, "{name}: {verb} {what}")?;
        }
        for Kept { name, reason } in kept {
            writeln!(f, "{name}: stays: {reason}")?;
        }
        for Failed { name, error } in failed {
            writeln!(f, "{name}: not {}: {error}", self.work())?;
        }
        match (unused.is_empty(), self.done, self.scope) {
            (true, ..) if failed.is_empty() => writeln!(f, "There is nothing to remove."),
            (false, false, Scope::Unused) => writeln!(
                f,
                "Nothing was removed. Once nothing reads these any more, run `rowrelay prune --yes`."
            ),
            (false, false, Scope::Everything) => writeln!(
                f,
                "Nothing was removed. Stop every Rowrelay process, and then run `rowrelay uninstall --yes`."
            ),
            _ => Ok(()),
        }
    }
}

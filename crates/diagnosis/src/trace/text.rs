//! A trace as people read it.

use std::fmt::{self, Display, Formatter};

use rowrelay_change::Row;

use super::history::Traced;
use super::{InMysql, InStore, Trace};
use crate::{Seen, legend};

impl Display for Trace {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} {}\n", self.table, self.key.as_str().escape_debug())?;
        match &self.history {
            Seen::Down { error } => writeln!(f, "no history: {error}")?,
            Seen::Up(history) if history.changes.is_empty() => writeln!(f, "no recent changes")?,
            Seen::Up(history) => history.changes.iter().try_for_each(|change| change.fmt(f))?,
        }
        match &self.mysql {
            Seen::Down { error } => writeln!(f, "\nmysql: {error}")?,
            Seen::Up(InMysql { unreadable: Some(why), .. }) => {
                writeln!(f, "\nmysql: {}", why.replace(char::is_control, " "))?
            }
            Seen::Up(InMysql { row, in_outbox, .. }) => {
                writeln!(f, "\nmysql: {in_outbox} waiting in the outbox\n  {}", shown(row))?
            }
        }
        self.stores.iter().try_for_each(|store| store.fmt(f))?;
        self.findings.iter().try_for_each(|finding| write!(f, "\n{finding}"))
    }
}

impl Display for Traced {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let written = self.written_at.format("%Y-%m-%d %H:%M:%S%.3fZ");
        write!(f, "v{} {}, written {written}", self.version, self.op.as_str())?;
        if let Some(parent) = &self.traceparent {
            write!(f, "  {}", parent.as_str())?;
        }
        writeln!(f)?;
        for hop in &self.hops {
            let after = (hop.at - self.written_at).as_seconds_f64() * 1e3;
            writeln!(f, "  {after:>+10.1} ms  {:<10}  {}", hop.outcome, hop.hop)?;
        }
        Ok(())
    }
}

impl Display for InStore {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let held = match &self.held {
            Seen::Down { error } => return writeln!(f, "{}: {error}", self.sink),
            Seen::Up(held) => held,
        };
        write!(f, "{}: v{}, {}", self.sink, held.version, held.state.unwrap_or("not compared"))?;
        if self.hidden {
            write!(f, ", hidden by `where`")?;
        }
        if !held.fields.is_empty() {
            write!(f, " {}", held.fields.join(", "))?;
        }
        if let Some(name) = &held.name {
            write!(f, ", at {}", name.escape_debug())?;
        }
        match held.absent {
            Some(why) => writeln!(f, "\n  ({why})")?,
            None => writeln!(f, "\n  {}", shown(&held.content))?,
        }
        legend(held.fields.iter()).try_for_each(|line| writeln!(f, "  {line}"))
    }
}

fn shown(row: &Option<Row>) -> String {
    row.as_ref().map_or("(no row)".to_owned(), |row| serde_json::json!(row).to_string())
}

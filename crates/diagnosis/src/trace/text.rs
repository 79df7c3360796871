//! A trace as people read it. The verdicts come first, since the rows below them may be very wide.

use std::fmt::{self, Display, Formatter};

use rowrelay_change::Row;
use rowrelay_engine::Fault;
use serde_json::Value;

use super::Trace;
use super::history::{Outcome, Traced};
use super::row::InMysql;
use super::store::{FieldDifference, Held, InStore, State};
use crate::{Seen, SinkStatus, Source};

/// Of a long value that differs, this many characters are shown,
const EXCERPT: usize = 80;
/// and this many of them come before the first that differs.
const LEAD_IN: usize = 20;

impl Display for Trace {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.table, self.key.as_str().escape_debug())?;
        if let Some(typed) = &self.asked_for {
            write!(f, " (as {} is stored)", typed.as_str().escape_debug())?;
        }
        writeln!(f, "\n")?;
        for sink in &self.sinks {
            match self.stores.iter().find(|store| store.sink == sink.name) {
                Some(store) => store.fmt(f)?,
                None => writeln!(f, "{}: it keeps no copy to compare", sink.name)?,
            }
            trouble(sink).iter().try_for_each(|line| writeln!(f, "  {line}"))?;
        }
        self.findings.iter().try_for_each(|finding| write!(f, "\n{finding}"))?;

        writeln!(f)?;
        match &self.history {
            Seen::Down { error } => writeln!(f, "history unknown: {error}")?,
            Seen::Up(history) if history.changes.is_empty() => writeln!(f, "no recent changes")?,
            Seen::Up(history) => history.changes.iter().try_for_each(|change| change.fmt(f))?,
        }

        match &self.mysql {
            Seen::Down { error } => {
                writeln!(f, "\nin mysql: unknown: {}", error.text.replace(char::is_control, " "))?
            }
            Seen::Up(InMysql { unreadable: Some(why), .. }) => {
                writeln!(f, "\nin mysql: {}", why.replace(char::is_control, " "))?
            }
            Seen::Up(InMysql { row: None, .. }) if self.is_of_view() => {
                writeln!(f, "\nin mysql: (the view's query gives no row with this key)")?
            }
            Seen::Up(InMysql { row, in_outbox, .. }) => {
                writeln!(f, "\nin mysql, with {in_outbox} waiting in the outbox: {}", shown(row))?
            }
        }
        for InStore { sink, held, .. } in &self.stores {
            match held {
                Seen::Down { .. } => writeln!(f, "in {sink}: unknown")?,
                Seen::Up(Held { absent: Some(why), .. }) => writeln!(f, "in {sink}: ({why})")?,
                Seen::Up(held) => writeln!(f, "in {sink}: {}", shown(&held.content))?,
            }
        }
        Ok(())
    }
}

impl Trace {
    fn is_of_view(&self) -> bool {
        self.sinks.iter().any(|sink| sink.source == Source::View)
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
            let after = hop.at.map_or("later".to_owned(), |at| {
                format!("{:+.1} ms", (at - self.written_at).as_seconds_f64() * 1e3)
            });
            let note = hop.note.map(|note| format!(" ({note})")).unwrap_or_default();
            writeln!(f, "  {after:>13}  {:<12}  {}{note}", word(hop.outcome), hop.hop)?;
        }
        Ok(())
    }
}

impl Display for InStore {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let state = match self.state {
            State::Same => "same",
            State::Late => "late",
            State::Reconciling => "reconciling",
            State::Differs => "differs",
            State::Unknown => "unknown",
        };
        match &self.held {
            Seen::Up(held) => write!(f, "{}: v{}, {state}", self.sink, held.version)?,
            // The findings name the cause, once for all the stores that it holds up.
            Seen::Down { .. } => {
                return writeln!(f, "{}: {state}, as it cannot be read", self.sink);
            }
        }
        if self.hidden {
            write!(f, ", filtered out by `where`")?;
        }
        if let Seen::Up(Held { name: Some(name), .. }) = &self.held {
            write!(f, ", at {}", name.escape_debug())?;
        }
        writeln!(f)?;
        self.differences.iter().try_for_each(|difference| difference.fmt(f))?;
        let fault = self.fault.and_then(|fault| match fault {
            Fault::Missing => Some("it lacks the row"),
            Fault::Extra => Some("it has a row that it should not have"),
            Fault::Stale => None,
        });
        let mut lines = fault.into_iter().chain(self.notes.clone()).chain(self.why.as_deref());
        lines.try_for_each(|line| writeln!(f, "  {line}"))
    }
}

impl Display for FieldDifference {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let [expected, held] = [&self.expected, &self.held]
            .map(|value| value.as_ref().map_or("absent".to_owned(), Value::to_string));
        let common = expected.chars().zip(held.chars()).take_while(|(one, other)| one == other);
        let start = common.count().saturating_sub(LEAD_IN);
        let (field, expected, held) =
            (self.field.escape_debug(), excerpt(&expected, start), excerpt(&held, start));
        writeln!(f, "  {field} is {held}, and should be {expected}")
    }
}

/// What keeps changes from this sink. Its faults are among the findings.
fn trouble(SinkStatus { condition, .. }: &SinkStatus) -> Option<String> {
    let cause = condition.held_up_by.as_ref()?;
    let waiting = condition.waiting.filter(|waiting| waiting.changes > 0);
    let waiting = waiting.map(|waiting| format!(", with {} waiting", waiting.changes));
    Some(format!("the sink is held up by {cause}{}", waiting.unwrap_or_default()))
}

fn excerpt(text: &str, start: usize) -> String {
    let length = text.chars().count();
    let start = if length <= EXCERPT { 0 } else { start };
    let mark = |is_cut| if is_cut { "…" } else { "" };
    let part = String::from_iter(text.chars().skip(start).take(EXCERPT));
    format!("{}{part}{}", mark(start > 0), mark(start + EXCERPT < length))
}

fn word(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Published => "published",
        Outcome::Applied => "applied",
        Outcome::Skipped => "skipped",
        Outcome::Filtered => "filtered out",
        Outcome::Unroutable => "unroutable",
        Outcome::Parked => "parked",
        Outcome::Superseded => "superseded",
        Outcome::Dropped => "dropped",
        Outcome::Unknown => "unknown",
    }
}

fn shown(row: &Option<Row>) -> String {
    let json = |row| serde_json::to_string(row).unwrap_or_default();
    row.as_ref().map_or("(no row)".to_owned(), json)
}

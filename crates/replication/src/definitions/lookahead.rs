//! Reads ahead of a reader, on a stream of its own, for the DDL that lies between it and the catalog.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rowrelay_change::TableName;

use super::edit::{Edit, Trail, edits};
use super::{Server, has_passed};
use crate::{Content, Position, Stream, Tracker};

/// It remembers no more statements than this.
const MOST_STATEMENTS: usize = 50_000;
/// This often it makes sure that it is still on a server that has the place it looks for.
const CHECK_EVERY: Duration = Duration::from_secs(5);

/// The DDL of one stretch of the binlog.
pub struct Lookahead {
    start: Position,
    end: Position,
    pub statements: Vec<LoggedDdl>,
}

/// One statement that changes definitions.
pub struct LoggedDdl {
    pub after: Position,
    pub edits: Vec<Edit>,
}

impl Lookahead {
    pub fn at(start: &Position) -> Lookahead {
        Lookahead { start: start.clone(), end: start.clone(), statements: Vec::new() }
    }

    /// Keeps what it has seen, if that goes on from this place.
    pub fn move_to(&mut self, at: &Position) {
        if has_passed(at, &self.start) && has_passed(&self.end, at) {
            self.statements.retain(|statement| !has_passed(at, &statement.after));
            self.start = at.clone();
        } else {
            *self = Lookahead::at(at);
        }
    }

    /// What becomes of a table in the stretch that it has read.
    pub fn trail(&self, table: &TableName) -> Trail {
        let mut trail = Trail::of(table);
        self.statements.iter().flat_map(|seen| &seen.edits).for_each(|edit| trail.follow(edit));
        trail
    }

    /// Reads on to `target`, or until `is_enough` says so of an edit. Returns whether it got there.
    pub async fn read_to(
        &mut self,
        server: &Server,
        target: &Position,
        mut is_enough: impl FnMut(&Edit) -> bool,
    ) -> Result<bool> {
        if has_passed(&self.end, target) {
            return Ok(true);
        }
        let name = format!("{} lookahead", server.reader);
        let mut stream = Stream::open(&server.source, &name, &self.end).await?;
        let (mut tracker, mut checked) = (Tracker::new(self.end.clone()), Instant::now());
        let (mut may_stop, mut seen) = (false, Vec::new());
        let is_there = loop {
            let event = stream.next_for(|_| false).await?;
            let (step, position) = (tracker.read(&event), tracker.position());
            // The reader has taken in a CREATE TABLE whose own transaction it is in.
            if let Content::Query(query) = &step.content
                && !has_passed(&self.start, position)
            {
                let edits = edits(query, &server.naming, &server.collations);
                may_stop |= edits.iter().any(&mut is_enough);
                seen.extend(
                    (!edits.is_empty()).then(|| LoggedDdl { after: position.clone(), edits }),
                );
            }
            // The start of a new file is a place that no transaction leads to.
            let is_at_end = matches!(step.content, Content::Idle)
                && target.gtids.is_none()
                && position.file == target.file;
            if is_at_end || step.is_boundary && has_passed(position, target) {
                break true;
            } else if step.is_boundary
                && (may_stop || self.statements.len() + seen.len() >= MOST_STATEMENTS)
            {
                break false;
            } else if checked.elapsed() > CHECK_EVERY {
                // A server may count GTIDs that are not in its binlog.
                if position.has_reached(target) {
                    break true;
                }
                let current = Position::current(&server.source.database).await?;
                ensure!(
                    current.has_reached(target),
                    "MySQL was replaced while its binlog was read"
                );
                checked = Instant::now();
            }
        };
        let is_short = is_there && !has_passed(tracker.position(), target);
        self.end = if is_short { target } else { tracker.position() }.clone();
        self.statements.append(&mut seen);
        Ok(is_there)
    }
}

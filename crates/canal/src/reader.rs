//! Reads the binlog for one destination, and hands its entries to the buffer.

mod xa;

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;

use anyhow::{Error, Result};
use rowrelay_change::TableName;
use rowrelay_mysql::is_unavailable;
use rowrelay_replication::{
    Content, Position, Query, ROLLED_BACK, Reach, Statement, Step, Stream, Tracker, Written,
};
use rowrelay_runtime::Failure;
use rowrelay_state::cursors;

use crate::buffer::Reading;
use crate::cursor::{Boundary, Memory, Place};
use crate::encoder::Encoder;
use crate::entries::Entry;
use crate::leader::Leader;

/// One pass over the log, from one place until it fails or the client rolls back.
pub struct Reader<'a> {
    leader: &'a Leader,
    round: u64,
    /// How often the cursor had been moved by hand when the pass began.
    moves: u64,
    tracker: Tracker,
    encoder: Encoder,
    reach: Reach,
    place: Place,
    memory: Arc<Memory>,
    /// How many entries after the first boundary the buffer has had before.
    repeats: u64,
    /// Whether the transaction has anything that is not Rowrelay's own.
    is_foreign: bool,
    has_gap: bool,
    /// The XA transaction that is being read, and the entries of the prepared ones that were small.
    held: Option<xa::Held>,
    prepared: HashMap<String, Vec<Entry>>,
}

impl Reader<'_> {
    pub async fn run(leader: &Leader, round: u64, moves: u64, from: Place) -> Result<Infallible> {
        let Leader { destination, source, .. } = leader;
        let end = Position::current(&source.database).await?;
        let position = destination.resume(source, &from.boundary.position, &end).await?;
        let has_failed_over = position.server != from.boundary.position.server;
        if has_failed_over {
            // The cursor is lost along with the old server's last transactions, so it cannot tell.
            let gap = "MySQL failed over, and may have lost changes that the client was sent";
            cursors::note_gap(&source.database, &destination.name, moves, gap).await?;
        }
        let mut reader = Reader {
            leader,
            round,
            moves,
            encoder: Encoder::new(leader, &position).await?,
            tracker: Tracker::new(position.clone()),
            reach: Reach::new(source.database.clone()),
            memory: from.boundary.memory.clone(),
            // Another server may have cut the transaction into other events.
            repeats: if has_failed_over { 0 } else { from.entries },
            place: Place { entries: 0, ..from },
            is_foreign: false,
            has_gap: false,
            held: None,
            prepared: HashMap::new(),
        };
        let opened = async {
            let mut stream = Stream::open(source, &destination.hop(), &position).await?;
            anyhow::Ok((stream.next().await?, stream))
        };
        // MySQL has just answered, so this must not pass for an outage, of which no record is kept.
        let (mut event, mut stream) =
            opened.await.map_err(|error| match is_unavailable(&error) {
                true => Error::new(Failure::of(&error))
                    .context("MySQL answers, but does not send its binlog"),
                false => error,
            })?;
        tracing::info!(
            destination = destination.name,
            file = position.file,
            offset = position.offset,
            "reading the binlog"
        );
        leader.activity.ready("serving");
        leader.buffer.report(round, Reading::CatchingUp);
        let (mut end, mut is_first, mut was_idle) = (Some(end), true, false);
        loop {
            let step = reader.tracker.read(&event);
            let may_have_arrived = step.is_boundary || std::mem::take(&mut is_first);
            // MySQL also sends one heartbeat for the transactions that a GTID set made it skip.
            let is_heartbeat = matches!(step.content, Content::Idle);
            let is_idle = std::mem::replace(&mut was_idle, is_heartbeat) && is_heartbeat;
            reader.read(step).await?;
            let position = reader.tracker.position();
            if end.take_if(|end| is_idle || may_have_arrived && position.has_reached(end)).is_some()
            {
                leader.buffer.report(round, Reading::Waiting);
            }
            event = stream.next_for(|table_id| reader.encoder.wants_rows(table_id)).await?;
        }
    }

    async fn read(&mut self, step: Step<'_>) -> Result<()> {
        match &step.content {
            Content::Begin(begin) => self.hold(begin.xid.as_deref()),
            Content::TableMap(map, _) => {
                self.is_foreign |= !map.table_name_raw().starts_with(b"rowrelay_")
            }
            Content::Query(query) => self.pass_statement(query).await?,
            Content::Unreadable(ROLLED_BACK) if !self.encoder.has_begun() => {}
            Content::Unreadable(reason) => self.note_gap(reason).await?,
            Content::Broken => {
                self.note_gap("a transaction in the binlog could not be read to its end").await?
            }
            // The old file may be purged next.
            Content::Rotate | Content::Outcome { .. } => self.is_foreign = true,
            _ => {}
        }
        let mut entries = Vec::new();
        self.encoder.encode(&step, &self.tracker, &self.memory.exclusions, &mut entries).await?;
        if std::mem::take(&mut self.encoder.has_left_out_json) {
            self.note_gap("a partial JSON update was logged without the value that it edits")
                .await?;
        }
        let mut entries = self.await_outcome(&step.content, entries).await?;
        // The last entry of a transaction carries the boundary, so that its ack moves the cursor.
        let last = entries.pop_if(|_| step.is_boundary);
        self.push_all(entries).await;
        if step.is_boundary {
            let is_news = std::mem::take(&mut self.is_foreign) || last.is_some();
            let (position, memory) = (self.tracker.position().checkpoint(), self.memory.clone());
            let serial = self.place.boundary.serial + u64::from(is_news);
            let is_repeat = last.is_some() && self.place.entries < self.repeats;
            // Events that the server makes up, and Rowrelay's own writes, can come before the repeats.
            if self.place.entries > 0 || last.is_some() {
                self.repeats = 0;
            }
            self.place =
                Place { boundary: Arc::new(Boundary { position, memory, serial }), entries: 0 };
            let place = Place { entries: self.repeats, ..self.place.clone() };
            self.leader.buffer.push(self.round, last.filter(|_| !is_repeat), place).await;
        }
        Ok(())
    }

    async fn push_all(&mut self, entries: Vec<Entry>) {
        for entry in entries {
            self.place.entries += 1;
            if self.place.entries > self.repeats {
                self.leader.buffer.push(self.round, Some(entry), self.place.clone()).await;
            }
        }
    }

    async fn pass_statement(&mut self, query: &Query<'_>) -> Result<()> {
        let Leader { destination, source, .. } = self.leader;
        self.is_foreign = true;
        if let Some(exclusions) = destination.follow_renames(query, &self.memory.exclusions) {
            Arc::make_mut(&mut self.memory).exclusions = exclusions;
        }
        let is_matched =
            |name: &TableName| destination.matches(&name.qualified(source.database.name()));
        match query.writes(&mut self.reach).await? {
            Written::Nothing => Ok(()),
            _ if query.statement == Statement::RollsBack => match self.encoder.has_begun() {
                true => self.note_gap("rows were logged and then rolled back to a savepoint").await,
                false => Ok(()),
            },
            Written::Tables(tables) if !tables.iter().any(is_matched) => Ok(()),
            _ => self.note_gap("a write was logged as a statement, and not as rows").await,
        }
    }

    /// Records that the client may not hear of some change. The first reason stands until a seek.
    async fn note_gap(&mut self, reason: &str) -> Result<()> {
        if self.has_gap {
            return Ok(());
        }
        let (name, Position { file, offset, .. }) =
            (&self.leader.destination.name, self.tracker.position());
        tracing::warn!(destination = name, file, offset, reason, "a Canal client may miss changes");
        let gap = format!("{reason}, near {file}:{offset}");
        cursors::note_gap(&self.leader.source.database, name, self.moves, &gap).await?;
        self.has_gap = true;
        Ok(())
    }
}

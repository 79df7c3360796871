//! Follows the head of the outbox, and deals its rows to their tables' lanes. It waits for none.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use rowrelay_change::TableName;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::sync::{Notify, Semaphore};
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::cursor::Cursor;
use crate::lane::{Lane, Work};
use crate::outbox::{Entry, PAGE_BYTES, Scope};
use crate::reader::Reader;
use crate::relay::Shared;

const SHORTEST_POLL: Duration = Duration::from_millis(1);
const LONGEST_POLL: Duration = Duration::from_millis(100);
/// How much may wait for one lane, and for all of them together.
const LANE_BYTES: usize = PAGE_BYTES / 2;
const ALL_BYTES: usize = 4 * PAGE_BYTES;
/// This much may wait for any lane, so that blocked ones cannot use up a quiet one's room.
const RESERVED_BYTES: usize = 32 << 10;
const KNOWN_NAMES: usize = 10_000;

/// The table that a `table_name` means, or `None` for the rows that no `[[table]]` wants.
type Meaning = Option<TableName>;

struct Handle {
    work: UnboundedSender<Work>,
    room: Arc<Semaphore>,
    /// The names under which the lane is reading for itself.
    aside: BTreeSet<String>,
}

/// The reader at the head of the outbox, with the lanes that it deals to.
pub struct Dealer {
    shared: Arc<Shared>,
    reader: Reader,
    meanings: HashMap<String, Meaning>,
    lanes: HashMap<Meaning, Handle>,
    running: JoinSet<Result<()>>,
    room: Arc<Semaphore>,
    caught_up: UnboundedSender<(Meaning, Reader)>,
}

impl Dealer {
    /// On shutdown it stops reading, and the lanes finish what they have.
    pub async fn run(shared: Arc<Shared>, committed: &Notify) -> Result<()> {
        let (caught_up, mut returns) = unbounded_channel();
        let (mut plans, mut pause) = (shared.engine.plans(), SHORTEST_POLL);
        let reader = Reader::new(Scope::Except(BTreeSet::new()), Cursor::default());
        let (meanings, lanes, running) = Default::default();
        let room = Semaphore::new(ALL_BYTES).into();
        let mut dealer =
            Dealer { shared: shared.clone(), reader, meanings, lanes, running, room, caught_up };
        while !shared.shutdown.is_cancelled() {
            dealer.running.try_join_next().transpose()?.transpose()?;
            while let Ok((meaning, reader)) = returns.try_recv() {
                dealer.take_back(&meaning, reader);
                pause = SHORTEST_POLL;
            }
            let (page, before) = dealer.reader.next(&shared).await?;
            if plans.has_changed()? || dealer.meanings.len() > KNOWN_NAMES {
                plans.mark_unchanged();
                dealer.meanings.clear();
            }
            if page.full || !page.entries.is_empty() {
                dealer.deal(page.entries, &before);
                pause = SHORTEST_POLL;
            }
            if !page.full && timeout(pause, committed.notified()).await.is_err() {
                pause = LONGEST_POLL.min(pause * 3 / 2);
            }
        }
        dealer.lanes.clear();
        dealer.running.join_all().await.into_iter().collect()
    }

    /// `before` is a cursor that has yet to pass these rows.
    fn deal(&mut self, entries: Vec<Entry>, before: &Cursor) {
        let (shared, plan) = (&self.shared, self.shared.engine.plan());
        for entry in &entries {
            if !self.meanings.contains_key(&entry.table) {
                let route = plan.route_of(&shared.naming, &entry.table);
                self.meanings
                    .insert(entry.table.clone(), route.map(|route| route.table.name.clone()));
            }
        }
        // `orders` and `shop.orders` may be one table, whose order matters.
        let mut by_table = HashMap::<&Meaning, Vec<Entry>>::new();
        for entry in entries {
            by_table.entry(&self.meanings[&entry.table]).or_default().push(entry);
        }
        for (meaning, entries) in by_table {
            let lane = self.lanes.entry(meaning.clone()).or_insert_with(|| {
                let (work, to_do) = unbounded_channel();
                self.running.spawn(Lane::run(
                    shared.clone(),
                    meaning.clone(),
                    to_do,
                    self.caught_up.clone(),
                ));
                Handle { work, room: Semaphore::new(LANE_BYTES).into(), aside: BTreeSet::new() }
            });
            let weight = entries.iter().map(Entry::weight).sum::<usize>();
            let is_reserved = LANE_BYTES - lane.room.available_permits() + weight <= RESERVED_BYTES;
            let room = [(&lane.room, weight), (&self.room, if is_reserved { 0 } else { weight })];
            let room = room.map(|(room, weight)| {
                room.clone().try_acquire_many_owned(weight.try_into().unwrap_or(u32::MAX))
            });
            let work = match room {
                [Ok(own), Ok(common)] if lane.aside.is_empty() => {
                    Work::Rows(entries, [own, common])
                }
                _ => {
                    shared.in_flight.give_back(entries.iter().map(|entry| entry.id));
                    let names = self.meanings.iter().filter(|(_, other)| *other == meaning);
                    let names = BTreeSet::from_iter(names.map(|(name, _)| name.clone()));
                    lane.aside.extend(names.clone());
                    self.reader.scope.names().extend(names.clone());
                    self.reader.survey_soon();
                    Work::CatchUp(Reader::new(Scope::Only(names), before.clone()))
                }
            };
            // A lane that has ended has an error for the next round to find.
            lane.work.send(work).ok();
        }
    }

    /// The head reads this lane's rows again, from where the lane has come.
    fn take_back(&mut self, meaning: &Meaning, mut lane: Reader) {
        for name in &*lane.scope.names() {
            self.reader.scope.names().remove(name);
            self.lanes.get_mut(meaning).map(|handle| handle.aside.remove(name));
        }
        self.reader.cursor.include(&lane.cursor);
        self.reader.survey_soon();
    }
}

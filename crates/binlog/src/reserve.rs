//! Gives changes their versions, and draws some ahead, so that a live change waits for no commit.
//!
//! A change must beat every refresh that did not see it. A refresh commits its draw before it reads,
//! so that draw comes before the change in the log. A version that was drawn ahead is therefore good
//! until the log shows a higher outbox id.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::{Duration, Instant};

use anyhow::Result;
use rowrelay_change::{Op, Version};
use rowrelay_mysql::{Database, Lease};
use rowrelay_runtime::taken_out;
use rowrelay_state::assignment;

use crate::batch::Batch;
use crate::capture::Following;
use crate::fold::Needs;

/// Each version costs the binlog two short rows.
const MOST_AHEAD: usize = 256;
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(2);

/// The versions that have been drawn and not yet given.
#[derive(Default)]
pub struct Reserve {
    versions: VecDeque<Version>,
    /// How many were given since the last draw. The next draws twice as many ahead.
    given: usize,
    /// The routes that had not moved to the outbox when they were drawn.
    routes: BTreeSet<usize>,
    /// Whether the log has shown an outbox id, which proves that no filter hides the draws.
    sees_draws: bool,
    /// The last answer of [`Reserve::commits_late`], and when it was given.
    commits_late: Option<(bool, Instant)>,
}

impl Reserve {
    /// Takes in the outbox ids that were logged up to the end of this batch.
    pub fn pass(&mut self, batch: &Batch) {
        self.sees_draws |= batch.highest_outbox_id.is_some();
        if self.versions.back().copied() < batch.highest_outbox_id && !taken_out("reserve") {
            self.versions.clear();
        }
    }

    /// Changes to different keys share their versions, so that a batch needs few.
    pub async fn give(
        &mut self,
        batch: &mut Batch,
        following: &Following,
        lease: &Lease,
    ) -> Result<()> {
        let turns = turns(batch);
        let needed = turns.iter().max().map_or(1, |last| last + 1);
        let may_be_ahead = self.may_be_ahead(batch, following);
        let is_covered = batch.changes.keys().all(|route| self.routes.contains(route));
        if !may_be_ahead || !is_covered || self.versions.len() < needed {
            let may_be_ahead = may_be_ahead && !self.commits_late(&following.database).await?;
            let ahead = if may_be_ahead { MOST_AHEAD.min(2 * self.given) } else { 0 };
            if ahead == 0 {
                self.routes.clear();
            }
            self.routes.extend(batch.changes.keys());
            let fed = self.routes.iter().flat_map(|&route| &following.routes[route].sinks);
            let drawn =
                assignment::draw_for_binlog(lease, needed + ahead, &Vec::from_iter(fed)).await?;
            (self.versions, self.given) = (drawn.into(), 0);
        }
        let versions = Vec::from_iter(self.versions.drain(..needed));
        self.given += needed;
        for (change, turn) in batch.changes.values_mut().flatten().zip(turns) {
            change.version = versions[turn];
        }
        batch.notices.values_mut().flatten().for_each(|change| change.version = versions[0]);
        Ok(())
    }

    /// A version of its own, for what follows all the changes so far.
    pub async fn draw(
        &mut self,
        route: usize,
        following: &Following,
        lease: &Lease,
    ) -> Result<Version> {
        self.versions.clear();
        let fed = Vec::from_iter(&following.routes[route].sinks);
        Ok(assignment::draw_for_binlog(lease, 1, &fed).await?[0])
    }

    /// Whether a logged transaction may stay uncommitted for long, or past later ones. While the server
    /// waits for a replica to acknowledge it, a failover can still undo it.
    async fn commits_late(&mut self, database: &Database) -> Result<bool> {
        if let Some((answer, _)) =
            self.commits_late.filter(|(_, at)| at.elapsed() < ASK_AGAIN_AFTER)
        {
            return Ok(answer);
        }
        let ask = "SHOW GLOBAL VARIABLES
            WHERE Variable_name LIKE 'rpl_semi_sync_%_enabled' AND Value = 'ON'
            OR Variable_name = 'binlog_order_commits' AND Value = 'OFF'";
        let answer = !database.fetch(ask).await?.is_empty();
        self.commits_late = Some((answer, Instant::now()));
        Ok(answer)
    }

    /// A draw also makes the changes visible to whoever reads MySQL on hearing of them. And a backlog
    /// needs new versions, or they could be below the floor of a reconcile that the log has yet to show.
    fn may_be_ahead(&self, batch: &Batch, following: &Following) -> bool {
        let is_for_stores = |&route: &usize| following.needs[route] != Needs::EveryChange;
        self.sees_draws
            && !batch.is_backlog()
            && batch.notices.is_empty()
            && batch.changes.keys().all(is_for_stores)
    }
}

/// For each change, which of the batch's versions it gets: one above that of its key's change before.
fn turns(batch: &Batch) -> Vec<usize> {
    let mut counts = HashMap::<_, usize>::with_capacity(batch.changes.values().map(Vec::len).sum());
    let mut turns = Vec::new();
    for (route, changes) in &batch.changes {
        let is_ordered = batch.ordered.contains(route) && !taken_out("reserve.order");
        let mut lowest = 0;
        for change in changes {
            // A change of the key may be sent as one update, which must be the newest of both keys.
            let other = change.moved.as_ref().filter(|_| change.op == Op::Delete);
            let other = other.and_then(|key| counts.get(&(route, key))).copied().unwrap_or(0);
            let count = counts.entry((route, &change.key)).or_default();
            let turn = other.max(*count).max(lowest);
            lowest = if is_ordered { turn } else { 0 };
            *count = turn + 1;
            if let (Op::Delete, Some(key)) = (change.op, &change.moved) {
                counts.insert((route, key), turn);
            }
            turns.push(turn);
        }
    }
    turns
}

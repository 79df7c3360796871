//! Holds MySQL to the history of writes, and every sink to both, while the writers pause.

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::Ordering;

use futures::future::join_all;

use super::canal::CanalCopy;
use super::deck::{Round, Severity};
use super::layout::{FOLLOWED, Format, Store, Transport};
use super::plant::Plant;
use super::primary::Failover;
use super::readings::{
    assert_logs_are_clean, findings_due, findings_of, generations, owed, passes, sink, table,
    view_was_unwatched,
};
use super::subscriber::{self, Subscriber};
use super::{contents, counts, foreign, lookups, note, recovery};
use crate::chaos::history::{Commits, Doubts};
use crate::chaos::traffic::PAYMENTS;
use crate::support::wait::{eventually, until_eq};

#[derive(Default)]
pub struct Checker {
    subscriber: Subscriber,
    /// The last reconcile that each sink had begun when the round began.
    passes: BTreeMap<String, u64>,
    /// Each cache's generation, and the number of Redis's losses, when the round began.
    generations: (BTreeMap<String, String>, usize),
    /// What the last comparison took for committed, in the tables that are followed.
    commits: Commits,
    doubts: Vec<Doubts>,
    exact_counts: usize,
    withheld_counts: usize,
    poison_rows: usize,
    /// For each round and each store but the backfilled one.
    verdicts: Vec<Verdict>,
}

struct Verdict {
    round: Round,
    store: Store,
    /// Whether it was compared with MySQL only after a reconcile.
    was_behind: bool,
    /// Whether it was owed one, as a restarted Redis is although it has lost nothing.
    was_doubted: bool,
}

impl Checker {
    pub async fn new(plant: &Plant) -> Checker {
        foreign::create(&plant.world).await;
        let generations = (generations(&plant.world).await, 0);
        Checker { passes: passes(&plant.world).await, generations, ..Checker::default() }
    }

    pub async fn check(&mut self, plant: &Plant, round: Round) {
        let (world, backfilled) = (&plant.world, plant.backfilled);
        let _paused = plant.pause().await;
        note("the writers have paused");
        recovery::wait(plant).await;
        // The backfills have served whatever reconcile this store was owed.
        let may_have_had_a_gap = plant.lost_tail.get()
            || plant.mysql_lost_tail()
            || plant.transport == Transport::Direct;
        if backfilled.format == Format::Invalidate && may_have_had_a_gap {
            lookups::forget_former_usernames(world, backfilled).await;
        }
        eventually("every sink that is owed nothing has every write", async || {
            self.sinks_agree(plant, &behind(plant).await).await
        })
        .await;
        counts::compare(plant).await;

        let mut passes_now = passes(world).await;
        passes_now.insert(sink(world, backfilled), self.passes[&sink(world, backfilled)]);
        assert_eq!(passes_now, self.passes, "a reconcile could have hidden a loss");

        if plant.redis_losses.get() == self.generations.1 {
            let now = generations(world).await;
            assert_eq!(
                now, self.generations.0,
                "Redis kept its primaries, and a cache started over"
            );
        }

        let doubted = eventually("status has just the findings that are due", async || {
            // Rowrelay cannot know that a restarted Redis kept everything.
            let mut doubted = plant.refreshed.borrow().clone();
            doubted.remove(&backfilled);
            let behind = behind(plant).await;
            doubted.extend(&behind);
            doubted.extend(view_was_unwatched(world).await.then_some(Store::VIEW));
            let (due, mut seen) = (findings_due(plant, &doubted).await, findings_of(world).await);
            // Such a store lacks changes, and some of them may have been sampled.
            for &store in &behind {
                seen.remove(&format!("core_late {}", sink(world, store)));
            }
            if seen == due { Ok(doubted) } else { Err(format!("saw {seen:?}, wanted {due:?}")) }
        })
        .await;
        let behind = behind(plant).await;
        for store in Store::ALL.into_iter().filter(|&store| store != backfilled) {
            let (was_behind, was_doubted) = (behind.contains(&store), doubted.contains(&store));
            self.verdicts.push(Verdict { round, store, was_behind, was_doubted });
        }
        self.reconcile(plant, &doubted).await;
        if !behind.is_empty() {
            note(&format!("{behind:?} were owed a reconcile"));
            for &store in behind.iter().filter(|store| store.format == Format::Invalidate) {
                lookups::forget_former_usernames(world, store).await;
            }
            let agree = async || self.sinks_agree(plant, &HashSet::new()).await;
            eventually("the reconciled sinks have every write", agree).await;
        }
        if plant.failover.get().is_some() {
            world.take_next_step(&world.reports("history_gap", "its client").await).await;
        }
        match plant.failover.get().filter(|_| plant.transport == Transport::Rabbitmq) {
            Some(Failover::Switchover) => subscriber::dismiss_gaps(world).await,
            Some(Failover::LoseTail) => self.subscriber.reload(world, &self.commits).await,
            None => {}
        }
        counts::compare(plant).await;
        foreign::assert_untouched(world).await;
        assert_logs_are_clean(world);
        self.passes = passes(world).await;
        self.generations = (generations(world).await, plant.redis_losses.get());
    }

    /// The counts of a doubted cache must be absent before, and those of all caches exact after.
    async fn reconcile(&mut self, plant: &Plant, doubted: &HashSet<Store>) {
        let world = &plant.world;
        for store in Store::caches() {
            if doubted.contains(&store) {
                let shown = async || world.redis_keys(&(store.count(world) + "*")).await;
                until_eq("the counts are withheld", Vec::new(), shown).await;
                self.withheld_counts += 1;
            } else if store != plant.backfilled {
                self.exact_counts += 1;
            }
        }
        join_all(doubted.iter().map(|&store| plant.backfill(store))).await;
        for store in Store::caches() {
            let (count, rows) = (store.count(world), table(world, store.table).await);
            let exact = async || world.counts_at_match(&count, &rows, &["city"]).await;
            eventually(&format!("the counts of {store:?} are exact"), exact).await;
        }
    }

    async fn sinks_agree(&mut self, plant: &Plant, behind: &HashSet<Store>) -> Result<(), String> {
        let (world, subscribed) = (&plant.world, plant.transport == Transport::Rabbitmq);
        if subscribed {
            self.subscriber.read(world).await;
        }
        self.doubts.clear();
        let mut tables = BTreeMap::new();
        for name in FOLLOWED.into_iter().chain([PAYMENTS]) {
            tables.insert(name, table(world, name).await);
        }
        for traffic in &plant.traffic {
            let route = traffic.route;
            let names = tables[route.table()]
                .iter()
                .map(|(id, row)| (id.parse().unwrap(), row["name"].as_str()))
                .filter(|(id, _)| route.ids().contains(id));
            let (commits, doubts) = traffic.history().check(names.collect());
            self.doubts.push(doubts);
            if FOLLOWED.contains(&route.table()) {
                // After a lost tail the subscriber has a gap, and is judged when that is closed.
                if subscribed && !plant.mysql_lost_tail() {
                    self.subscriber.has(route, &commits)?;
                }
                plant.canal_copy.borrow().has(route, &commits)?;
                self.commits.extend(commits);
            }
        }
        for name in FOLLOWED {
            plant.canal_copy.borrow().equals(name, &tables[name])?;
        }
        for store in Store::ALL.into_iter().filter(|store| !behind.contains(store)) {
            contents::agree(world, store).await.map_err(|how| format!("{store:?}: {how}"))?;
        }
        if !behind.contains(&Store::ITEM_INDEX) {
            self.poison_rows = contents::only_poison_is_parked(world, &tables["items"]).await?;
        }
        Ok(())
    }

    pub fn print(&self, plant: &Plant) {
        for (traffic, doubts) in plant.traffic.iter().zip(&self.doubts) {
            let (history, contention) = (traffic.history(), traffic.contention());
            println!(
                "{:?}: {} writes acknowledged, {} rolled back or refused, {} with NOWAIT, {} behind \
                 another to the same row; {doubts:?}",
                traffic.route,
                history.acknowledged,
                history.not_written,
                contention.nowait.load(Ordering::SeqCst),
                contention.overlapping.load(Ordering::SeqCst),
            );
        }
        println!("{} transactions changed the view's orders and lines.", plant.baskets.commits());
        println!(
            "Usernames were changed {} times and swapped {} times. The application filled {} keys, \
             and found {} of them invalidated.",
            plant.accounts.renames.get(),
            plant.accounts.swaps.get(),
            plant.lookups.fills.get(),
            plant.lookups.invalidations.get(),
        );
        println!(
            "{} messages, {} sightings in the stores, {} poison rows, {} finished backfills.",
            self.subscriber.messages,
            plant.sightings.get(),
            self.poison_rows,
            plant.backfills.get(),
        );
        println!(
            "Counts were exact {} times with no rebuild, and withheld {} times. After {} kills and \
             failovers of Redis, published counts equalled its rows {} times.",
            self.exact_counts,
            self.withheld_counts,
            plant.redis_losses.get(),
            plant.counts_after_losses.get(),
        );
        let CanalCopy { changes, connections, .. } = *plant.canal_copy.borrow();
        println!("The Canal client got {changes} changes over {connections} connections.");
        let (reconciled, all) = (self.times(|it| it.was_behind), self.verdicts.len());
        println!("A store was compared only after a reconcile in {reconciled} of {all} checks.");
    }

    /// An engine that had every store reconciled at the least fault would pass all other checks.
    pub fn assert_reconciles_were_rare(&self) {
        let brief = |was_behind| {
            self.times(|it| it.round.severity == Severity::Brief && it.was_behind == was_behind)
        };
        assert!(brief(true) <= 2 * brief(false), "brief faults left most stores owed a reconcile");
    }

    /// In the rounds with no failover, most caches must have been right with no reconcile owed or run.
    pub fn assert_caches_stood_alone(&self) {
        let calm = |was_doubted| {
            self.times(|it| {
                it.store.is_cache() && it.round.failover.is_none() && it.was_doubted == was_doubted
            })
        };
        println!(
            "With no failover, {} caches needed no reconcile and {} did.",
            calm(false),
            calm(true)
        );
        assert!(calm(false) > calm(true), "reconciles could have hidden a loss in most caches");
    }

    fn times(&self, counts: impl Fn(&Verdict) -> bool) -> usize {
        self.verdicts.iter().filter(|verdict| counts(verdict)).count()
    }
}

/// The stores that may lack changes until they are reconciled.
async fn behind(plant: &Plant) -> HashSet<Store> {
    let mut stores = owed(plant).await;
    if plant.lost_tail.get() {
        stores.extend(Store::caches().filter(|&store| store != plant.backfilled));
    }
    if plant.mysql_lost_tail() {
        stores.extend(Store::ALL.into_iter().filter(|&store| store != plant.backfilled));
    }
    stores
}

//! Overlapping faults in a seeded order, on two of every role. `make chaos` is the long run.
//!
//! It goes in rounds. In each, a backfill runs again and again into one of the stores, so it can
//! heal none of the others. Then the writers pause, and every guarantee is checked.
//!
//! A failover of Redis has every cache reconciled, and on the direct transport so does a long
//! outage. Every other round has neither. A failover of MySQL has a short round of its own.

mod accounts;
mod baskets;
mod canal;
mod catalog;
mod checks;
mod cluster;
mod contents;
mod counts;
mod deck;
mod disks;
mod faults;
mod foreign;
mod layout;
mod lookups;
mod plant;
mod primary;
mod reader;
mod readings;
mod recovery;
mod subscriber;
mod topology;
mod watch;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures::future::join_all;
use tokio::time::sleep;

use self::catalog::{FAILOVER, Fault, RESHARDING};
use self::checks::Checker;
use self::deck::{Deck, Replaced, Round};
use self::layout::{Store, Transport};
use self::plant::Plant;
use self::topology::Shake;
use super::stage::seeded;

/// On each transport.
const SHORT_RUN: usize = 10;
/// A run of this many must have met each kind of upheaval.
const LONG_RUN: usize = 100;
const FAULTS_AT_ONCE: usize = 4;
/// Before each fault, so that they do not all begin together.
const LONGEST_PAUSE_MS: u64 = 200;
const LOOK_FOR_A_FAULT_EVERY: Duration = Duration::from_millis(50);

/// The faults that struck, by kind and target.
#[derive(Default)]
struct Tally {
    struck: BTreeMap<&'static str, BTreeMap<String, usize>>,
    missed: usize,
    /// The time that has gone on the pauses for the checks.
    checking: Duration,
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn every_guarantee_holds_through_overlapping_faults_on_rabbitmq() {
    Box::pin(soak(Transport::Rabbitmq)).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn every_guarantee_holds_through_overlapping_faults_on_direct() {
    Box::pin(soak(Transport::Direct)).await;
}

async fn soak(transport: Transport) {
    let goal =
        std::env::var("ROWRELAY_TEST_FAULTS").map_or(SHORT_RUN, |goal| goal.parse().unwrap());
    let (mut rng, started) = (seeded(), Instant::now());
    let mut plant = Plant::start(transport, &mut rng).await;
    let (mut checker, mut stores) = (Checker::new(&plant).await, Store::ALL);
    rng.shuffle(&mut stores);
    let mut client_rng = rng.fork();
    let redis = plant.world.deployment().map(|redis| redis.kind);
    let (deck, tally) = (Deck::new(transport, redis, rng), RefCell::new(Tally::default()));

    let rounds = stores.into_iter().cycle().zip(deck.rounds().into_iter().cycle());
    let deck = RefCell::new(deck);
    for (backfilled, round) in rounds.take_while(|_| tally.borrow().total() < goal) {
        note(&format!("{round:?} begins, with a backfill of {backfilled:?}"));
        deck.borrow_mut().begin(round);
        let enough = goal.min(tally.borrow().total() + deck.borrow().size(round, goal));
        plant.backfilled = backfilled;
        plant.refreshed.replace([backfilled].into());
        plant.lost_tail.set(false);
        plant.failover.set(None);
        let play = async {
            if let Some(Replaced::Mysql(_)) = round.failover {
                plant.add_replica().await;
            }
            let lanes = (0..FAULTS_AT_ONCE)
                .map(|_| strike_until(enough, goal, round, &plant, &deck, &tally));
            tokio::select! {
                _ = join_all(lanes) => {}
                never = plant.keep_backfilling() => match never {},
            }
            let ended = Instant::now();
            if plant.failover.get().is_some() {
                plant.follows_new_primary().await;
            }
            plant.finish_backfill().await;
            checker.check(&plant, round).await;
            tally.borrow_mut().checking += ended.elapsed();
        };
        tokio::select! {
            () = Box::pin(play) => {}
            never = watch::stores(&plant) => match never {},
            never = counts::watch(&plant) => match never {},
            never = canal::keep_following(&plant, client_rng.fork()) => match never {},
            never = plant.accounts.keep_writing(&plant.world, client_rng.fork()) => match never {},
            never = lookups::keep_reading(&plant, client_rng.fork()) => match never {},
        }
        note(&format!("all is well after {} faults", tally.borrow().total()));
    }

    plant.stop().await;
    tally.borrow().print();
    checker.print(&plant);
    let (took, checking) = (started.elapsed(), tally.borrow().checking);
    println!("It took {took:.0?} on {transport:?}, of which the checks took {checking:.0?}.");
    checker.assert_reconciles_were_rare();
    if goal >= LONG_RUN {
        assert!(plant.accounts.swaps.get() > 0, "no usernames were swapped");
        assert!(plant.lookups.invalidations.get() > 0, "the application met no invalidation");
    }
    let has = |shake| deck.borrow().has(Fault::Redis(shake));
    if goal >= LONG_RUN && has(Shake::LoseTail) {
        let struck = |kind| tally.borrow().of_kind(kind);
        assert!(struck(FAILOVER) >= 2, "too few failovers struck");
        assert!(!has(Shake::MoveEntries) || struck(RESHARDING) > 0, "no resharding struck");
        checker.assert_caches_stood_alone();
    }
}

async fn strike_until(
    enough: usize,
    goal: usize,
    round: Round,
    plant: &Plant,
    deck: &RefCell<Deck>,
    tally: &RefCell<Tally>,
) {
    while tally.borrow().total() < goal {
        let is_ending = tally.borrow().total() >= enough;
        if is_ending && !deck.borrow().holds_round_open() {
            return;
        }
        let card = deck.borrow_mut().draw(round, is_ending);
        let Some(mut card) = card else {
            sleep(LOOK_FOR_A_FAULT_EVERY).await;
            continue;
        };
        let fault = card.fault;
        sleep(Duration::from_millis(card.rng.u64(..LONGEST_PAUSE_MS))).await;
        note(&format!("begin {fault:?}"));
        let struck = Box::pin(plant.strike(card)).await;
        note(&format!("{} {fault:?}", if struck { "end" } else { "missed" }));
        deck.borrow_mut().end(fault);
        let (mut tally, (kind, target)) = (tally.borrow_mut(), fault.heading());
        match struck {
            true => *tally.struck.entry(kind).or_default().entry(target).or_default() += 1,
            false => tally.missed += 1,
        }
    }
}

/// With the time as Rowrelay's logs have it.
fn note(what: &str) {
    println!("{} {what}", chrono::Utc::now().format("%T%.3f"));
}

impl Tally {
    fn total(&self) -> usize {
        self.struck.values().flat_map(BTreeMap::values).sum()
    }

    fn of_kind(&self, kind: &str) -> usize {
        self.struck.get(kind).map_or(0, |targets| targets.values().sum())
    }

    fn print(&self) {
        println!("{} faults struck; {} more met nothing.", self.total(), self.missed);
        for (kind, targets) in &self.struck {
            let each: Vec<_> = targets.iter().map(|(target, n)| format!("{target} {n}")).collect();
            println!("{:5} {kind}: {}", self.of_kind(kind), each.join(", "));
        }
    }
}

//! Overlapping faults in a seeded order, on two of every role. `make chaos` is the long run.
//!
//! It goes in rounds. In each, a backfill runs again and again into one of the stores, so it can
//! heal none of the others. Then the writers pause, and every guarantee is checked.
//!
//! A failover of Redis has every cache reconciled, and on the direct transport so does a long
//! outage. Every other round has neither.

mod accounts;
mod baskets;
mod canal;
mod checks;
mod cluster;
mod contents;
mod counts;
mod deck;
mod faults;
mod foreign;
mod layout;
mod lookups;
mod plant;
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

use self::checks::Checker;
use self::deck::{Deck, FAILOVER, Fault, RESHARDING, Round};
use self::layout::{Store, Transport};
use self::plant::Plant;
use super::stage::seeded;
use crate::support::deployment::Kind;

/// On each transport.
const SHORT_RUN: usize = 10;
/// A run of this many must have met each kind of upheaval.
const LONG_RUN: usize = 100;
const FAULTS_IN_A_ROUND: usize = 50;
const FAULTS_AT_ONCE: usize = 4;
/// Before each fault, so that they do not all begin together.
const LONGEST_PAUSE_MS: u64 = 1000;

/// The faults that struck, by kind and target.
#[derive(Default)]
struct Tally {
    struck: BTreeMap<&'static str, BTreeMap<String, usize>>,
    missed: usize,
    /// Servers that are being killed and started again just now.
    restarts: usize,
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
    // Even a short run must come to a round with failovers.
    let round_size = FAULTS_IN_A_ROUND.min(if redis.is_some() { goal.div_ceil(2) } else { goal });

    let rounds = stores.into_iter().cycle().zip(deck.rounds().into_iter().cycle());
    let deck = RefCell::new(deck);
    for (backfilled, round) in rounds.take_while(|_| tally.borrow().total() < goal) {
        note(&format!("{round:?} begins, with a backfill of {backfilled:?}"));
        deck.borrow_mut().begin(round);
        let enough = tally.borrow().total() + round_size;
        // A round that has to wait for a restart may as well go on.
        let goes_on =
            |tally: &Tally| tally.total() < goal && (tally.total() < enough || tally.restarts > 0);
        plant.backfilled = backfilled;
        plant.refreshed.replace([backfilled].into());
        plant.lost_tail.set(false);
        let play = async {
            let lanes =
                (0..FAULTS_AT_ONCE).map(|_| strike_while(goes_on, round, &plant, &deck, &tally));
            tokio::select! {
                _ = join_all(lanes) => {}
                never = plant.keep_backfilling() => match never {},
            }
            plant.finish_backfill().await;
            checker.check(&plant, round).await;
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
    println!("It took {:.0?} on {transport:?}.", started.elapsed());
    checker.assert_reconciles_were_rare();
    if goal >= LONG_RUN {
        assert!(plant.accounts.swaps.get() > 0, "no usernames were swapped");
        assert!(plant.lookups.invalidations.get() > 0, "the application met no invalidation");
    }
    if let Some(kind) = redis.filter(|_| goal >= LONG_RUN) {
        let struck = |kind| tally.borrow().of_kind(kind);
        assert!(struck(FAILOVER) >= 2, "too few failovers struck");
        assert!(kind != Kind::Cluster || struck(RESHARDING) > 0, "no resharding struck");
        checker.assert_caches_stood_alone();
    }
}

async fn strike_while(
    goes_on: impl Fn(&Tally) -> bool,
    round: Round,
    plant: &Plant,
    deck: &RefCell<Deck>,
    tally: &RefCell<Tally>,
) {
    while goes_on(&tally.borrow()) {
        let (fault, mut rng) = deck.borrow_mut().draw(round);
        tokio::time::sleep(Duration::from_millis(rng.u64(..LONGEST_PAUSE_MS))).await;
        note(&format!("begin {fault:?}"));
        let restarts = usize::from(matches!(fault, Fault::KillServer(_) | Fault::KillLeader(_)));
        tally.borrow_mut().restarts += restarts;
        let struck = Box::pin(plant.strike(fault, round.severity, rng)).await;
        note(&format!("{} {fault:?}", if struck { "end" } else { "missed" }));
        let (mut tally, (kind, target)) = (tally.borrow_mut(), fault.heading());
        tally.restarts -= restarts;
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

//! The faults, shuffled and dealt to rounds. None comes again until all have been drawn.

use std::time::Duration;

use fastrand::Rng;
use regex::RegexBuilder;

use super::catalog::{self, Fault};
use super::layout::Transport;
use super::primary::Failover;
use super::topology::Shake;
use crate::support::deployment::Kind;
use crate::support::servers::Server;

const FAULTS_IN_A_ROUND: usize = 50;
/// A failover of MySQL has every store reconciled, so few other faults are spent on its round.
const FAULTS_AROUND_A_FAILOVER: usize = 10;
/// These come before that failover, so that it finds some under way.
const FAULTS_BEFORE_A_FAILOVER: usize = 3;
/// This outlasts leases and heartbeats, so that the work has moved on when the fault ends.
const LONG_MS: std::ops::Range<u64> = 10_000..17_000;
const SHORT_MS: std::ops::Range<u64> = 200..2000;

/// How long the faults of a round may keep a store from its changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// For too short a time to have it reconciled on the direct transport, which would hide a loss.
    Brief,
    Lasting,
}

/// Whose primary a round may replace. The reconcile after that would hide a loss.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replaced {
    Redis,
    Mysql(Failover),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Round {
    pub severity: Severity,
    pub failover: Option<Replaced>,
}

/// A fault with the dice for its details, which so do not depend on how the faults overlap.
pub struct Card {
    pub fault: Fault,
    pub hold: Duration,
    /// What it is held for instead, in a round that allows it.
    long_hold: Option<Duration>,
    pub rng: Rng,
}

pub struct Deck {
    transport: Transport,
    /// All that this run may use.
    faults: Vec<Fault>,
    cards: Vec<Card>,
    /// Each with whether the end of the round should not wait idly for it.
    under_way: Vec<(Fault, bool)>,
    rng: Rng,
}

impl Deck {
    /// `ROWRELAY_TEST_ONLY` picks faults by a regular expression, over their names as they are printed.
    pub fn new(transport: Transport, redis: Option<Kind>, rng: Rng) -> Deck {
        let only = std::env::var("ROWRELAY_TEST_ONLY").unwrap_or_default();
        let wanted = RegexBuilder::new(&only).case_insensitive(true).build().unwrap();
        let mut faults = catalog::all(transport, redis);
        faults.retain(|fault| wanted.is_match(&format!("{fault:?}")));
        assert!(!faults.is_empty(), "no fault of this run has a name that fits `{only}`");
        Deck { transport, faults, cards: Vec::new(), under_way: Vec::new(), rng }
    }

    pub fn has(&self, fault: Fault) -> bool {
        self.faults.contains(&fault)
    }

    /// The kinds of round, which take turns.
    pub fn rounds(&self) -> Vec<Round> {
        let lasting = |failover| Round { severity: Severity::Lasting, failover };
        let first = match self.transport {
            Transport::Rabbitmq => lasting(None),
            Transport::Direct => Round { severity: Severity::Brief, failover: None },
        };
        let has_deployment = self.faults.iter().any(|fault| matches!(fault, Fault::Redis(_)));
        let second = lasting(has_deployment.then_some(Replaced::Redis));
        let mut rounds = Vec::new();
        for failover in [Failover::Switchover, Failover::LoseTail] {
            let usual = [first, second].into_iter();
            rounds.extend(usual.filter(|round| self.faults.iter().any(|&it| round.allows(it))));
            if self.has(Fault::Mysql(failover)) {
                rounds.push(lasting(Some(Replaced::Mysql(failover))));
            }
        }
        rounds
    }

    /// Puts near the top the faults without which such a round would prove little.
    pub fn begin(&mut self, round: Round) {
        self.deal(round);
        let (at, mut openers) = match round.failover {
            Some(Replaced::Mysql(it)) => (FAULTS_BEFORE_A_FAILOVER, vec![Fault::Mysql(it)]),
            Some(Replaced::Redis) => (0, [Shake::LoseTail, Shake::Depose].map(Fault::Redis).into()),
            None => (0, [Shake::MoveBookkeeping, Shake::MoveEntries].map(Fault::Redis).into()),
        };
        openers.retain(|&fault| self.has(fault));
        let cards =
            Vec::from_iter(openers.into_iter().map(|fault| Card::new(fault, &mut self.rng)));
        let at = at.min(self.cards.len());
        self.cards.splice(at..at, cards);
    }

    /// The first fault that can begin at once, if there is one. The others stay in the deck.
    ///
    /// A round that `is_ending` goes on only with quick faults, while it has to wait for a slow one.
    pub fn draw(&mut self, round: Round, is_ending: bool) -> Option<Card> {
        self.deal(round);
        let is_slow = |card: &Card| {
            card.fault.is_slow()
                || (card.long_hold.is_some() && round.severity == Severity::Lasting)
        };
        let at = self.cards.iter().position(|card| {
            let waits = |&(other, _): &(Fault, bool)| card.fault.waits_for(other, self.transport);
            // Only the round's own failover of MySQL is ever in the deck.
            let is_due = matches!(card.fault, Fault::Mysql(_));
            (is_due || (round.allows(card.fault) && !(is_ending && is_slow(card))))
                && !self.under_way.iter().any(waits)
        })?;
        let mut card = self.cards.remove(at);
        self.under_way.push((card.fault, is_slow(&card)));
        if round.severity == Severity::Lasting {
            card.hold = card.long_hold.unwrap_or(card.hold);
        }
        Some(card)
    }

    pub fn end(&mut self, fault: Fault) {
        self.under_way.retain(|&(other, _)| other != fault);
    }

    /// Whether a slow fault is under way, or the round's failover of MySQL is still to come.
    pub fn holds_round_open(&self) -> bool {
        self.under_way.iter().any(|&(_, is_slow)| is_slow)
            || self.cards.iter().any(|card| matches!(card.fault, Fault::Mysql(_)))
    }

    /// Adds all faults again, once none that this round allows is left.
    fn deal(&mut self, round: Round) {
        let has_any = self.faults.iter().any(|&fault| round.allows(fault));
        if has_any && !self.cards.iter().any(|card| round.allows(card.fault)) {
            let mut faults = self.faults.clone();
            faults.retain(|fault| !matches!(fault, Fault::Mysql(_)));
            self.rng.shuffle(&mut faults);
            self.cards.extend(faults.into_iter().map(|fault| Card::new(fault, &mut self.rng)));
        }
    }

    /// How many faults make this round, in a run of `goal`.
    pub fn size(&self, round: Round, goal: usize) -> usize {
        match round.failover {
            _ if !self.faults.iter().any(|&fault| round.allows(fault)) => 1,
            Some(Replaced::Mysql(_)) => FAULTS_AROUND_A_FAILOVER,
            // Even a short run must come to the rounds with failovers.
            _ if self.rounds().iter().any(|round| round.failover.is_some()) => {
                FAULTS_IN_A_ROUND.min(goal.div_ceil(8))
            }
            _ => FAULTS_IN_A_ROUND,
        }
    }
}

impl Round {
    /// Whether it may draw this fault from the shuffled deck.
    fn allows(self, fault: Fault) -> bool {
        match fault {
            Fault::Mysql(_) => false,
            // The replica is on the same disk.
            Fault::FullDisk(Server::Mysql) if matches!(self.failover, Some(Replaced::Mysql(_))) => {
                false
            }
            Fault::Redis(shake) => {
                self.failover == Some(Replaced::Redis) || !shake.owes_a_reconcile()
            }
            _ => self.severity == Severity::Lasting || !fault.lasts(),
        }
    }
}

impl Card {
    fn new(fault: Fault, deck: &mut Rng) -> Card {
        let mut rng = deck.fork();
        let in_ten = match fault {
            // It may take another minute to get over it.
            Fault::FullDisk(Server::Mysql) => 0,
            Fault::Mysql(Failover::Switchover) => 5,
            _ if fault.is_a_freeze() => 5,
            _ => 1,
        };
        let long_hold = (rng.u8(..10) < in_ten).then(|| Duration::from_millis(rng.u64(LONG_MS)));
        Card { fault, hold: Duration::from_millis(rng.u64(SHORT_MS)), long_hold, rng }
    }
}

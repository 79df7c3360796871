//! Every fault on every target, shuffled. None comes again until all have been drawn.

use fastrand::Rng;

use super::cluster;
use super::layout::{CACHE_STEPS, Role, Transport, Who};
use super::topology::Shake;
use crate::support::deployment::Kind;
use crate::support::proxy::Link;
use crate::support::servers::{STACK, Server};

/// Two of the kinds in the tally.
pub const FAILOVER: &str = "failover";
pub const RESHARDING: &str = "resharding";

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Kill(Who),
    Freeze(Who),
    /// At one of the role's failpoints, so in the middle of its work.
    KillAtStep(Who),
    FreezeAtStep(Who),
    /// At this one of the steps in which a cache is written.
    KillInCache(Who, &'static str),
    FreezeInCache(Who, &'static str),
    /// One process's link to a server, or with `None` those of all.
    Break(Option<Who>, Server, Link),
    KillServer(Server),
    FreezeServer(Server),
    MemoryAlarm,
    /// Kills the RabbitMQ node that leads this sink's queue.
    KillLeader(&'static str),
    /// In a Redis Cluster, or under Sentinel.
    Redis(Shake),
}

/// How long the faults of a round may keep a store from its changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// For too short a time to have it reconciled on the direct transport, which would hide a loss.
    Brief,
    Lasting,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Round {
    pub severity: Severity,
    /// Whether a primary of Redis may be replaced or restarted. The reconcile after that would hide a loss.
    pub failovers: bool,
}

pub struct Deck {
    transport: Transport,
    redis: Option<Kind>,
    cards: Vec<Fault>,
    rng: Rng,
}

impl Deck {
    pub fn new(transport: Transport, redis: Option<Kind>, rng: Rng) -> Deck {
        Deck { transport, redis, cards: Vec::new(), rng }
    }

    /// The two kinds of round, which take turns.
    pub fn rounds(&self) -> [Round; 2] {
        let first = match self.transport {
            Transport::Rabbitmq => Severity::Lasting,
            Transport::Direct => Severity::Brief,
        };
        [
            Round { severity: first, failovers: false },
            Round { severity: Severity::Lasting, failovers: self.redis.is_some() },
        ]
    }

    /// Puts on top the faults without which such a round would prove little.
    pub fn begin(&mut self, round: Round) {
        let openers: &[Shake] = match self.redis {
            Some(_) if round.failovers => &[Shake::LoseTail, Shake::Depose],
            Some(Kind::Cluster) => &[Shake::MoveBookkeeping, Shake::MoveEntries],
            _ => &[],
        };
        self.cards.splice(..0, openers.iter().copied().map(Fault::Redis));
    }

    /// With the dice for its details, which so do not depend on how the faults overlap.
    /// The faults that are too severe stay in the deck for a later round.
    pub fn draw(&mut self, round: Round) -> (Fault, Rng) {
        let only_redis = std::env::var_os("ROWRELAY_TEST_ONLY_REDIS").is_some();
        loop {
            if let Some(at) = self.cards.iter().position(|fault| fault.fits(round)) {
                return (self.cards.remove(at), self.rng.fork());
            }
            let all = all(self.transport, self.redis).into_iter();
            self.cards.extend(all.filter(|fault| !only_redis || fault.concerns_redis()));
            self.rng.shuffle(&mut self.cards);
        }
    }
}

fn all(transport: Transport, redis: Option<Kind>) -> Vec<Fault> {
    let is_alone = |server: &&Server| **server != Server::Redis || redis.is_none();
    let breaks = |who, server| {
        [Link::Cut, Link::HalfOpen, Link::LosingReplies].map(|link| Fault::Break(who, server, link))
    };
    let mut faults = Vec::new();
    for who @ (role, _) in transport.instances() {
        // It stands for three roles, and has the failpoints of all.
        for _ in 0..if role == Role::Engine { 3 } else { 1 } {
            faults.extend([Fault::Kill, Fault::Freeze].map(|fault| fault(who)));
            faults.extend([Fault::KillAtStep, Fault::FreezeAtStep].map(|fault| fault(who)));
        }
        for step in CACHE_STEPS.into_iter().filter(|_| role.writes_changes()) {
            faults.extend([Fault::KillInCache, Fault::FreezeInCache].map(|fault| fault(who, step)));
        }
        let servers = role.servers().iter().filter(is_alone);
        faults.extend(servers.flat_map(|&server| breaks(Some(who), server)));
    }
    for &server in transport.servers().iter().filter(is_alone) {
        faults.push(Fault::FreezeServer(server));
        faults.extend(breaks(None, server));
        // Restarts are too slow for the short run, and only this stack's Redis keeps its data.
        if *STACK == "chaos" {
            faults.extend(vec![
                Fault::KillServer(server);
                if server == Server::Redis { 2 } else { 1 }
            ]);
        }
    }
    if transport == Transport::Rabbitmq {
        faults.push(Fault::MemoryAlarm);
        if cluster::nodes().len() > 1 {
            faults.extend(transport.sinks().iter().copied().map(Fault::KillLeader));
        }
    }
    faults.extend(redis.into_iter().flat_map(shakes).map(Fault::Redis));
    faults
}

fn shakes(kind: Kind) -> Vec<Shake> {
    let mut shakes =
        vec![Shake::LoseTail, Shake::Depose, Shake::RestartPrimary, Shake::KillReplica];
    shakes.extend([Shake::PlannedFailover, Shake::FreezePrimary, Shake::CutConnections].repeat(2));
    if kind == Kind::Cluster {
        shakes.extend([Shake::MoveEntries, Shake::MoveBookkeeping].repeat(3));
    }
    shakes
}

impl Fault {
    fn fits(self, round: Round) -> bool {
        match self {
            Fault::Redis(shake) => round.failovers || !shake.owes_a_reconcile(),
            _ => round.severity == Severity::Lasting || !self.lasts(),
        }
    }

    fn concerns_redis(self) -> bool {
        match self {
            Fault::Redis(_) | Fault::KillInCache(..) | Fault::FreezeInCache(..) => true,
            Fault::KillServer(server)
            | Fault::FreezeServer(server)
            | Fault::Break(_, server, _) => server == Server::Redis,
            _ => false,
        }
    }

    /// Whether the engine suffers from it for long, however soon it is mended.
    fn lasts(self) -> bool {
        match self {
            Fault::Break(None | Some((Role::Engine, _)), _, link) => link != Link::Cut,
            Fault::KillServer(_) => true,
            _ => false,
        }
    }

    /// Its kind and target in the tally.
    pub fn heading(self) -> (&'static str, String) {
        let (kind, target) = match self {
            Fault::Kill((role, _)) => ("kill", format!("{role:?}")),
            Fault::Freeze((role, _)) => ("freeze", format!("{role:?}")),
            Fault::KillAtStep((role, _)) => ("kill at a failpoint", format!("{role:?}")),
            Fault::FreezeAtStep((role, _)) => ("freeze at a failpoint", format!("{role:?}")),
            Fault::KillInCache(_, step) => ("kill at a failpoint", step.to_owned()),
            Fault::FreezeInCache(_, step) => ("freeze at a failpoint", step.to_owned()),
            Fault::Redis(shake) => {
                let kind = match shake {
                    _ if shake.is_failover() => FAILOVER,
                    _ if shake.is_resharding() => RESHARDING,
                    _ => "other fault in Redis",
                };
                return (kind, format!("{shake:?}"));
            }
            Fault::KillServer(server) => ("kill", format!("{server:?}")),
            Fault::FreezeServer(server) => ("freeze", format!("{server:?}")),
            Fault::MemoryAlarm => ("memory alarm", "rabbitmq".to_owned()),
            Fault::KillLeader(sink) => ("kill a queue's leader", sink.to_owned()),
            Fault::Break(who, server, link) => {
                let kind = match link {
                    Link::HalfOpen => "half-open link",
                    Link::LosingReplies => "lost replies",
                    _ => "cut link",
                };
                let from = who.map_or("all".to_owned(), |(role, _)| format!("{role:?}"));
                (kind, format!("{from}>{server:?}"))
            }
        };
        (kind, target.to_lowercase())
    }
}

//! Every fault on every target.

use super::layout::{CACHE_STEPS, Role, Transport, Who};
use super::primary::Failover;
use super::topology::Shake;
use super::{cluster, disks, primary};
use crate::support::deployment::Kind;
use crate::support::proxy::Link;
use crate::support::servers::{STACK, Server};

/// Two of the kinds in the tally.
pub const FAILOVER: &str = "failover of Redis";
pub const RESHARDING: &str = "resharding";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    Mysql(Failover),
    FullDisk(Server),
}

/// What a fault needs to itself while it lasts.
#[derive(PartialEq)]
enum Target {
    Process(Who),
    Link(Who, Server),
    Server(Server),
}

pub fn all(transport: Transport, redis: Option<Kind>) -> Vec<Fault> {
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
        if disks::are_small() && (server != Server::Mysql || primary::is_replaceable()) {
            faults.push(Fault::FullDisk(server));
        }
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
    if primary::is_replaceable() {
        faults.extend([Failover::Switchover, Failover::LoseTail].map(Fault::Mysql));
    }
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
    pub fn is_a_freeze(self) -> bool {
        matches!(
            self,
            Fault::Freeze(_)
                | Fault::FreezeAtStep(_)
                | Fault::FreezeInCache(..)
                | Fault::FreezeServer(_)
                | Fault::Redis(Shake::FreezePrimary)
        )
    }

    /// Whether a server takes its time to get over it.
    pub fn is_slow(self) -> bool {
        match self {
            Fault::KillServer(server) => server != Server::Redis,
            Fault::Redis(shake) => shake.owes_a_reconcile(),
            Fault::KillLeader(_) | Fault::Mysql(_) | Fault::FullDisk(_) => true,
            _ => false,
        }
    }

    /// Whether it would only stand and wait for the other to end.
    pub fn waits_for(self, other: Fault, transport: Transport) -> bool {
        let theirs = other.targets(transport);
        self.targets(transport).iter().any(|target| theirs.contains(target))
    }

    fn targets(self, transport: Transport) -> Vec<Target> {
        match self {
            Fault::Kill(who) | Fault::Freeze(who) => vec![Target::Process(who)],
            Fault::KillAtStep((role, _))
            | Fault::FreezeAtStep((role, _))
            | Fault::KillInCache((role, _), _)
            | Fault::FreezeInCache((role, _), _) => {
                vec![Target::Process((role, 0)), Target::Process((role, 1))]
            }
            Fault::Break(Some(who), server, _) => vec![Target::Link(who, server)],
            Fault::Break(None, server, _) => {
                transport.instances().map(|who| Target::Link(who, server)).collect()
            }
            Fault::KillServer(server) | Fault::FreezeServer(server) | Fault::FullDisk(server) => {
                vec![Target::Server(server)]
            }
            Fault::MemoryAlarm | Fault::KillLeader(_) => vec![Target::Server(Server::Rabbitmq)],
            Fault::Redis(_) => vec![Target::Server(Server::Redis)],
            Fault::Mysql(_) => vec![Target::Server(Server::Mysql)],
        }
    }

    /// Whether the engine suffers from it for long, however soon it is mended.
    pub fn lasts(self) -> bool {
        match self {
            Fault::Break(None | Some((Role::Engine, _)), _, link) => link != Link::Cut,
            Fault::KillServer(_) | Fault::FullDisk(_) => true,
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
            Fault::Mysql(failover) => ("failover of MySQL", format!("{failover:?}")),
            Fault::FullDisk(server) => ("full disk", format!("{server:?}")),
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

//! Every fault on every target, shuffled. None comes again until all have been drawn.

use fastrand::Rng;

use super::cluster;
use super::layout::{Role, Transport, Who};
use crate::support::proxy::Link;
use crate::support::servers::{STACK, Server};

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Kill(Who),
    Freeze(Who),
    /// At one of the role's failpoints, so in the middle of its work.
    KillAtStep(Who),
    FreezeAtStep(Who),
    /// One process's link to a server, or with `None` those of all.
    Break(Option<Who>, Server, Link),
    KillServer(Server),
    FreezeServer(Server),
    MemoryAlarm,
    /// Kills the RabbitMQ node that leads this sink's queue.
    KillLeader(&'static str),
}

/// How long the faults of a round may keep a store from its changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// For too short a time to have it reconciled on the direct transport, which would hide a loss.
    Brief,
    Lasting,
}

pub struct Deck {
    transport: Transport,
    cards: Vec<Fault>,
    rng: Rng,
}

impl Deck {
    pub fn new(transport: Transport, rng: Rng) -> Deck {
        Deck { transport, cards: Vec::new(), rng }
    }

    /// With the dice for its details, which so do not depend on how the faults overlap.
    /// The faults that are too severe stay in the deck for a later round.
    pub fn draw(&mut self, severity: Severity) -> (Fault, Rng) {
        let fits = |fault: &Fault| severity == Severity::Lasting || !fault.lasts();
        loop {
            if let Some(at) = self.cards.iter().position(fits) {
                return (self.cards.remove(at), self.rng.fork());
            }
            self.cards.extend(all(self.transport));
            self.rng.shuffle(&mut self.cards);
        }
    }
}

fn all(transport: Transport) -> Vec<Fault> {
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
        faults.extend(role.servers().iter().flat_map(|&server| breaks(Some(who), server)));
    }
    for &server in transport.servers() {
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
    faults
}

impl Fault {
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

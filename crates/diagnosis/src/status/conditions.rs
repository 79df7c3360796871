//! Gives each hop its condition, from what was seen of it and from the findings.

use std::collections::{HashMap, HashSet};

use rowrelay_state::activity::Waiting;

use super::{Answer, Role, Step, Work};
use crate::{Condition, Health, Hop, HopKind, Seen, SinkStatus, Status};

/// What the findings and the jobs say of each hop that they name.
#[derive(Default)]
struct Verdicts {
    at_fault: HashMap<String, Option<String>>,
    held_up_by: HashMap<String, String>,
}

impl Status {
    pub(super) fn assign_conditions(&mut self) {
        let verdicts = self.verdicts();
        self.hops = self.server_hops().chain(self.role_hops()).collect();
        for hop in &mut self.hops {
            verdicts.apply(hop.name, &mut hop.condition);
        }
        let is_served = self.roles.contains(&(Role::Sinks, Some(true)));
        for sink in &mut self.sinks {
            let is_seen = sink.record.is_some();
            sink.condition.health = if is_seen { Health::Fine } else { Health::Unknown };
            verdicts.apply(sink.name.as_str(), &mut sink.condition);
            sink.condition.doing = doing(sink, is_served && is_seen).map(String::from);
        }
        for destination in &mut self.destinations {
            if let Seen::Up(cursor) = &destination.cursor {
                let doing = match cursor.client {
                    Some(_) => "serving its client",
                    None if cursor.served => "waiting for a client",
                    None => "not served",
                };
                destination.condition = seen_doing(doing);
            }
            verdicts.apply(&destination.hop, &mut destination.condition);
        }
        self.health = match self.findings.is_empty() {
            false => Health::AtFault,
            true if self.conditions().all(|(_, it)| it.health == Health::Fine) => Health::Fine,
            true => Health::Unknown,
        };
    }

    /// Every hop by its name: the servers, the roles, the sinks and then the destinations.
    pub fn conditions(&self) -> impl Iterator<Item = (&str, &Condition)> {
        let hops = self.hops.iter().map(|hop| (hop.name, &hop.condition));
        let sinks = self.sinks.iter().map(|sink| (sink.name.as_str(), &sink.condition));
        let destinations = self.destinations.iter().map(|it| (it.hop.as_str(), &it.condition));
        hops.chain(sinks).chain(destinations)
    }

    fn verdicts(&self) -> Verdicts {
        let mut verdicts = Verdicts::default();
        for finding in &self.findings {
            let faulty = HashSet::<_>::from_iter(finding.parts().map(|part| &part.hop));
            // The first part lists what all of them hold up, so the others are asked before it.
            for part in finding.parts().skip(1).chain([finding]) {
                let known = verdicts.at_fault.entry(part.hop.clone()).or_default();
                *known = known.take().or_else(|| part.error.clone());
                for hop in part.holds_up.iter().filter(|hop| !faulty.contains(hop)) {
                    verdicts.held_up_by.entry(hop.clone()).or_insert_with(|| part.hop.clone());
                }
            }
        }
        verdicts
    }

    fn server_hops(&self) -> impl Iterator<Item = Hop> {
        self.servers.iter().map(|(server, answer)| {
            let doing = match answer {
                Answer::Prompt => "up",
                Answer::Slow(_) => "slow",
                Answer::Blocked => "blocked",
                Answer::Down(_) => "down",
            };
            Hop { name: server.hop(), kind: HopKind::Server, condition: seen_doing(doing) }
        })
    }

    fn role_hops(&self) -> impl Iterator<Item = Hop> {
        self.roles.iter().map(|&(role, is_running)| {
            let mut condition = match is_running {
                Some(true) => seen_doing("running"),
                // A role lets go of its lease while the broker is down, so it may yet be there.
                Some(false) if role.is_engine() && !self.can_publish() => Condition::default(),
                Some(false) => Condition { health: Health::Unknown, ..seen_doing("not running") },
                None => Condition::default(),
            };
            if let (Role::Relay, Seen::Up(mysql)) = (role, &self.mysql) {
                let (changes, oldest_seconds) = (mysql.outbox_rows, mysql.outbox_oldest_seconds);
                condition.waiting = Some(Waiting { changes, oldest_seconds });
            }
            Hop { name: role.hop(), kind: HopKind::Role, condition }
        })
    }
}

impl Verdicts {
    fn apply(&self, hop: &str, condition: &mut Condition) {
        condition.held_up_by = self.held_up_by.get(hop).cloned();
        if let Some(error) = self.at_fault.get(hop) {
            (condition.health, condition.last_error) = (Health::AtFault, error.clone());
        } else if condition.held_up_by.is_some() {
            condition.health = Health::Unknown;
        }
    }
}

fn seen_doing(doing: &str) -> Condition {
    Condition { health: Health::Fine, doing: Some(doing.to_owned()), ..Condition::default() }
}

fn doing(sink: &SinkStatus, is_served: bool) -> Option<&'static str> {
    let Condition { last_error, held_up_by, waiting, .. } = &sink.condition;
    Some(match sink.progress {
        _ if sink.dropped => "ending, since its table was dropped",
        Some(progress) if progress.work == Work::Reindex => "reindexing",
        Some(progress) if progress.step != Step::Waiting => "loading",
        _ if !is_served || held_up_by.is_some() => return None,
        _ if last_error.is_some() => "trying again",
        _ if waiting.is_some_and(|waiting| waiting.changes > 0) => "applying changes",
        _ => "following changes",
    })
}

//! A server that is down or slow is one finding, however much it holds up.

use rowrelay_runtime::Failure;
use rowrelay_transport::TransportKind;

use super::{Finding, Findings};
use crate::status::{Answer, Server};
use crate::{Role, Seen};

impl Findings<'_> {
    pub(super) fn servers(&mut self) {
        let status = self.status;
        for (server, answer) in &status.servers {
            if let Some(finding) = self.of_server(*server, answer) {
                self.list.push(finding.holding_up(self.behind_server(*server)));
            }
        }
        if let (Some(error), Seen::Up(_)) = (&self.setup.discovery_error, &status.mysql) {
            let error = format!("the tables that match cannot be listed: {error}");
            self.list.push(Finding::of_error("failing", "mysql", &error, "Run `rowrelay doctor`."));
        }
    }

    /// Whether it is down or slow.
    pub(super) fn is_faulty(&self, server: Server) -> bool {
        let mut answers = self.status.servers.iter();
        answers.any(|(which, answer)| *which == server && !matches!(answer, Answer::Prompt))
    }

    /// Whether nothing that needs it can work.
    pub(super) fn is_down(&self, server: Server) -> bool {
        let mut answers = self.status.servers.iter();
        answers.any(|(which, answer)| {
            *which == server && matches!(answer, Answer::Down(_) | Answer::Blocked)
        })
    }

    /// A slow server explains a time-out, but must not hide any other error.
    pub(super) fn comes_of_slowness(&self, error: &Failure) -> bool {
        let mut answers = self.status.servers.iter();
        error.timed_out && answers.any(|(_, answer)| matches!(answer, Answer::Slow(_)))
    }

    /// The hops that cannot work without it.
    pub(super) fn behind_server(&self, server: Server) -> Vec<String> {
        let status = self.status;
        let needs_it =
            |role: &Role| server == Server::Mysql || server == Server::Broker && role.is_engine();
        let roles = status.roles.iter().map(|&(role, _)| role).filter(needs_it);
        let sinks = status.sinks.iter().filter(|sink| {
            matches!(server, Server::Mysql | Server::Broker)
                || Server::of(sink.name.kind()) == server
        });
        let destinations = status.destinations.iter().filter(|_| server == Server::Mysql);
        let mut hops = Vec::from_iter(roles.map(|role| role.hop().to_owned()));
        hops.extend(sinks.map(|sink| sink.name.to_string()));
        hops.extend(destinations.map(|destination| destination.hop.clone()));
        hops
    }

    fn of_server(&self, server: Server, answer: &Answer) -> Option<Finding> {
        let (hop, title) = (server.hop(), server.title());
        let (kind, variable) = match server {
            Server::Mysql => ("mysql_down", "DATABASE_URL"),
            Server::Broker => ("broker_down", "AMQP_URL"),
            Server::Search => ("store_down", "ELASTICSEARCH_URL"),
            Server::Redis => ("store_down", "REDIS_URL"),
        };
        let meanwhile = match (server, self.status.transport) {
            (Server::Mysql, _) => "Rowrelay goes on by itself when it is back.",
            (Server::Broker, _) => "Changes wait in MySQL.",
            (_, TransportKind::Rabbitmq) => "Its changes wait in their queues.",
            (_, TransportKind::Direct) => "It then gets what it has missed from MySQL.",
        };
        Some(match answer {
            Answer::Prompt => return None,
            Answer::Down(error) => {
                let next_step = format!("Check {title} and {variable}. {meanwhile}");
                Finding::of_error(kind, hop, error, &next_step)
            }
            Answer::Slow(problem) => {
                let next_step =
                    format!("Look at the load on {title}, and at the network on the way to it.");
                Finding::new("slow", hop, problem, &next_step)
            }
            Answer::Blocked => {
                let problem = "RabbitMQ has a memory or disk alarm, and blocks publishers";
                let next_step = format!(
                    "Free memory or disk on the broker (`rabbitmq-diagnostics alarms`). {meanwhile}"
                );
                Finding::new("broker_blocked", hop, problem, &next_step)
            }
        })
    }
}

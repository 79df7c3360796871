//! Makes a fault, holds it, and mends it.

use std::time::Duration;

use futures::future::join_all;
use rustix::process::{Pid, Signal, kill_process};
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use super::catalog::Fault;
use super::cluster;
use super::deck::Card;
use super::layout::{Role, Who};
use super::plant::Plant;
use crate::broker::Tweak;
use crate::support::process::Process;
use crate::support::proxy::Link;
use crate::support::servers::Server;
use crate::support::wait::until;

/// How long a fault waits for something to strike. Other faults may have stopped the flow.
pub const PATIENCE: Duration = Duration::from_secs(8);

impl Plant {
    /// Returns whether it is known to have struck.
    pub async fn strike(&self, Card { fault, hold, mut rng, .. }: Card) -> bool {
        let frozen = fault.is_a_freeze();
        match fault {
            Fault::Kill(who) => return self.kill(who, hold).await,
            Fault::Freeze(who) => return self.freeze(who, hold).await,
            Fault::KillAtStep(who) | Fault::FreezeAtStep(who) => {
                let step = rng.choice(who.0.steps());
                return self.stop_at_step(who, step, frozen.then_some(hold)).await;
            }
            Fault::KillInCache(who, step) | Fault::FreezeInCache(who, step) => {
                return self.stop_at_step(who, Some(step), frozen.then_some(hold)).await;
            }
            Fault::Redis(shake) => return self.shake(shake, hold, rng).await,
            Fault::Break(who, server, link) => {
                return self.break_links(who, server, link, hold).await;
            }
            Fault::Mysql(failover) => return self.fail_over(failover, hold).await,
            Fault::FullDisk(server) => self.fill_disk(server, hold, rng).await,
            Fault::KillServer(server) => self.kill_server(server).await,
            Fault::FreezeServer(server) => self.freeze_server(server, hold).await,
            Fault::MemoryAlarm => self.memory_alarm(hold).await,
            Fault::KillLeader(sink) => {
                let _turn = self.servers[&Server::Rabbitmq].lock().await;
                let outage = self.outage(Server::Rabbitmq, hold);
                cluster::kill_leader(&self.world.queue_name(sink), outage).await
            }
        }
        true
    }

    async fn kill(&self, who: Who, hold: Duration) -> bool {
        let mut process = self.processes[&who].lock().await;
        if running(who, &mut process).is_none() {
            return false;
        }
        *process = None;
        if who.0 != Role::Backfill {
            sleep(hold).await;
            *process = Some(self.spawn(who, None).await);
        }
        true
    }

    async fn freeze(&self, who: Who, hold: Duration) -> bool {
        let mut process = self.processes[&who].lock().await;
        let Some(process) = running(who, &mut process) else { return false };
        process.freeze();
        let struck = stops(process.id()).await;
        sleep(hold).await;
        process.wake();
        struck
    }

    /// Has one instance do the role's work alone until it freezes at a failpoint. Then the other
    /// starts, and the first is woken after `frozen_for`, or else killed.
    async fn stop_at_step(
        &self,
        who: Who,
        step: Option<&str>,
        frozen_for: Option<Duration>,
    ) -> bool {
        let (role, instance) = who;
        if role == Role::Backfill {
            return self.stop_backfill_at(step, frozen_for).await;
        }
        let mut pair =
            [self.processes[&(role, 0)].lock().await, self.processes[&(role, 1)].lock().await];
        pair.iter_mut().for_each(|process| process.take().unwrap().kill());
        let victim = self.spawn(who, step).await;
        let struck = timeout(PATIENCE, victim.struck()).await.is_ok();
        *pair[1 - instance] = Some(self.spawn((role, 1 - instance), None).await);
        *pair[instance] = Some(match frozen_for.filter(|_| struck) {
            Some(hold) => {
                sleep(hold).await;
                victim.wake();
                victim
            }
            None => {
                victim.kill();
                self.spawn(who, None).await
            }
        });
        struck
    }

    /// The next backfill resumes the work of one that is killed.
    async fn stop_backfill_at(&self, step: Option<&str>, frozen_for: Option<Duration>) -> bool {
        let who = (Role::Backfill, 0);
        let mut process = self.processes[&who].lock().await;
        *process = None;
        let mut victim = self.spawn(who, step).await;
        // One that resumes after its scan never comes to the scan's failpoint.
        let is_over =
            async || victim.log().contains("failpoint struck") || victim.ended().is_some();
        timeout(PATIENCE, until("the backfill freezes or ends", is_over)).await.ok();
        let struck = victim.ended().is_none()
            && victim.log().contains("failpoint struck")
            && stops(victim.id()).await;
        if let Some(hold) = frozen_for.filter(|_| struck) {
            sleep(hold).await;
            victim.wake();
            *process = Some(victim);
        }
        struck
    }

    async fn break_links(
        &self,
        who: Option<Who>,
        server: Server,
        link: Link,
        hold: Duration,
    ) -> bool {
        let (mut proxies, mut turns) = (Vec::new(), Vec::new());
        for each in self.transport.instances().filter(|&each| who.is_none_or(|who| who == each)) {
            let links = &self.links[&(each, server)];
            turns.push(links.turn.lock().await);
            proxies.extend(&links.proxies);
        }
        // A connection that an earlier fault left dead goes on swallowing, so bytes would prove nothing.
        let harm = || proxies.iter().map(|proxy| proxy.broken()).sum::<usize>();
        let before = harm();
        proxies.iter().for_each(|proxy| proxy.set(link));
        let harmed = timeout(PATIENCE / 4, until("the link is harmed", async || harm() > before));
        match who {
            None => drop(tokio::join!(harmed, self.outage(server, hold))),
            Some(_) => drop(tokio::join!(harmed, sleep(hold))),
        }
        proxies.iter().for_each(|proxy| proxy.set(Link::Open));
        harm() > before
    }

    async fn kill_server(&self, server: Server) {
        let _turn = self.servers[&server].lock().await;
        if let (Server::Mysql, Some(primary)) = (server, &self.primary) {
            let mut mysql = primary.server.lock().await;
            assert!(!mysql.has_ended(), "MySQL has died by itself: {}", mysql.log());
            return mysql.restart().await;
        }
        assert!(server.pid().is_some(), "{server:?} has died by itself");
        server.kill().await;
        if server == Server::Redis {
            self.note_redis_loss();
        }
        self.outage(server, Duration::ZERO).await;
        server.start().await;
    }

    async fn freeze_server(&self, server: Server, hold: Duration) {
        let _turn = self.servers[&server].lock().await;
        let pid = match (server, &self.primary) {
            (Server::Mysql, Some(primary)) => primary.server.lock().await.pid(),
            _ => server.pid().unwrap(),
        };
        let signal = |signal| kill_process(Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
        signal(Signal::STOP);
        assert!(stops(pid).await);
        self.outage(server, hold).await;
        signal(Signal::CONT);
    }

    async fn memory_alarm(&self, hold: Duration) {
        let _turn = self.servers[&Server::Rabbitmq].lock().await;
        let alarm = Tweak::apply(
            "persistent_term:put(usual_watermark, vm_memory_monitor:get_vm_memory_high_watermark()),
             vm_memory_monitor:set_vm_memory_high_watermark({absolute, 1000000}).",
            "vm_memory_monitor:set_vm_memory_high_watermark(persistent_term:get(usual_watermark)).",
        )
        .await;
        self.broker_blocks_a_publisher().await;
        self.outage(Server::Rabbitmq, hold).await;
        // The other faults go on meanwhile.
        spawn_blocking(|| drop(alarm)).await.unwrap();
    }

    pub async fn broker_blocks_a_publisher(&self) {
        let (connection, channel) = self.world.amqp().await;
        until("RabbitMQ blocks a publisher", async || {
            let (exchange, key) = ("".into(), "nowhere".into());
            let publish =
                channel.basic_publish(exchange, key, Default::default(), b"?", Default::default());
            timeout(Duration::from_millis(200), publish).await.ok();
            connection.status().blocked()
        })
        .await;
    }

    /// The application comes first: only MySQL's outage may end before its writes have succeeded.
    pub async fn outage(&self, server: Server, hold: Duration) {
        let writers = self.traffic.iter().filter(|_| server != Server::Mysql);
        tokio::join!(sleep(hold), join_all(writers.map(|traffic| traffic.advance(8))));
    }
}

/// Only a backfill may end by itself.
pub fn running(who: Who, process: &mut Option<Process>) -> Option<&Process> {
    let ended = process.as_mut()?.ended();
    assert!(ended.is_none() || who.0 == Role::Backfill, "{who:?} ended: {ended:?}");
    process.as_ref().filter(|_| ended.is_none())
}

/// False if it ended instead.
async fn stops(pid: u32) -> bool {
    let status = || std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let is = |state| status().contains(&format!("State:\t{state}"));
    until("the process stops", async || is('T') || is('Z')).await;
    is('T')
}

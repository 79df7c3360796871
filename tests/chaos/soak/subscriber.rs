//! Reads the subscription as its documentation tells a subscriber to.

use std::collections::BTreeMap;

use futures::StreamExt;
use lapin::options::{BasicAckOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable};
use serde_json::Value;

use super::layout::FOLLOWED;
use super::readings::{Rows, table};
use crate::chaos::history::{Commits, State};
use crate::chaos::traffic::Route;
use crate::support::wait::eventually;
use crate::support::world::World;

pub const QUEUE: &str = "{name}-out";

#[derive(Default)]
pub struct Subscriber {
    /// Each row's messages as they arrived, with their versions.
    rows: BTreeMap<u64, Vec<(u64, State)>>,
    /// How many states each row had been through when the subscriber last started over.
    reloaded: BTreeMap<u64, usize>,
    pub messages: usize,
}

/// Returns how many messages wait in it. A classic queue would be away with its node.
pub async fn declare_quorum_queue(world: &World, name: &str) -> u32 {
    let ((connection, channel), mut quorum) = (world.amqp().await, FieldTable::default());
    quorum.insert("x-queue-type".into(), AMQPValue::LongString("quorum".into()));
    let durable = QueueDeclareOptions { durable: true, ..Default::default() };
    let queue = channel.queue_declare(world.fill(name).into(), durable, quorum).await.unwrap();
    connection.close(200, "done".into()).await.unwrap();
    queue.message_count()
}

/// Ends the finding about a gap that has lost nothing.
pub async fn dismiss_gaps(world: &World) {
    for table in FOLLOWED {
        backfill(world, table, &["--dismiss"]).await;
    }
}

async fn backfill(world: &World, table: &str, more: &[&str]) {
    let arguments = [&["backfill", table, "--subscription", "all"], more].concat();
    world.rowrelay(&arguments).finish().await.expect_code(0);
}

impl Subscriber {
    /// Takes the messages that have arrived.
    pub async fn read(&mut self, world: &World) {
        let waiting = declare_quorum_queue(world, QUEUE).await;
        if waiting == 0 {
            return;
        }
        let (connection, channel) = world.amqp().await;
        channel.basic_qos(500, Default::default()).await.unwrap();
        let (queue, tag) = (world.fill(QUEUE).into(), "".into());
        let consume = channel.basic_consume(queue, tag, Default::default(), Default::default());
        let mut deliveries = consume.await.unwrap();
        for left in (0..waiting).rev() {
            let delivery = deliveries.next().await.unwrap().unwrap();
            let data = &serde_json::from_slice::<Value>(&delivery.data).unwrap()["data"];
            let name = || data["row"]["name"].as_str().unwrap().to_owned();
            let row = self.rows.entry(data["key"].as_str().unwrap().parse().unwrap()).or_default();
            row.push((data["version"].as_u64().unwrap(), (data["op"] != "delete").then(name)));
            self.messages += 1;
            if left % 100 == 0 {
                delivery.ack(BasicAckOptions { multiple: true }).await.unwrap();
            }
        }
        connection.close(200, "done".into()).await.unwrap();
    }

    /// Closes a gap with a backfill, which must send every row under a version that wins.
    pub async fn reload(&mut self, world: &World, commits: &Commits) {
        self.read(world).await;
        let highest = |messages: &Vec<(u64, State)>| messages.iter().map(|it| it.0).max();
        let before: BTreeMap<_, _> =
            self.rows.iter().map(|(&id, row)| (id, highest(row))).collect();
        let mut rows = Rows::new();
        for name in FOLLOWED {
            backfill(world, name, &[]).await;
            rows.append(&mut table(world, name).await);
        }
        eventually("the backfill has sent the subscriber every row", async || {
            self.read(world).await;
            for (id, row) in &rows {
                let id = id.parse().unwrap();
                let last = self.rows.get(&id).and_then(|messages| messages.last());
                let wins = last.map(|last| last.0) > before.get(&id).copied().flatten();
                if !wins || last.unwrap().1.as_ref() != Some(&row["name"]) {
                    return Err(format!("row {id} is {row:?}, and its last message {last:?}"));
                }
            }
            Ok(())
        })
        .await;
        self.rows.clear();
        self.reloaded = commits.iter().map(|(&id, states)| (id, states.len())).collect();
    }

    /// `Err` while something is missing. Panics at what no later message can put right.
    pub fn has(&self, route: Route, commits: &Commits) -> Result<(), String> {
        for (id, messages) in self.rows.range(route.ids()) {
            let states = commits.get(id).filter(|states| states.len() > 1);
            let states = states.unwrap_or_else(|| panic!("row {id} has messages and no commit"));
            let false_one = messages.iter().find(|(_, state)| !states[1..].contains(state));
            assert_eq!(false_one, None, "a message about row {id} was never committed");
        }
        for (id, states) in commits {
            let messages = self.rows.get(id).map_or(&[][..], Vec::as_slice);
            let wanted = &states[self.reloaded.get(id).copied().unwrap_or(1)..];
            let kept = news(messages);
            let mut rest = kept.iter();
            let complete = match route {
                Route::Api | Route::Payload => kept == wanted,
                // A replay repeats changes under higher versions.
                Route::Binlog => wanted.iter().all(|state| rest.any(|other| other == state)),
                // Changes close together may become one.
                Route::KeyOnly => true,
                Route::Sharded => unreachable!("shards have no subscription"),
            };
            if !complete || kept.last() != wanted.last() {
                return Err(format!(
                    "row {id} went through {wanted:?}; the subscriber got {messages:?}"
                ));
            }
        }
        Ok(())
    }
}

/// Discards each message that is not above the highest version so far.
fn news(messages: &[(u64, State)]) -> Vec<State> {
    let (mut kept, mut highest) = (Vec::new(), 0);
    for (version, state) in messages {
        if *version > highest {
            highest = *version;
            kept.push(state.clone());
        }
    }
    kept
}

//! Sends each command to the primary that has its key.

use std::time::Duration;

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use redis::{Arg, Cmd, Value};
use tokio::time::{Instant, sleep};

use super::node::Node;
use super::topology::Topology;
use super::{Client, reply, slot};
use crate::scripts;

/// A command that gets one of these was not run, because its slot has moved or is moving.
const MOVING: [&str; 3] = ["MOVED", "ASK", "TRYAGAIN"];
const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(5);

/// A command, with its place among those of one call.
type Numbered = (usize, Cmd);

impl Client {
    /// One reply for each command, in order. They may be run in any order.
    pub(super) async fn route(
        &self,
        topology: &Topology,
        commands: Vec<Cmd>,
    ) -> Result<Vec<Value>> {
        let mut replies = vec![Value::Nil; commands.len()];
        let mut left = Vec::from_iter(commands.into_iter().enumerate());
        let (started, mut pause, mut newer) = (Instant::now(), FIRST_PAUSE, None);
        loop {
            let topology = newer.as_deref().unwrap_or(topology);
            let mut shares = vec![Vec::new(); topology.primaries.len()];
            for (place, command) in left.drain(..) {
                let owner = if self.is_cluster() { topology.owner(slot_of(&command))? } else { 0 };
                shares[owner].push((place, command));
            }
            let shares = topology.primaries.iter().zip(shares).filter(|(_, it)| !it.is_empty());
            let sent = shares.map(|(primary, share)| send(primary, share, self.is_cluster()));
            for (answered, moving) in try_join_all(sent).await? {
                answered.into_iter().for_each(|(place, reply)| replies[place] = reply);
                left.extend(moving);
            }
            let Some((_, waiting)) = left.first() else { return Ok(replies) };
            ensure!(
                started.elapsed() < LONGEST_WAIT,
                "slot {} of the Redis cluster is being migrated, and changes wait until that ends. \
                 If it was interrupted, run `redis-cli --cluster fix`",
                slot_of(waiting)
            );
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
            newer = Some(self.topology_within(Duration::ZERO).await?);
        }
    }
}

/// Returns the replies, and the commands whose slots are moving.
async fn send(
    primary: &Node,
    mut commands: Vec<Numbered>,
    is_cluster: bool,
) -> Result<(Vec<(usize, Value)>, Vec<Numbered>)> {
    let (mut answered, mut moving) = (Vec::with_capacity(commands.len()), Vec::new());
    for may_load in [true, false] {
        let (mut pipeline, mut places) = (redis::pipe(), Vec::with_capacity(commands.len()));
        for (place, command) in commands.drain(..) {
            places.push(place);
            pipeline.add_command(command);
        }
        let replies = primary.send(&pipeline).await?;
        for ((place, command), reply) in places.into_iter().zip(pipeline.cmd_iter()).zip(replies) {
            match reply::error_code(&reply) {
                Some("NOSCRIPT") if may_load => commands.push((place, command.clone())),
                Some(code) if is_cluster && MOVING.contains(&code) => {
                    moving.push((place, command.clone()));
                }
                _ => answered.push((place, reply)),
            }
        }
        if commands.is_empty() {
            break;
        }
        let mut hashes = Vec::from_iter(commands.iter().map(|(_, command)| word(command, 1)));
        hashes.dedup();
        for code in hashes.into_iter().filter_map(scripts::code) {
            primary.query::<()>(redis::cmd("SCRIPT").arg("LOAD").arg(code)).await?;
        }
    }
    Ok((answered, moving))
}

/// The slot of its first key.
fn slot_of(command: &Cmd) -> u16 {
    slot::of(word(command, if word(command, 0) == b"EVALSHA" { 3 } else { 1 }))
}

fn word(command: &Cmd, place: usize) -> &[u8] {
    match command.args_iter().nth(place) {
        Some(Arg::Simple(word)) => word,
        _ => &[],
    }
}

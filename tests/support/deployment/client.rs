//! A client that finds each key's primary, and waits through failovers and migrations.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::{Arg, Cmd, Pipeline, RedisError, RedisFuture, RedisResult, Value};

use super::failover::{Owners, primaries_in};
use super::{Deployment, Node, slot_of};
use crate::support::wait::DEADLINE;

/// On a deployment, a command goes to the primary of its first key, and so does a transaction.
/// `DEL`, `UNLINK`, `EXISTS` and `MGET` are split by key. `KEYS`, `DBSIZE`, `FLUSHALL` and `SCRIPT`
/// go to every primary, and `ACL` and `CONFIG` to their replicas too. What fails on the way is
/// sent again, so a write may be made twice.
pub enum RedisClient {
    Single(MultiplexedConnection),
    Routed(Router),
}

pub struct Router {
    deployment: Arc<Deployment>,
    owners: Option<Owners>,
    connections: HashMap<u16, MultiplexedConnection>,
}

impl RedisClient {
    pub fn routed(deployment: Arc<Deployment>) -> RedisClient {
        RedisClient::Routed(Router { deployment, owners: None, connections: HashMap::new() })
    }
}

impl ConnectionLike for RedisClient {
    fn req_packed_command<'a>(&'a mut self, command: &'a Cmd) -> RedisFuture<'a, Value> {
        match self {
            RedisClient::Single(connection) => connection.req_packed_command(command),
            RedisClient::Routed(router) => {
                Box::pin(
                    async move { Ok(router.persist(&Request::Command(command)).await?.remove(0)) },
                )
            }
        }
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        pipeline: &'a Pipeline,
        offset: usize,
        count: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        match self {
            RedisClient::Single(connection) => {
                connection.req_packed_commands(pipeline, offset, count)
            }
            RedisClient::Routed(router) => {
                Box::pin(async move { router.persist(&Request::Pipeline(pipeline)).await })
            }
        }
    }

    fn get_db(&self) -> i64 {
        0
    }
}

enum Request<'a> {
    Command(&'a Cmd),
    Pipeline(&'a Pipeline),
}

impl Router {
    async fn persist(&mut self, request: &Request<'_>) -> RedisResult<Vec<Value>> {
        let started = Instant::now();
        loop {
            let outcome = match request {
                Request::Command(command) => self.command(command).await.map(|reply| vec![reply]),
                Request::Pipeline(all) if all.is_transaction() => self.transaction(all).await,
                Request::Pipeline(all) => self.by_key(all.cmd_iter().collect()).await,
            };
            match outcome {
                Err(error) if passes(&error) && started.elapsed() < DEADLINE => {
                    (self.owners, self.connections) = (None, HashMap::new());
                    tokio::time::sleep(Duration::from_millis(20)).await;
                }
                outcome => return outcome,
            }
        }
    }

    async fn command(&mut self, command: &Cmd) -> RedisResult<Value> {
        let (verb, words) = (verb(command), words(command));
        let mut replies = Vec::new();
        match verb.as_str() {
            "KEYS" | "DBSIZE" | "FLUSHALL" | "FLUSHDB" | "SCRIPT" => {
                for node in primaries_in(self.owners().await?) {
                    replies.push(command.query_async(self.connection(&node).await?).await?);
                }
            }
            "ACL" | "CONFIG" => {
                for node in self.deployment.data_nodes() {
                    if let Ok(connection) = self.connection(&node).await {
                        replies.push(command.query_async(connection).await?);
                    }
                }
                replies.truncate(1);
            }
            "DEL" | "UNLINK" | "EXISTS" | "MGET" => {
                let single = |key: &&[u8]| redis::cmd(&verb).arg(*key).take();
                let singles: Vec<Cmd> = words[1..].iter().map(single).collect();
                replies = self.by_key(singles.iter().collect()).await?;
            }
            _ => replies = self.by_key(vec![command]).await?,
        }
        let merged = replies.into_iter().reduce(|all, next| match (all, next) {
            (Value::Int(all), Value::Int(next)) => Value::Int(all + next),
            (Value::Array(mut all), Value::Array(next)) => {
                all.extend(next);
                Value::Array(all)
            }
            (all, _) => all,
        });
        Ok(merged.unwrap_or(Value::Nil))
    }

    async fn transaction(&mut self, pipeline: &Pipeline) -> RedisResult<Vec<Value>> {
        let node = self.primary_for(pipeline.cmd_iter().next().unwrap()).await?;
        let mut whole = redis::pipe();
        whole.cmd("MULTI");
        pipeline.cmd_iter().for_each(|command| _ = whole.add_command(command.clone()));
        whole.cmd("EXEC");
        let connection = self.connection(&node).await?;
        let replies = connection.req_packed_commands(&whole, 0, whole.len()).await?;
        let mut replies: Vec<_> =
            replies.into_iter().map(Value::extract_error).collect::<Result<_, _>>()?;
        Ok(replies.split_off(replies.len() - 1))
    }

    /// Sends one pipeline to each primary, and returns the replies in the order of the commands.
    async fn by_key(&mut self, commands: Vec<&Cmd>) -> RedisResult<Vec<Value>> {
        let mut groups: HashMap<u16, (Vec<usize>, Pipeline)> = HashMap::new();
        for (index, command) in commands.iter().enumerate() {
            let (indices, group) =
                groups.entry(self.primary_for(command).await?.port()).or_default();
            indices.push(index);
            group.add_command((*command).clone());
        }
        let mut replies = vec![Value::Nil; commands.len()];
        for (port, (indices, group)) in groups {
            let connection = self.connection(&self.deployment.node_at(port)).await?;
            let answers = connection.req_packed_commands(&group, 0, group.len()).await?;
            for (index, answer) in indices.into_iter().zip(answers) {
                replies[index] = match answer.extract_error() {
                    Err(error) if error.code() == Some("ASK") => {
                        self.ask(&error, commands[index]).await?
                    }
                    answer => answer?,
                };
            }
        }
        Ok(replies)
    }

    /// Follows a key that has left a migrating slot.
    async fn ask(&mut self, redirect: &RedisError, command: &Cmd) -> RedisResult<Value> {
        let port = redirect.redirect_node().unwrap().0.rsplit_once(':').unwrap().1.parse().unwrap();
        let connection = self.connection(&self.deployment.node_at(port)).await?;
        redis::cmd("ASKING").exec_async(connection).await?;
        command.query_async(connection).await
    }

    async fn primary_for(&mut self, command: &Cmd) -> RedisResult<Node> {
        let position = match verb(command).as_str() {
            "EVAL" | "EVALSHA" | "EVAL_RO" => 3,
            "MEMORY" | "OBJECT" => 2,
            _ => 1,
        };
        let slot = words(command).get(position).map_or(0, slot_of);
        let owner = self.owners().await?.iter().find(|(slots, _)| slots.contains(&slot));
        Ok(owner.ok_or_else(|| std::io::Error::other("the slot has no primary"))?.1.clone())
    }

    async fn owners(&mut self) -> RedisResult<&Owners> {
        let owners = match self.owners.take() {
            Some(known) => known,
            None => self.deployment.try_owners().await.map_err(std::io::Error::other)?,
        };
        Ok(self.owners.insert(owners))
    }

    async fn connection(&mut self, node: &Node) -> RedisResult<&mut MultiplexedConnection> {
        let connection = match self.connections.remove(&node.port()) {
            Some(open) => open,
            None => node.connect().await?,
        };
        Ok(self.connections.entry(node.port()).or_insert(connection))
    }
}

fn passes(error: &RedisError) -> bool {
    let codes = ["MOVED", "ASK", "TRYAGAIN", "CLUSTERDOWN", "LOADING", "READONLY", "MASTERDOWN"];
    error.is_io_error() || error.code().is_some_and(|code| codes.contains(&code))
}

fn words(command: &Cmd) -> Vec<&[u8]> {
    let word = |argument| if let Arg::Simple(word) = argument { Some(word) } else { None };
    command.args_iter().filter_map(word).collect()
}

fn verb(command: &Cmd) -> String {
    String::from_utf8_lossy(words(command)[0]).to_uppercase()
}

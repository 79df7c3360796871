//! The connection to one server.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Cmd, FromRedisValue, Pipeline, RedisError, Value};
use rowrelay_runtime::Failure;
use tokio::sync::OnceCell;

use super::address::FORMS;
use super::reply;

const CONNECT_LIMIT: Duration = Duration::from_secs(2);
/// The client's own limit is 500 ms, which a batch on a busy server can exceed.
const CALL_LIMIT: Duration = Duration::from_secs(20);

/// Errors after which a new connection may do better, as when a name has moved to a new primary.
const RECONNECT_AFTER: [&str; 3] = ["READONLY", "MASTERDOWN", "NOAUTH"];

/// One attempt to connect. All who wait for it share its result, so that none waits for two.
type Attempt = Arc<OnceCell<Result<MultiplexedConnection, Arc<RedisError>>>>;

/// All clones share one connection. It is made on first use, and again if it fails.
#[derive(Clone)]
pub struct Node {
    /// `HOST:PORT`
    pub name: String,
    redis: redis::Client,
    attempt: Arc<Mutex<Attempt>>,
}

impl Node {
    pub fn new(url: &str, ca: Option<&str>) -> Result<Node> {
        // The parser's own message may quote the password.
        let mut redis = redis::Client::open(url).map_err(|_| anyhow!(FORMS))?;
        let server = redis.get_connection_info().clone();
        let name = server.addr().to_string();
        if let (Some(ca), redis::ConnectionAddr::TcpTls { .. }) = (ca, server.addr()) {
            let trust = redis::TlsCertificates { client_tls: None, root_cert: Some(ca.into()) };
            redis =
                redis::Client::build_with_tls(server, trust).context("`ca_file` is not valid")?;
        }
        Ok(Node { name, redis, attempt: Arc::default() })
    }

    /// A refusal names the server, since each has rights of its own.
    pub async fn query<T: FromRedisValue>(&self, command: &Cmd) -> Result<T> {
        reply::parse(self.ask(command).await?).with_context(|| format!("Redis at {}", self.name))
    }

    /// The reply, which may be the server's error.
    pub async fn ask(&self, command: &Cmd) -> Result<Value> {
        let mut replies = self.send(redis::pipe().add_command(command.clone())).await?;
        replies.pop().context("Redis did not answer")
    }

    /// One reply for each command. Any of them may be the server's error.
    pub async fn send(&self, commands: &Pipeline) -> Result<Vec<Value>> {
        let (attempt, mut connection) = self.connection().await?;
        let replies = connection.send_packed_commands(commands, 0, commands.len()).await;
        let replies = replies.inspect_err(|_| self.discard(&attempt)).map_err(reply::explain)?;
        if replies.iter().filter_map(reply::error_code).any(|it| RECONNECT_AFTER.contains(&it)) {
            self.discard(&attempt);
        }
        Ok(replies)
    }

    /// Makes the next call connect again. Calls that are under way keep the old connection.
    pub fn disconnect(&self) {
        *self.current() = Attempt::default();
    }

    async fn connection(&self) -> Result<(Attempt, MultiplexedConnection)> {
        let attempt = self.current().clone();
        let connect = async || {
            let config = AsyncConnectionConfig::new()
                .set_connection_timeout(Some(CONNECT_LIMIT))
                .set_response_timeout(Some(CALL_LIMIT));
            self.redis.get_multiplexed_async_connection_with_config(&config).await.map_err(Arc::new)
        };
        let connection = attempt.get_or_init(connect).await.clone();
        let connection = connection.inspect_err(|_| self.discard(&attempt)).map_err(|error| {
            let text = format!("cannot connect to Redis at {}: {error}", self.name);
            Failure::store_call(text, error.is_timeout())
        })?;
        Ok((attempt, connection))
    }

    /// A late failure of an old connection must not cost the one that has replaced it.
    fn discard(&self, failed: &Attempt) {
        let mut current = self.current();
        if Arc::ptr_eq(&current, failed) {
            *current = Attempt::default();
        }
    }

    fn current(&self) -> MutexGuard<'_, Attempt> {
        self.attempt.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use redis::aio::MultiplexedConnection;
use redis::{
    AsyncConnectionConfig, Cmd, FromRedisValue, Pipeline, RedisError, RedisResult, ScriptInvocation,
};
use rowrelay_runtime::{Refusal, Scope};
use tokio::sync::OnceCell;

use crate::keyspace::Probes;

const CONNECT_LIMIT: Duration = Duration::from_secs(2);
/// The client's own limit is 500 ms, which a batch on a busy server can exceed.
const CALL_LIMIT: Duration = Duration::from_secs(20);

/// Errors after which a new connection may do better, as when a name has moved to a new primary.
const RECONNECT_AFTER: [&str; 3] = ["READONLY", "MASTERDOWN", "NOAUTH"];

/// One attempt to connect. All who wait for it share its result, so that none waits for two.
type Attempt = Arc<OnceCell<Result<MultiplexedConnection, Arc<RedisError>>>>;

/// One connection to Redis, which all clones share. It is made on first use, and again if it fails.
#[derive(Clone)]
pub struct Client {
    redis: redis::Client,
    attempt: Arc<Mutex<Attempt>>,
    pub(crate) probes: Arc<Probes>,
}

impl Client {
    /// `ca`, in PEM, signs the certificate of a `rediss://` server.
    pub fn new(url: &str, ca: Option<&str>) -> Result<Client> {
        // The parser's own message may quote the password.
        let mut redis = redis::Client::open(url).map_err(|_| {
            anyhow!("REDIS_URL must have the form redis[s]://[USER:PASSWORD@]HOST:PORT[/DB]")
        })?;
        let server = redis.get_connection_info().clone();
        if let (Some(ca), redis::ConnectionAddr::TcpTls { .. }) = (ca, server.addr()) {
            let trust = redis::TlsCertificates { client_tls: None, root_cert: Some(ca.into()) };
            redis =
                redis::Client::build_with_tls(server, trust).context("`ca_file` is not valid")?;
        }
        Ok(Client { redis, attempt: Arc::default(), probes: Arc::default() })
    }

    pub(crate) async fn query<T: FromRedisValue>(&self, command: &Cmd) -> Result<T> {
        let (attempt, mut connection) = self.connection().await?;
        self.settle(&attempt, command.query_async(&mut connection).await)
    }

    pub(crate) async fn pipeline<T: FromRedisValue>(&self, commands: &Pipeline) -> Result<T> {
        let (attempt, mut connection) = self.connection().await?;
        self.settle(&attempt, commands.query_async(&mut connection).await)
    }

    pub(crate) async fn invoke<T: FromRedisValue>(
        &self,
        script: &ScriptInvocation<'_>,
    ) -> Result<T> {
        let (attempt, mut connection) = self.connection().await?;
        self.settle(&attempt, script.invoke_async(&mut connection).await)
    }

    /// Makes the next call connect again, for a caller that gave up waiting on a connection that
    /// may be half open. Calls that are under way keep the old one.
    pub(crate) fn disconnect(&self) {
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
        let connection = connection.inspect_err(|_| self.discard(&attempt)).with_context(|| {
            format!("cannot connect to Redis at {}", self.redis.get_connection_info().addr())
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

    fn settle<T>(&self, attempt: &Attempt, result: RedisResult<T>) -> Result<T> {
        result.map_err(|error| {
            // An error with a code is the server's answer to one call, over a sound connection.
            if error.code().is_none_or(|code| RECONNECT_AFTER.contains(&code)) {
                self.discard(attempt);
            }
            if let Some(text) = refusal(&error) {
                return Refusal { scope: Scope::Part, text }.into();
            }
            match error.kind() {
                // Its text quotes the reply, which may hold a row.
                redis::ErrorKind::Parse | redis::ErrorKind::UnexpectedReturnType => {
                    anyhow!("Redis's answer is not what was expected")
                }
                _ => anyhow!(error).context("a call to Redis failed"),
            }
        })
    }

    fn current(&self) -> MutexGuard<'_, Attempt> {
        self.attempt.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What to tell the operator, if waiting will not end this error.
fn refusal(error: &RedisError) -> Option<String> {
    // Redis may go on to quote the arguments, which hold rows.
    let detail = error.detail()?.split(", with args").next()?;
    let lower = detail.to_lowercase();
    if error.code() == Some("NOPERM")
        || lower.contains("acl failure")
        || lower.contains("the user executing")
    {
        Some(format!(
            "Redis denies its user a right that Rowrelay needs; grant it with ACL SETUSER: {detail}"
        ))
    } else if lower.contains("unknown command") || lower.contains("unknown redis command") {
        Some(format!(
            "Redis lacks a command that Rowrelay needs; remove its `rename-command`: {detail}"
        ))
    } else {
        None
    }
}

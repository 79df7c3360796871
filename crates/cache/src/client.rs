use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use redis::aio::MultiplexedConnection;
use redis::{
    AsyncConnectionConfig, Cmd, FromRedisValue, Pipeline, RedisError, RedisResult, ScriptInvocation,
};
use rowrelay_runtime::{Refusal, Scope};

const CONNECT_LIMIT: Duration = Duration::from_secs(2);
/// The client's own limit is 500 ms, which a batch on a busy server can pass.
const CALL_LIMIT: Duration = Duration::from_secs(20);

/// Connects on first use, and again after any failure.
#[derive(Clone)]
pub struct Client {
    redis: redis::Client,
    connection: Arc<Mutex<Option<MultiplexedConnection>>>,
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
        Ok(Client { redis, connection: Arc::default() })
    }

    pub(crate) async fn query<T: FromRedisValue>(&self, command: &Cmd) -> Result<T> {
        self.settle(command.query_async(&mut self.connection().await?).await)
    }

    pub(crate) async fn pipeline<T: FromRedisValue>(&self, commands: &Pipeline) -> Result<T> {
        self.settle(commands.query_async(&mut self.connection().await?).await)
    }

    pub(crate) async fn invoke<T: FromRedisValue>(
        &self,
        script: &ScriptInvocation<'_>,
    ) -> Result<T> {
        self.settle(script.invoke_async(&mut self.connection().await?).await)
    }

    /// For a caller that gave up waiting: the link may be half open.
    pub(crate) fn disconnect(&self) {
        *self.shared() = None;
    }

    async fn connection(&self) -> Result<MultiplexedConnection> {
        if let Some(connection) = self.shared().clone() {
            return Ok(connection);
        }
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(CONNECT_LIMIT))
            .set_response_timeout(Some(CALL_LIMIT));
        let connection = self.redis.get_multiplexed_async_connection_with_config(&config).await;
        let connection = connection.with_context(|| {
            format!("cannot connect to Redis at {}", self.redis.get_connection_info().addr())
        })?;
        Ok(self.shared().insert(connection).clone())
    }

    fn settle<T>(&self, result: RedisResult<T>) -> Result<T> {
        result.map_err(|error| {
            self.disconnect();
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

    fn shared(&self) -> MutexGuard<'_, Option<MultiplexedConnection>> {
        self.connection.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What to tell the operator, if waiting will not mend this error.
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

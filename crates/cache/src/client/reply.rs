//! From Redis's replies to values, and to errors that quote no row.

use anyhow::{Error, Result, anyhow};
use redis::{FromRedisValue, RedisError, Value};
use rowrelay_runtime::{Failure, Refusal, Scope};

pub const FULL: &str = "Redis has reached its `maxmemory`, so only deletes are applied. \
    Other changes wait until you raise the limit or free some memory";

pub fn parse<T: FromRedisValue>(reply: Value) -> Result<T> {
    match reply {
        Value::ServerError(error) => Err(explain(error.into())),
        reply => T::from_redis_value(reply).map_err(|error| explain(error.into())),
    }
}

pub fn error_code(reply: &Value) -> Option<&str> {
    match reply {
        Value::ServerError(error) => Some(error.code()),
        _ => None,
    }
}

pub fn explain(error: RedisError) -> Error {
    if let Some(text) = refusal(&error) {
        return Refusal { scope: Scope::Part, text }.into();
    }
    match error.kind() {
        // Its text quotes the reply, which may hold a row.
        redis::ErrorKind::Parse | redis::ErrorKind::UnexpectedReturnType => {
            anyhow!("Redis's answer is not what was expected")
        }
        // Its source would only say the same again.
        _ => Failure::store_call(format!("a call to Redis failed: {error}"), error.is_timeout()),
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
    } else if lower.contains("cluster support disabled") {
        Some(
            "this Redis is not a cluster, so REDIS_URL must start with redis:// or rediss://"
                .into(),
        )
    } else if lower.contains("unknown command 'cluster'") {
        Some("this Redis is not a node of a cluster. If it is a sentinel, write REDIS_URL as redis+sentinel://HOST:PORT,HOST:PORT/MASTER".into())
    } else if lower.contains("unknown command") && lower.contains("sentinel") {
        Some("this Redis is not a sentinel. List the sentinels in REDIS_URL, or start it with redis:// or rediss://".into())
    } else if lower.contains("unknown command") || lower.contains("unknown redis command") {
        Some(format!(
            "Redis lacks a command that Rowrelay needs; remove its `rename-command`: {detail}"
        ))
    } else {
        lower.contains("when used memory >").then(|| FULL.to_owned())
    }
}

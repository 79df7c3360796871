//! Whether this Redis can hold an exact copy.

use anyhow::Result;
use redis::InfoDict;
use rowrelay_runtime::refuse;

use crate::Client;

/// What `INFO` says of a server.
pub struct ServerInfo {
    pub version: String,
    /// New after every restart or failover, either of which may have lost the latest writes.
    pub run_id: String,
    info: InfoDict,
}

impl Client {
    /// Refuses a server that cannot hold an exact copy.
    pub async fn check_server(&self) -> Result<ServerInfo> {
        let server = self.server().await?;
        server.check().map(|()| server)
    }

    pub(crate) async fn server(&self) -> Result<ServerInfo> {
        let info: InfoDict = self.query(&redis::cmd("INFO")).await?;
        let field = |name| info.get::<String>(name).unwrap_or_default();
        Ok(ServerInfo { version: field("redis_version"), run_id: field("run_id"), info })
    }
}

impl ServerInfo {
    pub(crate) fn check(&self) -> Result<()> {
        if self.field("cluster_enabled") == "1" {
            refuse!(
                "this is Redis Cluster, where one script cannot change a row and its counts together. Use a single primary"
            );
        }
        // Even one that takes writes drops them when it next copies its primary.
        if self.field("role") == "slave" {
            refuse!("this Redis is a replica, which is read-only. Point REDIS_URL at its primary");
        }
        if self.evicts_any_key() {
            refuse!(
                "Redis's maxmemory-policy is {}, so it may evict rows and versions in silence. \
                 Run: CONFIG SET maxmemory-policy noeviction (a volatile-* policy is fine too)",
                self.field("maxmemory_policy")
            );
        }
        Ok(())
    }

    pub(crate) fn evicts_any_key(&self) -> bool {
        self.field("maxmemory_policy").starts_with("allkeys")
    }

    /// How many keys it has evicted since it started.
    pub(crate) fn evictions(&self) -> u64 {
        self.info.get("evicted_keys").unwrap_or_default()
    }

    /// Whether it has reached `maxmemory`. One that evicts stays at the limit while it still can.
    pub(crate) fn is_full(&self) -> bool {
        let bytes = |name| self.info.get::<u64>(name).unwrap_or_default();
        let counted = bytes("used_memory").saturating_sub(bytes("mem_not_counted_for_evict"));
        let limit = bytes("maxmemory");
        let evicts = self.field("maxmemory_policy") != "noeviction";
        limit > 0 && counted > if evicts { limit + limit / 100 } else { limit - limit / 100 }
    }

    fn field(&self, name: &str) -> String {
        self.info.get(name).unwrap_or_default()
    }
}

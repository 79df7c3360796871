//! The search server and Redis themselves.

use std::time::Duration;

use rowrelay_runtime::Refusal;
use tokio::time::timeout;

use super::report::{Report, connection_fix};
use crate::system::System;

/// Which of the two can be used.
#[derive(Clone, Copy)]
pub struct Usable {
    pub search: bool,
    pub redis: bool,
}

/// Checks them side by side, so that a dead one cannot hide a fault of the other.
pub async fn check(system: &System, limit: Duration, report: &mut Report) -> Usable {
    let (config, mut of_redis) = (&system.config, Report::default());
    let search = async { config.has_search() && check_search(system, report).await };
    let redis = async { config.has_cache() && check_redis(system, &mut of_redis).await };
    let (search, redis) = tokio::join!(timeout(limit, search), timeout(limit, redis));
    report.extend([of_redis]);
    Usable { search: search.unwrap_or_default(), redis: redis.unwrap_or_default() }
}

/// Returns whether any node can be used.
async fn check_search(system: &System, report: &mut Report) -> bool {
    let mut usable = false;
    for (address, node) in system.search().iter().flat_map(rowrelay_search::Client::nodes) {
        let result = node.check_server().await;
        let fix = match &result {
            Err(error) if !error.is::<Refusal>() => {
                format!("{}, or ELASTICSEARCH_API_KEY", connection_fix(error, "ELASTICSEARCH_URL"))
            }
            _ => "see docs/search-servers.md".to_owned(),
        };
        usable |= report.note(&format!("search {address}"), result, fix);
    }
    usable
}

async fn check_redis(system: &System, report: &mut Report) -> bool {
    let result = async { system.redis()?.check_server().await }.await;
    let fix = match &result {
        Err(error) if !error.is::<Refusal>() => connection_fix(error, "REDIS_URL"),
        _ => "do as that says; docs/redis.md has the settings that matter".to_owned(),
    };
    let detail = result.map(|servers| format!("{servers}, and evicts none of our keys"));
    report.note("redis", detail, fix)
}

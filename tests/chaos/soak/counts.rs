//! Holds each cache's counts to its own rows, all the time and across Redis's kills.
//!
//! Rowrelay withholds the counts after a kill, and the recount that follows would hide a miscount.
//! So the running tally, which each change updates and publishes from, is held to the rows too.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use redis::RedisResult;
use redis::aio::MultiplexedConnection;

use super::layout::Store;
use super::plant::Plant;
use crate::support::servers::Server;

const EVERY: Duration = Duration::from_millis(700);

/// A script, so that all of it is read at one moment.
const READ: &str = "
    local cities = {}
    for at, row in ipairs(redis.call('KEYS', ARGV[1] .. ':[0-9]*')) do
      cities[at] = redis.call('HGET', row, 'city')
    end
    return { cities, redis.call('GET', ARGV[2] .. ':count'),
      redis.call('HGETALL', ARGV[2] .. ':count:city'), redis.call('HGETALL', ARGV[2] .. ':tally') }";

type Sizes = BTreeMap<String, usize>;

pub async fn watch(plant: &Plant) -> Infallible {
    let client = redis::Client::open(plant.world.url(Server::Redis).as_str()).unwrap();
    loop {
        tokio::time::sleep(EVERY).await;
        // Redis may be dead or frozen. The same reading must succeed in each pause.
        if let Ok(redis) = client.get_multiplexed_async_connection().await {
            compare(plant, redis).await.ok();
        }
    }
}

/// Panics at a miscount. `Err` means that Redis did not answer.
pub async fn compare(plant: &Plant, mut redis: MultiplexedConnection) -> RedisResult<()> {
    for store in Store::caches() {
        let prefix = plant.world.fill(store.name());
        let (mut read, after_a_kill) = (redis::cmd("EVAL"), plant.redis_kills.get() > 0);
        read.arg(READ).arg(0).arg(&prefix).arg(format!("{}:{prefix}", plant.world.name));
        let (cities, total, groups, mut tally): (Vec<String>, Option<usize>, Sizes, Sizes) =
            read.query_async(&mut redis).await?;

        let mut sizes = Sizes::new();
        cities.iter().for_each(|city| *sizes.entry(city.clone()).or_default() += 1);
        if let Some(total) = total {
            assert_eq!((total, &groups), (cities.len(), &sizes), "{store:?} shows a miscount");
            plant.counts_after_kills.update(|count| count + usize::from(after_a_kill));
        } else {
            assert_eq!(groups, Sizes::new(), "{store:?} shows groups and withholds their total");
        }
        let tallied = (tally.remove("").unwrap_or(0), tally);
        let sizes = sizes.into_iter().map(|(city, size)| (format!("city\0{city}"), size));
        assert_eq!(tallied, (cities.len(), sizes.collect()), "{store:?} has a wrong tally");
    }
    Ok(())
}

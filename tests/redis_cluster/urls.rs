//! What `REDIS_URL` must say.

use super::shop::{Cache, Shop};
use super::{steady_cluster, world_on};
use crate::support::port::Port;
use crate::support::servers::Server;

#[tokio::test]
async fn a_wrong_url_is_refused_with_the_right_form_and_one_live_seed_is_enough() {
    let cluster = steady_cluster().await;
    let shop = Shop::new(world_on(&cluster).await, &[Cache::Hashes], "direct", 1).await;
    let backfill = async |url: &str| {
        shop.rowrelay(&["backfill", "items"]).env("REDIS_URL", url).finish().await
    };
    let (node, nobody) = (cluster.nodes()[0].address(), Port::reserve());
    let plain = format!("127.0.0.1:{}", Server::Redis.url().port().unwrap());
    for (url, naming) in [
        (format!("redis://{node}"), "Write REDIS_URL as redis+cluster://"),
        (format!("redis+cluster://{plain}"), "must start with redis://"),
        (format!("redis+sentinel://{node}/main"), "not a sentinel"),
        (format!("redis+cluster://{node}/1"), "only database 0"),
        (format!("redis+cluster://{node},127.0.0.1:port"), "must have the form"),
        (format!("redis+clustered://{node}"), "must have the form"),
        (format!("redis+cluster://user:hunter2@127.0.0.1:{nobody}"), "cannot connect to Redis"),
    ] {
        let refused = backfill(&url).await;
        assert!(!refused.stderr.contains("hunter2"), "{}", refused.stderr);
        refused.expect_error(naming);
    }
    assert_eq!(shop.redis_call::<u64>(&["DBSIZE"]).await, 0);

    backfill(&format!("redis+cluster://127.0.0.1:{nobody},{node}")).await.expect_code(0);
    shop.matches().await.unwrap();
}

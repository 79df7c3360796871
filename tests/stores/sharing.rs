//! Many caches ask little of one Redis.

use futures::future::join_all;
use redis::InfoDict;
use redis::aio::MultiplexedConnection;
use rowrelay_cache::{Client, Counter};

use super::{load_words, words};
use crate::support::servers::Server;
use crate::support::wait::eventually;
use crate::support::world::World;

async fn info(redis: &mut MultiplexedConnection) -> InfoDict {
    redis::cmd("INFO").arg("everything").query_async(redis).await.unwrap()
}

#[tokio::test]
async fn verifying_a_tiny_cache_takes_few_commands() {
    let mut world = World::new().await;
    world.use_private_redis(&[]).await;
    load_words(&world, &words(3)).await;
    world.redis_call::<()>(&["CONFIG", "RESETSTAT"]).await;
    world.rowrelay(&["verify", "words", "--sink", "cache"]).finish().await.expect_code(0);
    let commands: u64 =
        info(&mut world.redis().await).await.get("total_commands_processed").unwrap();
    assert!(commands < 1000, "{commands} commands");
}

#[tokio::test]
async fn caches_share_one_connection_which_a_refusal_keeps_and_a_restart_replaces() {
    let mut world = World::new().await;
    world.use_private_redis(&[]).await;
    world.redis_call::<()>(&["SET", "own:good:count", "7"]).await;
    let rights = ["ACL", "SETUSER", "default", "resetkeys", "~own:good:*"];
    world.redis_call::<()>(&rights).await;
    let client = Client::new(world.url(Server::Redis).as_str(), None).unwrap();
    let [good, denied] = ["good", "denied"].map(|prefix| {
        Counter::new(
            client.clone(),
            "own",
            &toml::from_str(&format!("prefix = '{prefix}'")).unwrap(),
        )
    });
    let mut redis = world.redis().await;
    let mut connections =
        async || -> u64 { info(&mut redis).await.get("total_connections_received").unwrap() };
    let before = connections().await;

    for total in join_all((0..50).map(|_| good.total())).await {
        assert_eq!(total.unwrap(), Some(7));
    }
    assert!(denied.total().await.unwrap_err().to_string().contains("ACL SETUSER"));
    assert_eq!(good.total().await.unwrap(), Some(7));
    assert_eq!(connections().await, before + 1);

    world.private_redis().start().await;
    assert_eq!(eventually("it has connected again", async || good.total().await).await, None);
}

//! Each fault is named, and nothing else is. The blocked broker is with the broker's tests.

use std::cell::Cell;

use super::{findings, loaded, trace};
use crate::support::cache::CACHE_CONFIG;
use crate::support::items::Outbox::{KeyOnly, Nothing, Payload};
use crate::support::items::item;
use crate::support::process::Launch;
use crate::support::proxy::Link;
use crate::support::servers::Server;
use crate::support::wait::until_eq;
use crate::support::world::World;
use serde_json::Value;

/// Waits until `status` has exactly these findings. Returns the trace of item 1, which must agree.
async fn both_name(world: &World, wanted: &[&str], adjust: impl Fn(Launch) -> Launch) -> Value {
    let wanted: Vec<_> = wanted.iter().map(|finding| world.fill(finding)).collect();
    until_eq("status names the fault", (1, wanted.clone()), async || {
        let status = adjust(world.rowrelay(&["status", "--json"])).finish().await;
        (status.code, findings(&status.json()))
    })
    .await;
    let traced = adjust(trace(world, "1")).finish().await;
    assert_eq!((traced.code, findings(&traced.json())), (1, wanted), "{}", traced.stdout);
    traced.json()
}

#[tokio::test]
async fn a_missing_relay_is_named_and_the_change_found_in_the_outbox() {
    let world = loaded(World::new().await.with_items().await).await;
    let sinks = world.role("sinks").spawn();
    sinks.logged("consuming").await;
    world.commit(&Payload.put(1, "waiting")).await;
    let traced = both_name(&world, &["no_relay at relay"], |launch| launch).await;
    assert_eq!(traced["mysql"]["in_outbox"], 1);
    assert_eq!(traced["stores"][0]["state"], "late");
}

#[tokio::test]
async fn a_missing_consumer_is_named() {
    let world = loaded(World::new().await.with_items().await).await;
    let _relay = world.start_relay().await;
    world.commit(&Payload.put(1, "queued")).await;
    world.outbox_drains().await;
    let traced = both_name(&world, &["no_consumer at sinks"], |launch| launch).await;
    assert_eq!(traced["stores"][0]["state"], "late");
}

#[tokio::test]
async fn whichever_server_is_down_is_named_and_the_others_are_still_read() {
    let world = loaded(World::new().await.with_items_and(CACHE_CONFIG).await).await;
    let _rowrelay = world.run();
    world.commit(&Payload.put(1, "everywhere")).await;
    tokio::join!(world.items_agree(), world.cache_agrees(&[]));
    let outages = [
        (Server::Search, "store_down at search", "/mysql/row"),
        (Server::Redis, "store_down at redis", "/stores/0/content"),
        (Server::Rabbitmq, "broker_down at broker", "/stores/0/content"),
        (Server::Mysql, "mysql_down at mysql", "/stores/0/content"),
    ];
    futures::future::join_all(outages.map(async |(server, finding, still_read)| {
        let proxy = world.proxy(server).await;
        proxy.set(Link::Cut);
        let traced = both_name(&world, &[finding], |launch| launch.via(&proxy)).await;
        assert_eq!(traced.pointer(still_read), Some(&item(1, "everywhere")), "{traced}");
    }))
    .await;
}

#[tokio::test]
async fn a_parked_row_is_named_in_its_own_trace_only() {
    let world = World::new().await.with_items_and("mapping.properties.label.type = 'integer'");
    let world = loaded(world.await).await;
    let _rowrelay = world.run();
    world.commit(&(Payload.put(1, "seven") + &Payload.put(2, "7"))).await;
    both_name(&world, &["parked at search.{name}"], |launch| launch).await;
    until_eq("the history has the parking", "parked".into(), async || {
        trace(&world, "1").finish().await.json()["history"]["changes"][0]["hops"][1]["outcome"]
            .clone()
    })
    .await;
    trace(&world, "2").finish().await.expect_code(0);
}

#[tokio::test]
async fn a_write_outside_the_outbox_is_named_until_it_is_repaired() {
    let world = loaded(World::new().await.with_items().await).await;
    let _rowrelay = world.run();
    world.commit(&Payload.put(1, "announced")).await;
    world.items_agree().await;
    world.commit(&Nothing.put(1, "unannounced")).await;
    world.rowrelay(&["verify", "items"]).finish().await.expect_code(1);
    let traced = both_name(&world, &["written_outside at search.{name}"], |launch| launch).await;
    assert_eq!(traced["stores"][0]["fields"], serde_json::json!(["label"]));

    world.rowrelay(&["verify", "items", "--repair"]).finish().await;
    world.items_agree().await;
    world.rowrelay(&["status"]).finish().await.expect_code(0);
    trace(&world, "1").finish().await.expect_code(0);
}

#[tokio::test]
async fn a_healthy_system_under_load_has_no_finding() {
    let world = loaded(World::new().await.with_items_and(CACHE_CONFIG).await).await;
    super::core_changes::watch(&world, "true");
    let _rowrelay = world.run();
    until_eq("all is running", Vec::<String>::new(), async || world.findings().await).await;
    let (rounds, done) = (Cell::new(0), Cell::new(false));
    let write = async {
        while !done.get() {
            let outbox = [Payload, KeyOnly][rounds.get() % 2];
            world.commit(&outbox.put_all(1..=20, &rounds.get().to_string())).await;
            rounds.set(rounds.get() + 1);
        }
    };
    let look = async {
        while rounds.get() < 200 {
            world.rowrelay(&["status"]).finish().await.expect_code(0);
            world.rowrelay(&["trace", "items", "1"]).finish().await.expect_code(0);
        }
        done.set(true);
    };
    tokio::join!(write, look);
    tokio::join!(world.items_agree(), world.cache_agrees(&[]));
}

//! Work that the released build had not finished when it was killed.

use std::collections::{BTreeMap, BTreeSet};

use lapin::options::BasicGetOptions;
use reqwest::Method;
use serde_json::{Value, json};
use sqlx::Row;

use crate::released;
use crate::support::cache::{CACHE, CACHE_CONFIG};
use crate::support::items::Outbox::{KeyOnly, Nothing, Payload};
use crate::support::items::{SEARCH, item};
use crate::support::private_mysql::PrivateMysql;
use crate::support::search::same;
use crate::support::wait::{eventually, until, until_eq};
use crate::support::world::World;
use crate::witness::Witness;

const SUBSCRIPTION: &str = r##"
[[subscription]]
name = "all"
exchange = "{name}-all"
queues = { "{name}-all" = ["#"] }
"##;
const SINKS: [&str; 3] = [SEARCH, CACHE, "subscription.all.items"];

/// Rows 1 to 100 of `items`, which the released build has loaded into all three kinds of sink.
async fn loaded(world: World, capture: &str) -> (World, Witness) {
    world.configure_items(&format!("{CACHE_CONFIG}count_by = ['label']\n{SUBSCRIPTION}")).await;
    world.edit_config(|config| {
        config["table"][0].as_table_mut().unwrap().insert("capture".into(), capture.into());
    });
    world.commit(&Nothing.put_all(1..=100, "loaded")).await;
    world.load_released(3).await;
    let witness = Witness::of(&world, |key| key.parse::<u64>().unwrap() > 50).await;
    assert_eq!(witness.rows(), 2 * 50);
    (world, witness)
}

async fn each_queue_has_messages(world: &World) {
    for sink in SINKS {
        until("a message is queued", async || world.queue(sink).await.message_count() > 0).await;
    }
}

/// Both stores equal the table, and the subscriber has the last state of exactly these rows.
async fn every_sink_has(world: &World, written: impl IntoIterator<Item = u64>) {
    world.items_agree().await;
    world.cache_agrees(&["label"]).await;
    let rows = world.item_rows().await;
    let keys = written.into_iter().map(|id| id.to_string());
    let wanted: BTreeMap<_, _> = keys.map(|key| (key.clone(), rows.get(&key).cloned())).collect();
    let ((_connection, channel), mut last) = (world.amqp().await, BTreeMap::new());
    eventually("the subscriber has every change", async || {
        let get =
            || channel.basic_get(world.fill("{name}-all").into(), BasicGetOptions { no_ack: true });
        while let Some(message) = get().await.unwrap() {
            let change = serde_json::from_slice::<Value>(&message.data).unwrap()["data"].take();
            let row = (change["op"] != "delete").then(|| change["row"].clone());
            last.insert(change["key"].as_str().unwrap().to_owned(), row);
        }
        same(&wanted, &last)
    })
    .await;
    world.is_well().await;
}

#[tokio::test]
async fn queued_messages_and_outbox_rows_reach_every_sink_and_no_store_is_rebuilt() {
    let (world, witness) = loaded(World::new().await, "outbox").await;
    let relay = world.released(&["run", "--role", "relay"]).spawn();
    world.commit(&(Payload.put_all(1..=10, "queued") + &Payload.delete(11))).await;
    world.commit(&(KeyOnly.put_all(12..=20, "queued") + &KeyOnly.delete(21))).await;
    world.outbox_drains().await;
    each_queue_has_messages(&world).await;
    relay.kill();
    // Rows 10 and 20 have an older change in the queues too.
    world.commit(&(Payload.put_all(22..=30, "waiting") + &Payload.delete(10))).await;
    world.commit(&(KeyOnly.put_all(101..=105, "waiting") + &KeyOnly.delete(20))).await;
    assert_eq!(world.outbox_rows().await, 16);
    assert_eq!(world.document(1).await, Some(item(1, "loaded")));

    let _rowrelay = world.upgrade().await;
    every_sink_has(&world, (1..=30).chain(101..=105)).await;
    witness.still_holds(&world).await;
}

#[tokio::test]
async fn the_binlog_is_read_on_from_the_checkpoint() {
    for options in [&[][..], &["--gtid-mode=OFF"]] {
        let mut world = World::new().await;
        world.use_private_mysql(PrivateMysql::start(options).await).await;
        let (world, witness) = loaded(world, "binlog").await;
        let reader = world.released(&["run", "--role", "binlog"]).spawn();
        world.commit(&(Nothing.put_all(1..=10, "queued") + &Nothing.delete(11))).await;
        each_queue_has_messages(&world).await;
        reader.kill();
        world.commit(&(Nothing.put_all(12..=20, "logged") + &Nothing.delete(10))).await;
        world.sql("FLUSH BINARY LOGS").await;
        world.commit(&Nothing.put_all(101..=105, "in the next file")).await;
        assert_eq!(world.number("SELECT COUNT(*) FROM rowrelay_checkpoint").await, 1);

        let _rowrelay = world.upgrade().await;
        every_sink_has(&world, (1..=20).chain(101..=105)).await;
        witness.still_holds(&world).await;
    }
}

#[tokio::test]
async fn dead_letters_are_kept_and_can_be_retried() {
    let world = World::new().await;
    world.configure_items("mapping.properties.label.type = 'integer'").await;
    world.load_released(1).await;
    let rowrelay = world.released(&["run"]).spawn();
    world.commit(&Payload.put_all(1..=2, "seven")).await;
    world.commit("INSERT INTO rowrelay_outbox (table_name, row_key) VALUES ('unknown', 3)").await;
    until_eq("three are parked", 3, async || world.parked_keys().await.len()).await;
    world.outbox_drains().await;
    world.stop_drained(SEARCH, rowrelay).await;
    let letters = async || -> BTreeSet<String> {
        let all = "SELECT CONCAT_WS(' ', id, sink, table_name, row_key, version, reason) FROM rowrelay_parked";
        world.rows(all).await.iter().map(|letter| letter.get_unchecked(0)).collect()
    };
    let before = letters().await;

    world.migrate().await;
    let _rowrelay = world.run();
    world.commit(&Payload.put(4, "4")).await;
    world.item_shows(4, Some("4")).await;
    assert_eq!(letters().await, before);
    let listed = world.rowrelay(&["dead-letters", "list", "--json"]).finish().await.json();
    assert_eq!(listed["dead_letters"].as_array().unwrap().len(), 3);

    world.commit(&Nothing.put_all(1..=2, "7")).await;
    world.rowrelay(&["dead-letters", "retry", "--table", "items"]).finish().await.expect_code(0);
    world.items_agree().await;
    assert_eq!(world.parked_keys().await, [Some("3".to_owned())]);
}

#[tokio::test]
async fn a_half_done_load_resumes_where_it_stopped() {
    let world = World::new().await;
    world.configure_items("").await;
    world.set_automatic(true);
    world.commit(&Nothing.put_all(1..=9000, "existing")).await;
    world.migrate_released().await;
    // With the relay under way first, no second pass is owed that could cover for this one.
    let relay = world.released(&["run", "--role", "relay"]).spawn();
    relay.logged("relaying the outbox").await;
    let sinks = world.released(&["run", "--role", "sinks"]);
    let sinks = sinks.freeze_at("pass.after_chunk", 1).spawn();
    sinks.struck().await;
    drop((relay, sinks));
    let reached = world.number("SELECT CAST(position AS SIGNED) FROM rowrelay_sinks").await;
    let owed = world.number("SELECT requested FROM rowrelay_sinks").await;
    let version = async |id: i64| {
        let path = format!("{{name}}/_doc/{id}");
        world.search_call(Method::GET, &path, None).await.1["_version"].as_u64()
    };
    let before = [version(1).await, version(reached).await];
    assert!(before[1].is_some() && version(9000).await.is_none(), "the load was not half done");

    let rowrelay = world.upgrade().await;
    rowrelay.logged("resumed=true").await;
    world.sinks_are_loaded(1).await;
    world.items_agree().await;
    assert_eq!([version(1).await, version(reached).await], before);
    assert_eq!(world.number("SELECT served FROM rowrelay_sinks").await, owed);
}

#[tokio::test]
async fn what_the_released_hotel_api_committed_reaches_the_stores_that_it_had() {
    let world = World::new().await;
    world.configure_hotels_from(&released::file("crates/hotel/example.toml"));
    let rowrelay = world.run_released(2).await;
    let create = async |api: &url::Url, id: u64| {
        let hotel = json!({
            "id": id, "name": "青柚里酒店", "address": "望江街7号", "price": 336, "score": 45,
            "brand": "青柚里", "city": "上海", "latitude": "31.237", "longitude": "121.483",
        });
        let reply = world.http.post(api.join("/hotel").unwrap()).json(&hotel).send().await;
        assert_eq!(reply.unwrap().status(), 201);
    };
    for id in 1..=2 {
        create(&rowrelay.api().await, id).await;
    }
    world.hotels_agree().await;
    until_eq("both are cached", Some(2), async || world.cached_count().await).await;
    rowrelay.kill();
    world.set_automatic(false);
    let witness = Witness::of(&world, |key| key == "1").await;
    assert_eq!(witness.rows(), 2);

    let api = world.released(&["run", "--role", "api"]).spawn();
    create(&api.api().await, 3).await;
    world.http.delete(api.api().await.join("/hotel/2").unwrap()).send().await.unwrap();
    api.kill();
    assert_eq!(world.number("SELECT COUNT(payload) FROM rowrelay_outbox").await, 2);

    let rowrelay = world.upgrade().await;
    create(&rowrelay.api().await, 4).await;
    world.hotels_agree().await;
    let cached = async || Vec::from_iter(world.cached_rows().await.into_keys());
    until_eq("the cache has the hotels", ["1", "3", "4"].map(String::from).into(), cached).await;
    world.is_well().await;
    witness.still_holds(&world).await;
}

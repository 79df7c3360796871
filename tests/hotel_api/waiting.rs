use reqwest::Method;
use serde_json::{Value, json};

use super::client::{
    Client, api_alone, assert_nothing_written, configure, form, with, world_that_waits,
};
use crate::support::private_mysql::PrivateMysql;
use crate::support::proxy::Link;
use crate::support::servers::Server;
use crate::support::wait::until_eq;
use crate::support::world::World;

async fn cached_price(world: &World) -> Option<i64> {
    world.hash("{name}-row:1").await.get("price").map(|price| price.parse().unwrap())
}

async fn found_price(api: &Client) -> Option<i64> {
    api.call(Method::POST, "/hotel/list", json!({})).await.body["hotels"][0]["price"].as_i64()
}

async fn price_arrives(world: &World, api: &Client, price: i64) {
    let both = async || [found_price(api).await, cached_price(world).await];
    until_eq("both stores have the price", [Some(price); 2], both).await;
}

async fn set_price_and_wait(api: &Client, price: i64, status: u16) -> Value {
    api.call(Method::PATCH, "/hotel/1?wait=true", json!({ "price": price })).await.expect(status)
}

#[tokio::test]
async fn a_write_that_waits_is_in_search_and_the_cache_with_the_roles_apart() {
    let world = world_that_waits(30).await;
    let processes = ["api", "relay", "sinks"].map(|role| world.role(role).spawn());
    let api = Client::new(&world, &processes[0]).await;

    for round in 0..40 {
        let hotel = with(with(form(), "id", 1), "price", round);
        let (method, path, body, status) = match round % 10 {
            0 if round % 20 == 0 => (Method::POST, "/hotel", hotel, 201),
            0 => (Method::POST, "/hotel/batch", json!([hotel]), 201),
            9 => (Method::DELETE, "/hotel/1", Value::Null, 204),
            1..5 => (Method::PUT, "/hotel", hotel, 200),
            _ => (Method::PATCH, "/hotel/1", json!({ "price": round }), 200),
        };
        api.call(method, &format!("{path}?wait=true"), body).await.expect(status);
        let (cached, found) = tokio::join!(cached_price(&world), api.search(json!({})));
        let wanted = (status != 204).then_some(round);
        assert_eq!([cached, found["hotels"][0]["price"].as_i64()], [wanted; 2], "round {round}");
    }

    // Writes that change nothing have arrived too.
    api.post(with(form(), "id", 1)).await.expect(201);
    set_price_and_wait(&api, 336, 200).await;
    api.call(Method::POST, "/hotel/batch?wait=true", json!([])).await.expect(201);
}

#[tokio::test]
async fn a_write_that_one_store_lacks_is_a_202_and_arrives_later() {
    let world = world_that_waits(1).await;
    let (proxy, process) = (world.proxy(Server::Redis).await, world.role("api").spawn());
    let api = Client::new(&world, &process).await;

    let hotel = with(form(), "id", 1);
    let accepted = api.call(Method::POST, "/hotel?wait=true", hotel).await.expect(202);
    assert_eq!(accepted["committed"], true);
    assert_eq!(accepted["pending"], json!(["cache", "search"]));
    assert_eq!(accepted["hotels"], json!([api.get("/hotel/1").await.expect(200)]));
    let _pipeline = world.role("relay,sinks").via(&proxy).spawn();
    price_arrives(&world, &api, 336).await;

    proxy.set(Link::Cut);
    let accepted = set_price_and_wait(&api, 1, 202).await;
    assert!(accepted["pending"].as_array().unwrap().contains(&json!("cache")), "{accepted}");
    until_eq("search has the price", Some(1), async || found_price(&api).await).await;
    assert_eq!(cached_price(&world).await, Some(336));
    proxy.set(Link::Open);
    price_arrives(&world, &api, 1).await;
}

/// The stores equal the table here, but are about to show the change that was undone.
#[tokio::test]
async fn undoing_a_change_that_is_still_on_its_way_waits_for_both() {
    let world = world_that_waits(1).await;
    let [process, relay, _sinks] = ["api", "relay", "sinks"].map(|role| world.role(role).spawn());
    let api = Client::new(&world, &process).await;
    api.post(with(form(), "id", 1)).await.expect(201);
    price_arrives(&world, &api, 336).await;
    relay.kill();

    api.put(json!({ "id": 1, "price": 1 })).await.expect(200);
    api.post(with(form(), "id", 2)).await.expect(201);
    let (_, deleted) =
        tokio::join!(set_price_and_wait(&api, 336, 202), api.delete("/hotel/2?wait=true"));
    deleted.expect(202);
}

#[tokio::test]
async fn creating_a_hotel_again_as_it_was_waits_for_its_delete_too() {
    let world = world_that_waits(1).await;
    let [process, relay, _sinks] = ["api", "relay", "sinks"].map(|role| world.role(role).spawn());
    let api = Client::new(&world, &process).await;
    let hotel = with(form(), "id", 1);
    api.post(hotel.clone()).await.expect(201);
    price_arrives(&world, &api, 336).await;
    relay.kill();

    api.delete("/hotel/1").await.expect(204);
    api.call(Method::POST, "/hotel?wait=true", hotel).await.expect(202);
}

#[tokio::test]
async fn with_binlog_capture_a_write_waits_for_the_reader_even_if_it_undoes_a_change() {
    let mut world = World::new().await;
    world.use_private_mysql(PrivateMysql::start(&[]).await).await;
    let world = world.with_hotels().await;
    world.edit_config(|config| config["table"][0]["capture"] = "binlog".into());
    configure(&world, "wait_seconds", 60);
    let [process, reader] = ["api,relay,sinks", "binlog"].map(|roles| world.role(roles).spawn());
    let api = Client::new(&world, &process).await;
    reader.logged("reading the binlog").await;
    api.call(Method::POST, "/hotel?wait=true", with(form(), "id", 1)).await.expect(201);
    // The repeat changes nothing, so the binlog has no row for it.
    for price in [5, 5, 336] {
        set_price_and_wait(&api, price, 200).await;
        assert_eq!([found_price(&api).await, cached_price(&world).await], [Some(price); 2]);
    }
    reader.kill();

    configure(&world, "wait_seconds", 1);
    let impatient = world.role("api").spawn();
    let api = Client::new(&world, &impatient).await;
    api.put(json!({ "id": 1, "price": 1 })).await.expect(200);
    set_price_and_wait(&api, 336, 202).await;
}

#[tokio::test]
async fn an_unclear_wait_is_refused_before_anything_is_written() {
    let (world, _process, api) = api_alone().await;
    api.call(Method::POST, "/hotel?wait=soon", form()).await.problem(400, Some("wait"));
    assert_nothing_written(&world).await;
}

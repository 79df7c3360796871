use std::collections::BTreeSet;

use futures::future::join_all;
use rowrelay_mysql::Database;
use serde_json::{Value, json};

use super::client::{Client, api_alone, form, with};
use crate::support::servers::Server;
use crate::support::world::World;

#[tokio::test]
async fn what_the_admin_page_sends_reaches_the_index() {
    let world = World::new().await.with_hotels().await;
    let process = world.run();
    let api = Client::new(&world, &process).await;

    let created = api.post(form()).await;
    let id = created.body["id"].as_i64().unwrap();
    let path = format!("/hotel/{id}");
    assert!((1..1 << 53).contains(&id));
    assert_eq!(created.headers["location"], format!("hotel/{id}"));
    let hotel = created.expect(201);
    assert_eq!(api.get(&path).await.expect(200), hotel);
    world.hotels_agree().await;
    let document = world.document(id).await.unwrap();
    assert_eq!(document["price"], 336);
    assert_eq!(document["location"], "31.237, 121.483");
    assert_eq!(document["isAD"], false);

    let list = api.get("/hotel/list?page=1&size=5").await.expect(200);
    assert_eq!(list, json!({ "total": 1, "hotels": [hotel] }));
    let mut row = list["hotels"][0].clone();
    row["price"] = "400".into();
    row["score"] = "".into();
    row["business"] = "".into();
    row["starName"] = Value::Null;
    row["isAD"] = true.into();
    row["rowIndex"] = json!({ "kept by": "the page" });
    let edited = with(with(with(hotel, "price", 400), "business", ""), "isAD", true);
    assert_eq!(api.put(row).await.expect(200), edited);
    assert_eq!(api.get("/hotel/list").await.expect(200)["hotels"][0], edited);
    world.hotels_agree().await;
    assert_eq!(world.document(id).await.unwrap()["price"], 400);

    api.delete(&path).await.expect(204);
    api.get(&path).await.problem(404, Some("id"));
    world.hotels_agree().await;
    assert_eq!(world.document(id).await, None);
}

#[tokio::test]
async fn the_list_pages_in_id_order_and_keeps_its_total_past_the_end() {
    let (_world, _process, api) = api_alone().await;
    for id in (1..=25).rev() {
        api.post(with(form(), "id", id)).await.expect(201);
    }
    for (query, ids) in [
        ("", 1..21),
        ("page=&size=", 1..21),
        ("page=2", 21..26),
        ("page=3&size=4", 9..13),
        ("page=9", 0..0),
        ("page=9223372036854775807&size=1000", 0..0),
    ] {
        let list = api.get(&format!("/hotel/list?{query}")).await.expect(200);
        let hotels = list["hotels"].as_array().unwrap();
        let seen: Vec<_> = hotels.iter().map(|hotel| hotel["id"].as_i64().unwrap()).collect();
        assert_eq!((list["total"].as_i64(), seen), (Some(25), ids.collect()), "{query}");
    }
}

#[tokio::test]
async fn concurrent_edits_of_different_fields_all_survive() {
    let world = World::new().await.with_hotels().await;
    let process = world.run();
    let api = Client::new(&world, &process).await;
    api.post(with(form(), "id", 1)).await.expect(201);

    let fields = ["name", "address", "brand", "city", "business", "pic"];
    for round in 0..20 {
        let text = format!("round {round}");
        let edits = fields.map(|field| api.put(json!({ "id": 1, field: text })));
        for reply in join_all(edits).await {
            reply.expect(200);
        }
        let hotel = api.get("/hotel/1").await.expect(200);
        assert!(fields.iter().all(|field| hotel[field] == text), "{hotel}");
    }
    world.hotels_agree().await;
}

#[tokio::test]
async fn concurrent_creates_in_two_processes_get_distinct_ids() {
    let (world, _first, api) = api_alone().await;
    let second = world.role("api").spawn();
    let apis = [api, Client::new(&world, &second).await];
    let replies = join_all(apis.iter().cycle().take(20).map(|api| api.post(form()))).await;
    let ids: BTreeSet<_> =
        replies.into_iter().map(|reply| reply.expect(201)["id"].as_i64()).collect();
    assert_eq!(ids.len(), 20);
    assert_eq!(world.outbox_rows().await, 20);
}

/// The count of affected rows cannot tell these cases apart.
#[tokio::test]
async fn a_repeated_write_is_answered_by_what_exists() {
    let (world, _process, api) = api_alone().await;
    let hotel = api.post(with(form(), "id", 7)).await.expect(201);
    api.post(with(form(), "id", 7)).await.problem(409, Some("id"));
    assert_eq!(world.outbox_rows().await, 1);

    assert_eq!(api.put(hotel.clone()).await.expect(200), hotel);
    api.delete("/hotel/7").await.expect(204);
    api.delete("/hotel/7").await.problem(404, Some("id"));
    api.put(hotel).await.problem(404, Some("id"));
    assert_eq!(world.outbox_rows().await, 3);
}

#[tokio::test]
async fn an_adopted_row_that_breaks_the_rules_can_still_be_edited() {
    let world = World::new().await;
    world.configure_hotels().await;
    world
        .sql(
            "CREATE TABLE tb_hotel (
                id BIGINT PRIMARY KEY, name VARCHAR(255) NOT NULL, address VARCHAR(255) NOT NULL,
                price INT NOT NULL, score INT NOT NULL, brand VARCHAR(64) NOT NULL,
                city VARCHAR(32) NOT NULL, star_name VARCHAR(16), business VARCHAR(255),
                latitude VARCHAR(32) NOT NULL, longitude VARCHAR(32) NOT NULL, pic VARCHAR(255)
            ) CHARSET utf8mb3 COLLATE utf8mb3_bin;
            INSERT INTO tb_hotel
            VALUES (0, '旧楼', '', -1, 99, REPEAT('b', 40), ' ', NULL, NULL, '121.4', '', NULL)",
        )
        .await;
    world.migrate().await;
    world.migrate().await;
    let process = world.role("api").spawn();
    let api = Client::new(&world, &process).await;

    let row = api.get("/hotel/list").await.expect(200)["hotels"][0].clone();
    let renamed = with(row, "name", "新楼");
    assert_eq!(api.put(with(renamed.clone(), "score", "99")).await.expect(200), renamed);
    api.put(with(renamed.clone(), "score", "98")).await.problem(422, Some("score"));

    let detail = api.put(with(renamed, "name", "秘密🏨")).await.problem(422, None);
    assert!(detail.contains("utf8mb4"), "{detail}");
    assert!(!process.log().contains("\\xF0"), "MySQL's text quotes the value");
    assert_eq!(world.outbox_rows().await, 1);
}

#[tokio::test]
async fn samples_fill_only_an_empty_table_and_reach_the_index() {
    let world = World::new().await.with_hotels().await;
    world.set_automatic(false);
    let database = Database::new(world.url(Server::Mysql).as_str(), None).unwrap();
    assert_eq!(rowrelay_hotel::load_samples(&database).await.unwrap(), 300);
    world.sql("UPDATE tb_hotel SET id = 1000 WHERE id = 1").await;
    assert_eq!(rowrelay_hotel::load_samples(&database).await.unwrap(), 0);
    world.sql("UPDATE tb_hotel SET id = 1 WHERE id = 1000").await;

    let process = world.run();
    let api = Client::new(&world, &process).await;
    assert_eq!(api.get("/hotel/42").await.expect(200), json!(rowrelay_hotel::sample(42)));
    world.hotels_agree().await;
}

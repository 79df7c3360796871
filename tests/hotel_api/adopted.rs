//! Searches over what an existing installation brings along: its rows, and its old listener.

use reqwest::Method;
use serde_json::{Value, json};

use super::client::{Client, ids};
use crate::support::proxy::Link;
use crate::support::servers::Server;
use crate::support::wait::until_eq;
use crate::support::world::World;

/// Indexes an advert for each pair of coordinates, with ids from 1, and leaves nothing running.
async fn indexed(places: &[(&str, &str)]) -> World {
    let world = World::new().await.with_hotels().await;
    for (id, (latitude, longitude)) in (1..).zip(places) {
        let row =
            format!("{id}, 'Inn', '1 Quay', {id}, 40, 'B', 'York', '{latitude}', '{longitude}', 1");
        let columns = "id, name, address, price, score, brand, city, latitude, longitude, is_ad";
        world.sql(&format!("INSERT INTO tb_hotel ({columns}) VALUES ({row})")).await;
    }
    let _rowrelay = world.role("relay,sinks").spawn();
    until_eq("every hotel is indexed", Ok(places.len()), async || {
        world.documents("{name}").await.map(|documents| documents.len())
    })
    .await;
    world
}

#[tokio::test]
async fn a_location_is_two_plain_numbers_or_two_nulls() {
    let cases = [
        (("31.20", "-121.5"), "31.20, -121.5"),
        (("031.23", "+121.5"), "31.23, 121.5"),
        ((" 31.", ".5 "), "31, 0.5"),
        (("N31.2", "121.5"), "null, null"),
        (("", ""), "null, null"),
        (("31.2", " "), "null, null"),
        (("NaN", "121.5"), "null, null"),
        (("31,2", "121,5"), "null, null"),
        (("121.5", "31.2"), "null, null"),
    ];
    let world = indexed(&cases.map(|(stored, _)| stored)).await;
    let process = world.role("api").spawn();
    let api = Client::new(&world, &process).await;

    let results = api.search(json!({ "sortBy": "price" })).await;
    let hotels = results["hotels"].as_array().unwrap();
    let locations: Vec<_> = hotels.iter().map(|hotel| hotel["location"].as_str()).collect();
    assert_eq!(locations, cases.map(|(_, wanted)| Some(wanted)));

    let near = api.search(json!({ "location": "31.2, 121.5" })).await;
    assert_eq!((ids(&near)[0], ids(&near).len()), (2, cases.len()));
    for hotel in near["hotels"].as_array().unwrap() {
        assert_eq!(hotel.get("distance").is_none(), hotel["location"] == "null, null", "{hotel}");
    }
}

#[tokio::test]
async fn a_search_answers_over_another_programs_documents_and_has_them_healed() {
    let world = indexed(&[("31.2", "121.5"); 3]).await;
    // The old listener knows nothing of `isAD`.
    let listeners = |id: u64| {
        json!({
            "id": id, "name": "Old Inn", "address": "1 Quay", "price": id, "score": 40, "brand": "B",
            "city": "York", "location": "31.2, 121.5", "suggestion": ["B"],
        })
    };
    for (id, document) in [("2", listeners(2)), ("9", listeners(9)), ("x", json!({ "a": 1 }))] {
        let path = format!("{{name}}/_doc/{id}?refresh=true");
        let (status, reply) = world.search_call(Method::PUT, &path, Some(document)).await;
        assert!(matches!(status, 200 | 201), "{reply}");
    }
    world.set_automatic(false);
    let mysql = world.proxy(Server::Mysql).await;
    let process = world.role("api").via(&mysql).spawn();
    let api = Client::new(&world, &process).await;

    let rows: Vec<Value> = world.hotel_rows().await.into_values().collect();
    let by_price = json!({ "sortBy": "price" });
    assert_eq!(api.search(by_price.clone()).await, json!({ "total": 3, "hotels": rows }));
    let facets = api.call(Method::POST, "/hotel/filters", json!({})).await.expect(200);
    assert_eq!(facets["city"], json!(["York"]));

    mysql.set(Link::Cut);
    assert_eq!(ids(&api.search(by_price.clone()).await), [1, 3]);
    mysql.set(Link::Open);

    // No sweep runs, so only a search can have told the sink.
    let _sinks = world.role("sinks").spawn();
    until_eq("the documents are healed", [Some(json!(true)), None, None], async || {
        api.search(by_price.clone()).await;
        let is_ad = async |id| Some(world.document(id).await?["isAD"].clone());
        [is_ad("2").await, is_ad("9").await, is_ad("x").await]
    })
    .await;
    world.hotels_agree().await;
}

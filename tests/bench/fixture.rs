//! A table of distinct hotels, and the means to start a round afresh.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use reqwest::{Method, StatusCode};
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Executor, MySqlConnection, QueryBuilder};
use url::Url;

pub use crate::support::hotels::HOTEL_DOCUMENT;
use crate::support::process::Process;
use crate::support::world::World;

pub const COLUMNS: &str = "id, name, address, price, score, brand, city, star_name, business, \
    latitude, longitude, pic, is_ad";

pub async fn hotels(rows: u64) -> World {
    let world = World::new().await.with_hotels().await;
    keep_sinks(&world, &["search"]);
    let mut connection = world.connect().await;
    for first in (1..=rows).step_by(4000) {
        insert_hotels(&mut connection, first..=rows.min(first + 3999)).await;
    }
    world
}

/// Inserts the first hotels in transactions of 1,000, for the binlog's readers.
pub async fn write_log(world: &World, rows: u64) {
    let mut connection = world.connect().await;
    for first in (1..=rows).step_by(1000) {
        insert_hotels(&mut connection, first..=rows.min(first + 999)).await;
    }
}

/// SQL for an object that has each of a hotel's columns.
pub fn row_as_json() -> String {
    let members: Vec<_> = COLUMNS.split(", ").map(|name| format!("'{name}', {name}")).collect();
    format!("JSON_OBJECT({})", members.join(", "))
}

pub async fn insert_hotels(connection: &mut MySqlConnection, ids: RangeInclusive<u64>) {
    let mut insert = QueryBuilder::new(format!("INSERT INTO tb_hotel ({COLUMNS}) "));
    insert.push_values(ids.map(rowrelay_hotel::sample), |mut row, hotel| {
        row.push_bind(hotel.id).push_bind(hotel.name).push_bind(hotel.address);
        row.push_bind(hotel.price).push_bind(hotel.score).push_bind(hotel.brand);
        row.push_bind(hotel.city).push_bind(hotel.star_name).push_bind(hotel.business);
        row.push_bind(hotel.latitude).push_bind(hotel.longitude).push_bind(hotel.pic);
        row.push_bind(hotel.is_ad);
    });
    insert.build().execute(connection).await.unwrap();
}

/// Tries again while the API sheds load, as a client would.
pub async fn post_hotel(world: &World, api: &Url, id: u64) {
    loop {
        let post = world.http.post(api.join("hotel").unwrap()).json(&rowrelay_hotel::sample(id));
        let response = post.send().await.unwrap();
        if response.status() != StatusCode::SERVICE_UNAVAILABLE {
            response.error_for_status().unwrap().bytes().await.unwrap();
            return;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

/// What `hotels.toml` makes of a sample hotel.
pub fn document(id: u64) -> Value {
    let hotel = rowrelay_hotel::sample(id);
    let mut document = json!(hotel);
    document["location"] = format!("{}, {}", hotel.latitude, hotel.longitude).into();
    document.as_object_mut().unwrap().retain(|field, _| !field.ends_with("itude"));
    document
}

/// `hotels.toml`, with only these of its sinks.
pub fn keep_sinks(world: &World, sinks: &[&str]) {
    world.write_config(include_str!("hotels.toml"));
    let unwanted =
        |section: &str| ["search", "cache"].contains(&section) && !sinks.contains(&section);
    world.edit_config(|config| {
        config["table"][0].as_table_mut().unwrap().retain(|section, _| !unwanted(section))
    });
}

pub fn serve_api(world: &World) {
    let api = toml::toml! { listen = ["127.0.0.1:0"] };
    world.edit_config(|config| drop(config.insert("hotel_api".into(), api.into())));
}

/// Empty stores whose first load is over, as if the hotels had been written since.
pub async fn start_empty(world: &World) {
    forget_stores(world).await;
    world.sql("RENAME TABLE tb_hotel TO aside; CREATE TABLE tb_hotel LIKE aside").await;
    let mut process = world.role("relay,sinks").spawn();
    let sinks = std::fs::read_to_string(world.config_path()).unwrap();
    let cached = sinks.contains("[table.cache]");
    soon(async || process.log().matches("loaded the table").count() > usize::from(cached)).await;
    soon(async || world.cached_count().await.is_some() == cached).await;
    world.nothing_is_owed().await;
    assert!(process.terminate().await.success());
    world.sql("DROP TABLE tb_hotel; RENAME TABLE aside TO tb_hotel").await;
    // The swap stands in for writing the rows. Rowrelay would take it for a restore, and sweep.
    world.sql("DELETE FROM rowrelay_memos WHERE kind IN ('created', 'replaced')").await;
}

/// The next start is a first load.
pub async fn forget_stores(world: &World) {
    let (_, indices) = world.search_call(Method::GET, "{name}*/_alias", None).await;
    for index in indices.as_object().unwrap().keys() {
        world.search_call(Method::DELETE, index, None).await;
    }
    world.redis_call::<()>(&["FLUSHALL"]).await;
    world.sql("DELETE FROM rowrelay_sinks; DELETE FROM rowrelay_progress").await;
}

/// One outbox row for each of the first hotels. Returns the id of the last.
pub async fn fill_outbox(world: &World, rows: u64) -> i64 {
    let mut connection = world.connect().await;
    for first in (1..=rows).step_by(50_000) {
        append_changes(&mut connection, first..=rows.min(first + 49_999)).await;
    }
    world.number("SELECT CAST(MAX(id) AS SIGNED) FROM rowrelay_outbox").await
}

/// The outbox rows that the API writes for these hotels, which have no spaces between members.
pub async fn append_changes(connection: &mut MySqlConnection, ids: RangeInclusive<u64>) {
    let payload = format!("JSON_OBJECT('format', 1, 'row', {})", row_as_json());
    let insert = format!(
        r#"INSERT INTO rowrelay_outbox (table_name, row_key, op, payload)
           SELECT 'tb_hotel', id, 'insert', REPLACE(REPLACE({payload}, '": ', '":'), ', "', ',"')
           FROM tb_hotel WHERE id BETWEEN {} AND {}"#,
        ids.start(),
        ids.end()
    );
    connection.execute(AssertSqlSafe(insert)).await.unwrap();
}

/// The mapping and analysis of Rowrelay's index.
pub async fn definition(world: &World) -> Value {
    let (_, described) = world.search_call(Method::GET, "{name}", None).await;
    let index = described.as_object().unwrap().values().next().unwrap();
    let mut definition = json!({ "mappings": index["mappings"] });
    if let Some(analysis) = index["settings"]["index"].get("analysis") {
        definition["settings"] = json!({ "analysis": analysis });
    }
    definition
}

pub async fn create_index(world: &World, index: &str, definition: &Value) {
    assert_eq!(world.search_call(Method::PUT, index, Some(definition.clone())).await.0, 200);
}

/// Every hotel has a hash with its price, and the count is theirs.
pub async fn cache_agrees(world: &World) {
    let rows = world.number("SELECT COUNT(*) FROM tb_hotel").await.cast_unsigned();
    assert_eq!(world.cached_count().await, Some(rows));
    let mut redis = world.redis().await;
    for first in (1..=rows).step_by(10_000) {
        let (ids, mut reads) = (first..=rows.min(first + 9999), redis::pipe());
        ids.clone().for_each(|id| _ = reads.hget(format!("{}-row:{id}", world.name), "price"));
        let prices: Vec<i32> = reads.query_async(&mut redis).await.unwrap();
        assert!(ids.map(|id| rowrelay_hotel::sample(id).price).eq(prices));
    }
}

/// How many writes `index` has taken. This is cheap to ask, and forces no refresh.
pub async fn writes(world: &World, index: &str) -> u64 {
    let path = format!("{index}/_stats/indexing?filter_path=_all.primaries.indexing.index_total");
    let (_, stats) = world.search_call(Method::GET, &path, None).await;
    stats["_all"]["primaries"]["indexing"]["index_total"].as_u64().unwrap_or(0)
}

pub async fn indexed(world: &World, index: &str, total: u64) {
    soon(async || writes(world, index).await >= total).await;
}

pub async fn logged(process: &Process, text: &str) {
    soon(async || process.log().contains(text)).await;
}

/// Waits for work that may take minutes, and notices its end at once.
pub async fn soon(mut condition: impl AsyncFnMut() -> bool) {
    let started = Instant::now();
    while !condition().await {
        assert!(started.elapsed() < Duration::from_secs(900), "the work has stalled");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

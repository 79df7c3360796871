//! A batch is written in a few statements, and must still act as if hotel followed hotel.

use futures::future::join_all;
use reqwest::Method;
use rowrelay_outbox::{Error, Key, Outbox};
use serde_json::{Value, json};
use sqlx::Row;

use super::client::{Client, Reply, api_alone, form, with};
use crate::support::wait::until_eq;
use crate::support::world::World;

const SHARED_FIELDS: &str = "'id', h.id, 'name', name, 'address', address, 'price', price,
    'score', score, 'brand', brand, 'city', city, 'business', business, 'latitude', latitude,
    'longitude', longitude, 'pic', pic";

async fn batch(api: &Client, ids: impl IntoIterator<Item = i64>) -> Reply {
    let hotels = ids.into_iter().map(|id| with(form(), "id", id));
    api.call(Method::POST, "/hotel/batch", hotels.collect()).await
}

/// One JSON value for each outbox row, with its hotel as `h`, in the order of their versions.
async fn by_version(world: &World, value: &str) -> Vec<Value> {
    let select = format!(
        "SELECT CAST({value} AS CHAR) FROM rowrelay_outbox o
         LEFT JOIN tb_hotel h ON h.id = CAST(o.row_key AS SIGNED) ORDER BY o.id"
    );
    let rows = world.rows(&select).await;
    rows.iter().map(|row| serde_json::from_str(row.get_unchecked(0)).unwrap()).collect()
}

async fn inserts_so_far(world: &World) -> u64 {
    let status = world.rows("SHOW GLOBAL STATUS LIKE 'Com_insert'").await;
    status[0].get_unchecked::<&str, _>(1).parse().unwrap()
}

#[tokio::test]
async fn a_batch_is_recorded_as_stored_and_in_order_whatever_the_servers_settings() {
    let settings = [
        "--max-allowed-packet=256K",
        "--auto-increment-increment=7",
        "--auto-increment-offset=3",
        "--innodb-autoinc-lock-mode=0",
    ];
    let world = World::on_private_mysql(&settings).await.with_hotels().await;
    world
        .sql(
            "ALTER TABLE tb_hotel ADD rooms INT DEFAULT 12;
             CREATE TRIGGER taxed BEFORE INSERT ON tb_hotel FOR EACH ROW SET NEW.price = NEW.price + 1",
        )
        .await;
    let process = world.role("api").spawn();
    let api = Client::new(&world, &process).await;

    // A third are as wide as can be. Half have ids, which are in no order.
    let hotel = |nth: i64| {
        let mut hotel = with(form(), "price", nth);
        for field in ["name", "address", "business", "pic"] {
            hotel[field] = if nth % 3 == 0 { "😀".repeat(255) } else { r#"'?\"#.into() }.into();
        }
        with(hotel, "id", (nth % 2 == 0).then_some(nth * 37 % 1009 + 1))
    };
    let before = inserts_so_far(&world).await;
    let created = api.call(Method::POST, "/hotel/batch", (0..999).map(hotel).collect()).await;
    let created = created.expect(201);
    let inserts = inserts_so_far(&world).await - before;
    assert!(inserts < 100, "the batch took {inserts} INSERTs");

    let answer = format!(
        "JSON_OBJECT({SHARED_FIELDS}, 'starName', star_name, 'isAD', JSON_EXTRACT('false', '$'))"
    );
    assert!(created == json!(by_version(&world, &answer).await));
    assert_eq!(by_version(&world, "price").await, Vec::from_iter(1..=999));
    let row = format!(
        "JSON_OBJECT({SHARED_FIELDS}, 'star_name', star_name, 'is_ad', is_ad, 'rooms', rooms)"
    );
    let payload = format!("JSON_OBJECT('format', 2, 'row', {row})");
    assert!(by_version(&world, "payload").await == by_version(&world, &payload).await);
    let ids = by_version(&world, "h.id").await;
    assert!(ids.iter().skip(1).step_by(2).map(Value::as_i64).is_sorted(), "made ids rise");
}

#[tokio::test]
async fn of_batches_that_share_ids_one_is_created_and_the_others_learn_which_id_is_taken() {
    let (world, _first, api) = api_alone().await;
    let second = world.role("api").spawn();
    let apis = [api.clone(), Client::new(&world, &second).await];

    let orders = [Vec::from_iter(1..=300), Vec::from_iter((1..=300).rev())];
    let rivals = (0..6).map(|nth: usize| batch(&apis[nth / 3], orders[nth % 2].clone()));
    let mut created = 0;
    for (nth, reply) in join_all(rivals).await.into_iter().enumerate() {
        if reply.status == 201 {
            created += 1;
        } else {
            let detail = reply.problem(409, Some("id"));
            assert!(detail.contains(&format!(" {} is taken", orders[nth % 2][0])), "{detail}");
        }
    }
    assert_eq!((created, world.outbox_rows().await), (1, 300));
    for (ids, taken) in [([900, 901, 900, 5], 900), ([901, 7, 901, 5], 7)] {
        let detail = batch(&api, ids).await.problem(409, Some("id"));
        assert!(detail.contains(&format!(" {taken} is taken")), "{detail}");
    }

    // The rival holds an id in the batch's range. It has written more, so it wins a deadlock.
    let copy = |id| {
        format!(
            "INSERT INTO tb_hotel (id, name, address, price, score, brand, city, latitude, longitude)
             VALUES ({id}, '', '', 0, 0, '', '', '', '')"
        )
    };
    let edits = "UPDATE tb_hotel SET price = 1 WHERE id BETWEEN 1 AND 200";
    let mut rival = world.begin(&format!("{edits}; {}", copy(402))).await;
    batch(&api, [403, 401]).await.expect(201);
    let deadlock = async {
        until_eq("the batch waits", 1, async || world.waiting_for_rows_of("tb_hotel").await).await;
        rival.run(&format!("{}; ROLLBACK", copy(400))).await;
    };
    tokio::join!(batch(&api, [400, 402]), deadlock).0.expect(201);
    assert_eq!(by_version(&world, "h.id").await[300..], [403, 401, 400, 402]);
}

#[tokio::test]
async fn a_made_id_that_is_taken_is_made_again_but_another_unique_value_is_refused() {
    let (world, _process, api) = api_alone().await;
    batch(&api, [1]).await.expect(201);
    // Each session's first hotel meets a taken id, as if another process had made the same one.
    world
        .sql(
            "ALTER TABLE tb_hotel ADD UNIQUE (price);
             CREATE TRIGGER collide BEFORE INSERT ON tb_hotel FOR EACH ROW
             IF @has_met IS NULL THEN SET @has_met = TRUE, NEW.id = 1; END IF",
        )
        .await;
    let priced = async |prices: [i64; 2]| {
        let hotels = prices.map(|price| with(form(), "price", price));
        api.call(Method::POST, "/hotel/batch", json!(hotels)).await
    };
    priced([1, 2]).await.expect(201);
    assert!(priced([3, 1]).await.problem(409, None).contains("unique index"));
    assert_eq!(by_version(&world, "price").await, [336, 1, 2]);
}

#[tokio::test]
async fn the_library_records_many_rows_under_the_keys_that_mysql_has() {
    let world = World::new().await.with_hotels().await;
    world
        .sql(
            "CREATE TABLE tag (name VARCHAR(9), n INT, PRIMARY KEY (name, n)) CHARSET utf8mb4;
             INSERT INTO tag VALUES ('Ab', 1), ('Ab', 2), ('如家', 1)",
        )
        .await;
    let (outbox, mut connection) = (Outbox::new("tag".parse().unwrap()), world.connect().await);
    let keys = [r#"["如家",1]"#, r#"["aB", "2"]"#, r#"["Ab",1]"#, r#"["Ab",3]"#].map(Key::new);
    let rows = outbox.record_inserts(&mut connection, &keys[..3]).await.unwrap();
    let stored = Vec::from_iter(rows.iter().map(|row| json!([row["name"], row["n"]])));
    assert_eq!(json!(stored), json!([["如家", 1], ["Ab", 2], ["Ab", 1]]));
    assert_eq!(by_version(&world, "row_key").await, stored);

    let missing = outbox.record_inserts(&mut connection, &keys).await;
    assert!(matches!(missing, Err(Error::NoRow(_))), "{missing:?}");
    assert!(outbox.record_inserts(&mut connection, &[]).await.unwrap().is_empty());
}

mod phrases;

use reqwest::Method;
use serde_json::{Value, json};

use super::client::{Client, api_alone, form, ids, send, with, world_that_waits};
use crate::support::process::Process;
use crate::support::proxy::Link;
use crate::support::servers::Server;
use crate::support::wait::until_eq;
use crate::support::world::World;

const MARKED_UP: &str = "Quillhaven Inn <b>Soho & Café";

/// Hotel 4 is the only advert.
async fn six_hotels() -> (World, Process, Client) {
    let fields = "id name brand city starName business price score latitude longitude";
    #[rustfmt::skip]
    let rows = [
        json!([1, "青柚里酒店(外滩店)", "青柚里", "上海", "三钻", "外滩/南京东路", 336, 45, 31.237, 121.483]),
        json!([2, "青柚里酒店(江景店)", "青柚里", "重庆", "三钻", "解放碑、洪崖洞", 200, 40, 29.557, 106.577]),
        json!([3, "云豪大酒店", "云豪", "上海", "五钻", "陆家嘴", 900, 48, 31.24, 121.5]),
        json!([4, "云豪公馆", "云豪", "北京", "五钻", null, 700, 40, 39.914, 116.411]),
        json!([5, MARKED_UP, "Quillhaven", "London", null, "Soho", 150, 42, 51.513, -0.13]),
        json!([6, "Quillhaven Lodge", "Quillhaven", "York", "", "King's Staith", 120, 35, 53.957, -1.083]),
    ];
    let hotels = rows.map(|row| {
        let blank = json!({ "address": "Harbour Quay", "isAD": row[0] == 4 });
        let fields = fields.split(' ').enumerate();
        fields.fold(blank, |hotel, (at, field)| with(hotel, field, row[at].clone()))
    });
    let world = world_that_waits(30).await;
    let process = world.run();
    let api = Client::new(&world, &process).await;
    api.call(Method::POST, "/hotel/batch?wait=true", json!(hotels)).await.expect(201);
    (world, process, api)
}

async fn found_by(api: &Client, key: &str) -> Vec<i64> {
    ids(&api.search(json!({ "key": key })).await)
}

async fn suggested(api: &Client, key: &str) -> Value {
    let mut url = api.base.join("/hotel/suggestion").unwrap();
    url.query_pairs_mut().append_pair("key", key);
    api.get(url.as_str()).await.expect(200)
}

#[tokio::test]
async fn words_match_in_chinese_english_and_pinyin_and_never_as_syntax() {
    let (_world, _process, api) = six_hotels().await;
    let longest = "豪 ".repeat(50);
    for (key, wanted) in [
        ("外滩", &[1][..]),
        ("洪崖洞", &[2]),
        ("上海", &[1, 3]),
        ("豪", &[3, 4]),
        (&longest, &[3, 4]),
        ("QUILLHAVEN", &[5, 6]),
        ("ｙｏｒｋ", &[6]),
        ("cafe", &[5]),
        ("king's", &[6]),
        ("qingyouli", &[1, 2]),
        ("qing'you'li", &[1, 2]),
        ("YunHao", &[3, 4]),
        ("chongqing", &[2]),
        ("*", &[]),
        ("*haven", &[]),
        ("price:>1", &[]),
        ("/.*/", &[]),
        (r#""}]\ {{"#, &[]),
        ("York AND NOT -London", &[5, 6]),
    ] {
        let mut found = found_by(&api, key).await;
        found.sort_unstable();
        assert_eq!(found, wanted, "{key}");
    }
}

#[tokio::test]
async fn every_word_outranks_an_advert_and_an_advert_outranks_the_rest() {
    let (_world, _process, api) = six_hotels().await;
    for key in ["上海 云豪", "上海云豪", "shanghai yunhao", "云豪, shanghai !"] {
        assert_eq!(found_by(&api, key).await, [3], "{key}");
    }
    assert_eq!(found_by(&api, "quillhaven york").await, [6]);
    assert_eq!(found_by(&api, "云豪").await, [4, 3]);
    assert_eq!(found_by(&api, "").await, [4, 1, 2, 3, 5, 6]);
}

#[tokio::test]
async fn filters_narrow_and_sorts_order() {
    let (_world, _process, api) = six_hotels().await;
    let blanks = json!({
        "key": " ", "page": null, "size": "", "sortBy": "", "brand": "", "city": null,
        "starName": "", "minPrice": "", "maxPrice": null, "location": "",
    });
    for (criteria, wanted) in [
        (blanks, &[4, 1, 2, 3, 5, 6][..]),
        (json!({ "brand": "云豪", "city": "上海" }), &[3]),
        (json!({ "brand": "云" }), &[]),
        (json!({ "starName": "三钻", "key": "上海" }), &[1]),
        (json!({ "minPrice": 700 }), &[4, 3]),
        (json!({ "maxPrice": "150" }), &[5, 6]),
        (json!({ "minPrice": 200, "maxPrice": 336 }), &[1, 2]),
        (json!({ "minPrice": 800, "maxPrice": i64::MAX }), &[3]),
        (json!({ "sortBy": "price" }), &[6, 5, 2, 1, 4, 3]),
        (json!({ "sortBy": "score" }), &[3, 1, 5, 2, 4, 6]),
        (json!({ "sortBy": "price", "location": "31.24, 121.5" }), &[3, 1, 4, 2, 6, 5]),
    ] {
        let results = api.search(criteria.clone()).await;
        assert_eq!(ids(&results), wanted, "{criteria}");
        assert_eq!(results["total"], wanted.len());
    }
    let past_the_end = api.search(json!({ "page": 9 })).await;
    assert_eq!(past_the_end, json!({ "total": 6, "hotels": [] }));
}

#[tokio::test]
async fn a_result_is_the_document_with_its_distance_and_highlight_beside_it() {
    let (world, _process, api) = six_hotels().await;
    let plain = api.search(json!({ "city": "London" })).await;
    assert_eq!(plain["hotels"], json!([world.hotel_rows().await["5"]]));

    let hotel = &api.search(json!({ "key": "inn" })).await["hotels"][0];
    assert_eq!(hotel["name"], MARKED_UP);
    assert_eq!(hotel["highlight"], "Quillhaven <em>Inn</em> &lt;b&gt;Soho &amp; Café");

    let near = api.search(json!({ "key": "外滩", "location": "31.24，121.5" })).await;
    assert_eq!(near["hotels"][0]["highlight"], "青柚里酒店(<em>外滩</em>店)");
    assert!((1.6..1.7).contains(&near["hotels"][0]["distance"].as_f64().unwrap()), "{near}");

    world.sql("UPDATE tb_hotel SET latitude = 'north' WHERE id = 3").await;
    api.call(Method::PATCH, "/hotel/3?wait=true", json!({ "price": 1 })).await.expect(200);
    let near = api.search(json!({ "city": "上海", "location": "31.24, 121.5" })).await;
    assert_eq!((ids(&near), near["hotels"][1].get("distance")), (vec![1, 3], None));
}

#[tokio::test]
async fn facets_and_completions_come_from_the_hotels() {
    let (_world, _process, api) = six_hotels().await;
    let facets = async |body| api.call(Method::POST, "/hotel/filters", body).await.expect(200);
    let all = json!({
        "brand": ["Quillhaven", "云豪", "青柚里"],
        "city": ["上海", "London", "York", "北京", "重庆"],
        "starName": ["三钻", "五钻"],
    });
    assert_eq!(facets(json!({})).await, all);
    assert_eq!(
        facets(json!({ "key": "quillhaven", "maxPrice": 120 })).await,
        json!({ "brand": ["Quillhaven"], "city": ["York"], "starName": [] })
    );

    for (key, wanted) in [
        ("青", &["青柚里"][..]),
        ("qingyou", &["青柚里"]),
        ("qing'y", &["青柚里"]),
        ("QYL", &["青柚里"]),
        ("q", &["青柚里", "Quillhaven"]),
        ("nj", &["南京东路"]),
        ("洪崖", &["洪崖洞"]),
        ("King's St", &["King's Staith"]),
        ("", &[]),
        (".*", &[]),
        ("q(\"\\", &[]),
    ] {
        assert_eq!(suggested(&api, key).await, json!(wanted), "{key}");
    }
}

#[tokio::test]
async fn pages_of_equal_hotels_are_stable_and_the_total_is_true_past_the_window() {
    let world = World::new().await.with_hotels().await;
    world.edit_config(|config| drop(config["table"][0].as_table_mut().unwrap().remove("cache")));
    world
        .sql(
            "INSERT INTO tb_hotel (id, name, address, price, score, brand, city, latitude, longitude)
             WITH RECURSIVE s (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM s WHERE n < 100)
             SELECT 1 + a.n * 101 + b.n, 'Inn', '', 1, 1, CONCAT('B', b.n), 'York', '1', '1'
             FROM s a, s b",
        )
        .await;
    let process = world.run();
    let api = Client::new(&world, &process).await;
    until_eq("every hotel is counted", json!(10_201), async || {
        api.call(Method::POST, "/hotel/list", json!({})).await.body["total"].clone()
    })
    .await;

    for order in [json!({ "key": "inn" }), json!({ "sortBy": "price", "location": "2, 2" })] {
        for (page, wanted) in [(1, 1..=30), (2, 31..=60), (334, 9991..=10_000)] {
            let results = api.search(with(with(order.clone(), "size", 30), "page", page)).await;
            assert_eq!(ids(&results), Vec::from_iter(wanted), "{order}");
            assert_eq!(results["total"], 10_201);
        }
    }
    let facets = api.call(Method::POST, "/hotel/filters", json!({})).await.expect(200);
    assert_eq!(facets["brand"].as_array().unwrap().len(), 100);
    assert_eq!(suggested(&api, "b").await.as_array().unwrap().len(), 10);
}

#[tokio::test]
async fn a_bad_search_says_what_is_wrong() {
    let (_world, _process, api) = api_alone().await;
    for (field, value, says) in [
        ("location", json!("the Bund"), "latitude, longitude"),
        ("location", json!("121.47, 31.25"), "±90"),
        ("location", json!("NaN, 1"), "latitude, longitude"),
        ("location", json!([31, 121]), "latitude, longitude"),
        ("page", json!(501), "search window"),
        ("page", json!(i64::MAX), "search window"),
        ("page", json!(0), "from 1"),
        ("size", json!(1001), "to 1000"),
        ("sortBy", json!("name"), "default, score or price"),
    ] {
        let reply = api.call(Method::POST, "/hotel/list", json!({ field: value })).await;
        let detail = reply.problem(400, Some(field));
        assert!(detail.contains(says), "{detail}");
    }
}

#[tokio::test]
async fn with_the_search_server_down_search_is_a_503_and_the_rest_goes_on() {
    let (world, _process, _) = six_hotels().await;
    let proxy = world.proxy(Server::Search).await;
    let process = world.role("api").via(&proxy).spawn();
    let api = Client::new(&world, &process).await;

    for fault in [Link::Cut, Link::HalfOpen] {
        proxy.set(fault);
        let replies = tokio::join!(
            api.call(Method::POST, "/hotel/list", json!({})),
            api.call(Method::POST, "/hotel/filters", json!({})),
            send(api.request(Method::GET, "/hotel/suggestion?key=q")),
        );
        for reply in <[_; 3]>::from(replies) {
            assert!(reply.headers.contains_key("retry-after"), "{reply:?}");
            reply.problem(503, None);
        }
        api.post(with(form(), "id", 7)).await.expect(201);
        api.put(json!({ "id": 7, "price": 1 })).await.expect(200);
        assert_eq!(api.get("/hotel/list").await.expect(200)["total"], 7);
        api.delete("/hotel/7").await.expect(204);
    }
    assert!(proxy.swallowed() > 0);
    proxy.set(Link::Open);
    assert_eq!(found_by(&api, "york").await, [6]);
}

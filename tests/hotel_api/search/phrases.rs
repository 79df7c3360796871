//! Phrases as people type them, against what SQL finds for the words that they mean.

use reqwest::Method;
use serde_json::{Value, json};
use sqlx::Row;

use super::suggested;
use crate::hotel_api::chains::{chains, holding};
use crate::hotel_api::client::{Client, ids, with};
use crate::support::world::World;

/// What is meant, and ways to type it.
const PHRASES: &[(&str, &[&str])] = &[
    ("希尔顿+酒店", &["希尔顿酒店", "xierdunjiudian", "xi'er'dun"]),
    ("上海+如家", &["上海如家", "如家上海", " 上海\u{3000}如家，", "如家（上海）", "上海rujia"]),
    ("上海+如家", &["shanghairujia", "ShangHai RuJia", "shànghǎi rújiā", "shanghairuj"]),
    ("如家", &["ruj", "ruji", "\u{feff}如家\u{200b}"]),
    ("上海+静安寺+希尔顿", &["上海静安寺希尔顿", "shanghaijingansixierdun"]),
    ("西安", &["xian", "xi’an"]),
    ("西藏", &["xizang", "xizangzhonglu"]),
    ("7天", &["7天", "７天", "七天", "qitian", "7tian"]),
    ("北京+速8", &["北京速8", "速八 北京", "beijingsuba", "su8beijing"]),
    ("Quillhaven+London", &["Quillhaven London", "london,QUILLHAVEN", "\"Quill\"\tLon"]),
    ("Quillhaven", &["Quill", "Ｑｕｉｌｌ", "quillhaven\u{a0}"]),
    ("O'Dozy's+New York", &["O’Dozy’s New York", "odozys newyork"]),
    ("52 Alder Street", &["52 Alder Street", "London · Soho · 52 Alder Street"]),
    ("长亭路7号", &["长亭路7号", "changtinglu7hao"]),
];

async fn column(world: &World, select: &str) -> Vec<String> {
    world.rows(select).await.iter().map(|row| row.get_unchecked(0)).collect()
}

/// Checks the total, each order and the facets of a search against the rows that `condition` gives.
async fn assert_finds(
    world: &World,
    api: &Client,
    criteria: Value,
    condition: &str,
    partial: bool,
) {
    let place = "ST_Distance_Sphere(POINT(longitude, latitude), POINT(116, 30))";
    for (field, value, order) in [
        ("sortBy", "default", "id"),
        ("sortBy", "price", "price"),
        ("sortBy", "score", "score DESC"),
        ("location", "30 116", place),
    ] {
        let select =
            format!("SELECT CAST(id AS CHAR) FROM tb_hotel WHERE {condition} ORDER BY {order}, id");
        let wanted = column(world, &select).await;
        assert!(!wanted.is_empty(), "{condition}");
        let results = api.search(with(with(criteria.clone(), field, value), "size", 100)).await;
        let mut found = ids(&results);
        if value == "default" {
            found.sort_unstable();
        }
        assert_eq!(Vec::from_iter(found.iter().map(i64::to_string)), wanted, "{criteria} {value}");
        assert_eq!(results["total"], wanted.len(), "{criteria}");
        assert_eq!(results.get("partial"), partial.then_some(&json!(true)), "{criteria}");
    }
    let facets = api.call(Method::POST, "/hotel/filters", criteria.clone()).await.expect(200);
    for (facet, name) in [("brand", "brand"), ("city", "city"), ("starName", "star_name")] {
        let select = format!(
            "SELECT {name} FROM tb_hotel WHERE {condition} GROUP BY 1 ORDER BY COUNT(*) DESC, HEX({name})"
        );
        assert_eq!(facets[facet], json!(column(world, &select).await), "{criteria}");
    }
}

#[tokio::test]
async fn a_phrase_finds_what_sql_finds_in_totals_facets_and_every_order() {
    let (world, _process, api) = chains().await;
    for (meant, keys) in PHRASES {
        for key in *keys {
            assert_finds(&world, &api, json!({ "key": key }), &holding(meant), false).await;
        }
    }

    // These have no whole match, and so get the hotels that match most of them.
    for (key, meant) in [
        ("Quillhaven in Atlantis", "Quillhaven+Inn"),
        ("Quillhaven near London", "Quillhaven+London"),
        ("上海的如家", "上海+如家"),
        ("杭州希尔顿", "希尔顿"),
    ] {
        assert_finds(&world, &api, json!({ "key": key }), &holding(meant), true).await;
    }

    // A filter narrows the matches, and never brings in worse ones.
    let criteria = json!({ "key": "希尔顿酒店", "city": "北京", "minPrice": 200 });
    let condition = holding("希尔顿") + " AND city = '北京' AND price >= 200";
    assert_finds(&world, &api, criteria.clone(), &condition, false).await;
    for criteria in [with(criteria, "brand", "如家"), json!({ "key": "Atlantis" })] {
        assert_eq!(api.search(criteria).await, json!({ "total": 0, "hotels": [] }));
    }

    let unfinished = api.search(json!({ "key": "Quill", "id": 51 })).await;
    assert_eq!(unfinished["hotels"][0]["highlight"], "<em>Quillhaven</em> Inn Soho");
    for (key, wanted) in
        [("beijing", "北京"), ("Lond", "London"), ("qitian", "7天"), ("O’D", "O'Dozy's")]
    {
        assert_eq!(suggested(&api, key).await, json!([wanted]), "{key}");
    }
}

#[tokio::test]
async fn a_key_may_have_a_thousand_characters_of_any_kind() {
    let (world, _process, api) = chains().await;
    let repeated = json!({ "key": "上海 如家".repeat(2) + &" 如家".repeat(330) });
    assert_finds(&world, &api, repeated, &holding("上海+如家"), false).await;

    // Each of these makes as many clauses, or as long a pattern, as its script can.
    let distinct = |from: char| String::from_iter((from..).take(1000));
    let words = String::from_iter((0..200).map(|number| format!("xi{number}an ")));
    let (ligatures, pinyin) = ("ﷺ".repeat(1000), "yiersanxianjingan".repeat(3) + " ");
    for filler in
        [distinct('丠'), distinct('가'), words, ligatures, pinyin.repeat(20), "z".repeat(1000)]
    {
        let key = String::from_iter(format!("Larkspindle {filler}").chars().take(1000));
        let results = api.search(json!({ "key": key })).await;
        assert_eq!(results["partial"], true, "{key}");
        api.call(Method::POST, "/hotel/filters", json!({ "key": key })).await.expect(200);
        assert_eq!(suggested(&api, &key).await, json!([]));
    }
    assert_eq!(suggested(&api, &format!("qi{}", ".".repeat(198))).await, json!([]));

    let too_long = api.call(Method::POST, "/hotel/list", json!({ "key": "a".repeat(1001) })).await;
    assert!(too_long.problem(422, Some("key")).contains("the most is 1000"));
}

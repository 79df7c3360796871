//! What a trace says of each store's copy.

use reqwest::Method;
use serde_json::{Value, json};

use super::{announce, as_text, each, loaded, outcomes_become, trace};
use crate::diagnosis::findings;
use crate::support::items::Outbox::Nothing;
use crate::support::items::SEARCH;
use crate::support::proxy::Link;
use crate::support::servers::Server;
use crate::support::wait::until_eq;
use crate::support::world::World;

const ITEMS: &str =
    "CREATE TABLE items (id INT PRIMARY KEY, label TEXT); INSERT INTO items VALUES (1, 'one')";

#[tokio::test]
async fn any_spelling_that_mysql_accepts_traces_the_stored_key() {
    let world = World::new().await;
    world
        .sql(
            "CREATE TABLE parts (code VARCHAR(9) COLLATE utf8mb4_general_ci PRIMARY KEY, stock INT);
             INSERT INTO parts VALUES ('A-7', 1), ('B-8', 1)",
        )
        .await;
    loaded(&world, "parts", "", "").await;
    let _rowrelay = world.run();
    world.commit(&format!("UPDATE parts SET stock = 2{}", announce("parts", "A-7"))).await;
    outcomes_become(&world, ["parts", "A-7"], SEARCH, &["applied"]).await;

    let traced = trace(&world, "parts", "a-7").await;
    assert_eq!((&traced["key"], &traced["asked_for"]), (&json!("A-7"), &json!("a-7")));
    assert_eq!(traced["stores"][0]["content"], json!({ "code": "A-7", "stock": 2 }));
    assert_eq!(traced["history"]["changes"].as_array().unwrap().len(), 1);

    world.search_call(Method::DELETE, "{name}/_doc/A-7", None).await;
    let lost = &trace(&world, "parts", "a-7").await["stores"][0];
    assert_eq!((&lost["state"], &lost["fault"]), (&json!("differs"), &json!("missing")));

    // Now only the stores know how it was spelled.
    world.sql("DELETE FROM parts WHERE code = 'B-8'").await;
    let traced = trace(&world, "parts", "b-8").await;
    assert_eq!(traced["key"], "B-8");
    assert_eq!(each(&traced["stores"], "fault"), json!(["extra", "extra"]));
}

#[tokio::test]
async fn a_redis_that_has_restarted_is_not_blamed_on_an_outside_writer() {
    let mut world = World::new().await;
    world.use_private_redis(&[]).await;
    world.sql(ITEMS).await;
    loaded(&world, "items", "", "").await;
    world.private_redis().start().await;
    let cache = async |key: &str| {
        let traced = trace(&world, "items", key).await;
        let blame = world.fill("written_outside at cache.{name}-row");
        assert!(!findings(&traced).contains(&blame), "{traced}");
        ["state", "why"].map(|member| traced["stores"][1][member].as_str().unwrap_or("").to_owned())
    };
    let reason = "the store was replaced or restarted";

    // No process has noticed the restart.
    assert_eq!(cache("1").await, ["differs", &format!("it needs a backfill: {reason}")]);
    world.set_automatic(true);
    assert_eq!(cache("1").await, ["reconciling", &format!("a reconcile is due: {reason}")]);

    // The reconcile stops far from this row.
    world.commit(&Nothing.put_all(2..=12_000, "more")).await;
    let rowrelay = world.rowrelay(&["run"]).freeze_at("reconcile.after_chunk", 0).spawn();
    rowrelay.struck().await;
    assert_eq!(cache("12000").await, ["reconciling", &format!("a reconcile is running: {reason}")]);
    rowrelay.kill();

    let _rowrelay = world.run();
    until_eq("it is mended", "same".to_owned(), async || cache("12000").await[0].clone()).await;
}

#[tokio::test]
async fn what_cannot_be_read_is_unknown_and_never_an_absent_row() {
    let world = World::new().await;
    world.sql(ITEMS).await;
    loaded(&world, "items", "", "").await;
    for (server, states) in [
        (Server::Search, ["unknown", "same"]),
        (Server::Redis, ["same", "unknown"]),
        (Server::Mysql, ["unknown", "unknown"]),
    ] {
        let proxy = world.proxy(server).await;
        proxy.set(Link::Cut);
        let traced = world.rowrelay(&["trace", "items", "1", "--json"]).via(&proxy).finish().await;
        assert_eq!(each(&traced.json()["stores"], "state"), json!(states));
        let text = world.rowrelay(&["trace", "items", "1"]).via(&proxy).finish().await;
        let text = text.expect_code(1);
        assert!(text.contains("the sink is held up by"), "{text}");
        assert!(text.contains(": unknown") && !text.contains("(no row)"), "{text}");
    }

    world.edit_config(|config| drop(config.insert("trace".into(), false.into())));
    let text = as_text(&world, "items", "1").await.stdout;
    assert!(text.contains("history unknown: the config has `trace = false`"), "{text}");
}

#[tokio::test]
async fn the_fields_that_differ_come_first_and_bookkeeping_stays_out() {
    let world = World::new().await;
    let columns = String::from_iter((0..60).map(|number| format!("c{number} INT DEFAULT 0, ")));
    world
        .sql(&format!(
            "CREATE TABLE wide (id INT PRIMARY KEY, {columns} story TEXT, zone VARCHAR(9));
             INSERT INTO wide (id, story, zone) VALUES (1, CONCAT(REPEAT('so ', 500), 'happy'), 'north')"
        ))
        .await;
    loaded(&world, "wide", "", "count_by = ['zone']").await;
    let _rowrelay = world.run();
    until_eq("all is running", Vec::<String>::new(), async || world.findings().await).await;
    world.sql("UPDATE wide SET zone = 'south', story = REPLACE(story, 'happy', 'sad')").await;

    let traced = trace(&world, "wide", "1").await;
    assert_eq!(each(&traced["stores"], "fields"), json!([["story", "zone"], ["story", "zone"]]));
    let zone: Value = json!({ "field": "zone", "expected": "south", "held": "north" });
    assert_eq!(traced["stores"][1]["differences"][1], zone);
    assert_eq!(findings(&traced).len(), 2, "{traced}");

    let text = as_text(&world, "wide", "1").await.expect_code(1);
    let top = Vec::from_iter(text.lines().take(5));
    assert!(top[3].contains("happy") && top[3].contains("sad") && top[3].len() < 200, "{text}");
    assert_eq!(top[4], r#"  zone is "north", and should be "south""#);
    assert_eq!(
        text.matches(r#": {"story":"#).count() + text.matches(r#": {"zone":"#).count(),
        3,
        "{text}"
    );
    assert!(text.contains("counted in other groups"), "{text}");
    assert!(!text.contains("(counts)") && !traced.to_string().contains("(counts)"), "{text}");
}

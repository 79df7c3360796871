//! What `doctor` finds out by trying the search server.

use reqwest::Method;
use serde_json::{Value, json};

use super::{doctor_says, loaded};
use crate::search::gateway::{Fault, Gateway};
use crate::support::items::Outbox::Nothing;
use crate::support::world::World;

async fn every_index(world: &World) -> Value {
    world.search_ok(Method::GET, "{name}*/_alias", Value::Null).await
}

#[tokio::test]
async fn a_definition_that_cannot_work_is_a_fault_and_leaves_no_index() {
    for (more, cause) in [
        ("mapping.properties.label.type = 'keywrod'", "keywrod"),
        ("mapping.properties.label = { type = 'text', analyzer = 'ik_smart' }", "ik_smart"),
        ("mapping._source.enabled = false", "`_source` is disabled"),
        ("settings.index.default_pipeline = 'enrich'", "ingest pipeline"),
        ("settings.'mapping.total_fields.limit' = 2", "Limit of total fields"),
    ] {
        let world = World::new().await.with_items_and(more).await;
        doctor_says(&world, 1, &[cause]).await;
        assert_eq!(every_index(&world).await, json!({}));
    }
}

#[tokio::test]
async fn rows_that_the_mapping_refuses_are_found_beforehand_without_their_values() {
    let world = World::new().await.with_items_and("mapping.properties.label.type = 'long'").await;
    world.commit(&Nothing.put_all(1..=5, "private")).await;
    doctor_says(&world, 1, &["field `label` does not fit its type `long`"]).await;

    world.commit(&Nothing.put_all(1..=4, "7")).await;
    let said = world.rowrelay(&["doctor"]).finish().await.expect_code(0);
    assert!(said.contains("1 of 5 rows") && !said.contains("private"), "{said}");
    assert_eq!(every_index(&world).await, json!({}));
}

#[tokio::test]
async fn trying_the_live_index_changes_nothing_in_it() {
    let world = loaded(3, "").await;
    world.commit(&Nothing.put_all(3..=4, "unannounced")).await;
    let state = async || {
        let stats = "{name}/_stats?level=shards&filter_path=**.max_seq_no";
        (every_index(&world).await, world.search_ok(Method::GET, stats, Value::Null).await)
    };
    let before = state().await;
    doctor_says(&world, 0, &[]).await;
    assert_eq!(state().await, before);
}

#[tokio::test]
async fn a_blocked_or_closed_index_is_a_fault_that_names_the_way_out() {
    let world = loaded(1, "").await;
    let block = async |index: &str, on: bool| {
        let path = format!("{index}/_settings");
        world.search_ok(Method::PUT, &path, json!({ "index.blocks.write": on })).await;
    };
    for index in ["{name}", "{name}-{name}-ledger"] {
        block(index, true).await;
        doctor_says(&world, 1, &["index.blocks.write"]).await;
        world.reports("store_down", "index.blocks.write").await;
        block(index, false).await;
    }
    world.search_ok(Method::POST, "{name}/_close", Value::Null).await;
    doctor_says(&world, 1, &["is closed", "POST /{name}-{name}-1/_open"]).await;
    world.search_ok(Method::POST, "{name}-{name}-1/_open", Value::Null).await;
    doctor_says(&world, 0, &[]).await;
}

/// The exit status of `doctor` and what it prints, when the gateway has this fault.
async fn doctor_behind(world: &World, fault: Fault) -> (i32, String) {
    let gateway = Gateway::new(world).await;
    gateway.inject(fault);
    let finished = world.rowrelay(&["doctor"]).env("ELASTICSEARCH_URL", gateway.url).finish().await;
    (finished.code, finished.stdout)
}

#[tokio::test]
async fn a_refused_sign_in_is_not_taken_for_a_server_that_is_down() {
    let (code, said) =
        doctor_behind(&World::new().await.with_items().await, Fault::SignInRefused).await;
    assert!(code == 1 && said.contains("refused the sign-in") && !said.contains("is up"), "{said}");
}

#[tokio::test]
async fn opensearch_that_reports_an_old_version_for_compatibility_is_accepted() {
    let compatible = |banner: &mut Value| {
        banner["version"].as_object_mut().unwrap().remove("distribution");
        banner["version"]["number"] = "7.10.2".into();
    };
    let (code, said) =
        doctor_behind(&World::new().await.with_items().await, Fault::Banner(compatible)).await;
    assert!(code == 0 && said.contains("OpenSearch"), "{said}");
}

#[tokio::test]
async fn elasticsearch_is_accepted_from_7_12_on() {
    fn report(banner: &mut Value, number: &str) {
        *banner = json!({ "version": { "number": number }, "tagline": "You Know, for Search" });
    }
    let world = World::new().await.with_items().await;
    let (code, said) = doctor_behind(&world, Fault::Banner(|it| report(it, "7.12.1"))).await;
    assert!(code == 0 && said.contains("Elasticsearch 7.12.1"), "{said}");
    let (code, said) = doctor_behind(&world, Fault::Banner(|it| report(it, "7.10.2"))).await;
    assert!(code == 1 && said.contains("too old"), "{said}");
}

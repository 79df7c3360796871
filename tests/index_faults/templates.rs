//! Index templates and settings that would change what Rowrelay writes.

use reqwest::Method;
use serde_json::{Value, json};

use super::{doctor_says, live_index, load, loaded, succeeds};
use crate::reindex::indices;
use crate::support::items::Outbox::Payload;
use crate::support::wait::until_eq;
use crate::support::world::World;

/// A migrated world, all of whose indices get this template while `test` runs.
async fn under_template(mut template: Value, test: impl AsyncFnOnce(&World)) {
    let world = World::new().await.with_items().await;
    template["index_patterns"] = json!(["{name}-*"]);
    world.search_ok(Method::PUT, "_index_template/{name}", template).await;
    test(&world).await;
    world.search_ok(Method::DELETE, "_index_template/{name}", Value::Null).await;
}

/// Loads rows, and follows an update and a delete.
async fn rows_arrive(world: &World) {
    load(world, 3).await;
    let _rowrelay = world.run();
    world.commit(&(Payload.put(1, "new") + &Payload.delete(2))).await;
    world.items_agree().await;
    assert_eq!(world.parked_keys().await, []);
    assert!(succeeds(world, &["verify", "items"]).await.contains("clean"));
}

async fn put_pipeline(world: &World, processor: Value) {
    let pipeline = json!({ "processors": [processor] });
    world.search_ok(Method::PUT, "_ingest/pipeline/{name}", pipeline).await;
}

#[tokio::test]
async fn a_templates_pipeline_that_drops_documents_is_overridden() {
    let template = json!({ "template": { "settings": { "final_pipeline": "{name}" } } });
    under_template(template, async |world| {
        put_pipeline(world, json!({ "drop": {} })).await;
        rows_arrive(world).await;
        world.search_ok(Method::DELETE, "_ingest/pipeline/{name}", Value::Null).await;
    })
    .await;
}

#[tokio::test]
async fn a_pipeline_on_the_live_index_is_taken_off_and_what_it_changed_is_healed() {
    let world = loaded(3, "").await;
    put_pipeline(&world, json!({ "set": { "field": "label", "value": "altered" } })).await;
    world.search_ok(Method::PUT, "{name}/_settings", json!({ "default_pipeline": "{name}" })).await;
    world.search_ok(Method::PUT, "{name}/_doc/2", json!({ "id": 2, "label": "old" })).await;
    assert_eq!(world.document(2).await.unwrap()["label"], "altered");
    doctor_says(&world, 0, &["index.default_pipeline"]).await;

    world.set_automatic(true);
    let _rowrelay = world.run();
    world.items_agree().await;
    world.search_ok(Method::DELETE, "_ingest/pipeline/{name}", Value::Null).await;
}

#[tokio::test]
async fn a_templates_absent_pipeline_and_disabled_source_are_overridden() {
    let template = json!({ "template": {
        "settings": { "default_pipeline": "{name}-absent", "translog.durability": "async", "refresh_interval": -1 },
        "mappings": { "_source": { "enabled": false } },
    } });
    under_template(template, async |world| {
        doctor_says(world, 0, &[]).await;
        rows_arrive(world).await;
        let path = "{name}/_settings?flat_settings=true";
        let settings = world.search_ok(Method::GET, path, Value::Null).await;
        let settings = &settings[live_index(world).await]["settings"];
        assert_eq!(settings["index.translog.durability"], "request");
        assert_eq!(settings["index.refresh_interval"], Value::Null);
    })
    .await;
}

#[tokio::test]
async fn a_templates_required_routing_is_overridden_or_is_a_fault() {
    let template = json!({ "template": { "mappings": { "_routing": { "required": true } } } });
    under_template(template, async |world| {
        // Elasticsearch 8 does not let an index contradict its template in this.
        match world.rowrelay(&["doctor"]).finish().await.code {
            0 => rows_arrive(world).await,
            _ => world.doctor_faults("_routing.required").await,
        }
    })
    .await;
}

#[tokio::test]
async fn a_templates_alias_shows_each_row_once_and_no_bookkeeping() {
    under_template(json!({ "template": { "aliases": { "{name}_all": {} } } }), async |world| {
        rows_arrive(world).await;
        let found = async || {
            world.search_ok(Method::POST, "{name}_all/_refresh", Value::Null).await;
            world.search_ok(Method::GET, "{name}_all/_count", Value::Null).await["count"].take()
        };
        assert_eq!(found().await, 2);
        let mut reindex =
            world.rowrelay(&["reindex", "items"]).freeze_at("reindex.before_swap", 0).spawn();
        reindex.struck().await;
        assert_eq!(found().await, 2);
        reindex.wake();
        assert!(reindex.exited().await.success());
        until_eq("the new index has the alias", json!(2), found).await;
    })
    .await;
}

#[tokio::test]
async fn a_template_for_data_streams_is_a_fault() {
    under_template(json!({ "data_stream": {} }), async |world| {
        doctor_says(world, 1, &["template [{name}]", "data streams"]).await;
    })
    .await;
}

#[tokio::test]
async fn a_templates_synthetic_source_is_a_fault_and_no_such_index_is_kept() {
    let setting = "derived_source.enabled";
    under_template(json!({ "template": { "settings": { setting: true } } }), async |world| {
        // Of the derived mapping, only plain fields allow this setting.
        world.edit_config(|config| {
            let mapping = toml::toml! { properties._rowrelay_key.type = "keyword" };
            let search = config["table"][0]["search"].as_table_mut().unwrap();
            search.insert("mapping".into(), mapping.into());
        });
        doctor_says(world, 1, &["`_source` is synthetic"]).await;
        world.rowrelay(&["backfill", "items"]).finish().await.expect_error("synthetic");
        assert_eq!(indices(world, "{name}*").await, [""; 0]);
    })
    .await;
}

/// Puts the pipeline `{name}` on the index just before a write, when nothing can override it.
async fn a_write_fails_and_parks_nothing(world: &World, cause: &str) {
    let mut writer =
        world.rowrelay(&["backfill", "items"]).freeze_at("search.before_write", 0).spawn();
    writer.struck().await;
    world.search_ok(Method::PUT, "{name}/_settings", json!({ "default_pipeline": "{name}" })).await;
    writer.wake();
    assert!(!writer.exited().await.success());
    assert!(writer.log().contains(cause), "{}", writer.log());
    assert_eq!(world.parked_keys().await, []);
}

#[tokio::test]
async fn an_absent_pipeline_is_a_fault_of_the_index_and_parks_no_row() {
    a_write_fails_and_parks_nothing(&loaded(1, "").await, "does not exist").await;
}

#[tokio::test]
async fn a_document_that_a_pipeline_drops_is_not_called_applied() {
    let world = loaded(1, "").await;
    put_pipeline(&world, json!({ "drop": {} })).await;
    a_write_fails_and_parks_nothing(&world, "dropped a document").await;
    world.search_ok(Method::DELETE, "_ingest/pipeline/{name}", Value::Null).await;
}

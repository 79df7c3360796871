//! What readers find through their alias, when someone has changed it or removed the ledger.

use reqwest::Method;
use serde_json::{Value, json};

use super::{doctor_says, live_index, loaded, succeeds, verify};
use crate::reindex::indices;
use crate::support::items::Outbox::{Nothing, Payload};

#[tokio::test]
async fn a_removed_alias_is_put_back_on_the_live_index() {
    let world = loaded(3, "").await;
    succeeds(&world, &["reindex", "items"]).await;
    let live = live_index(&world).await;
    world.search_ok(Method::DELETE, &format!("{live}/_alias/{{name}}"), Value::Null).await;

    let rowrelay = world.run();
    rowrelay.logged("consuming").await;
    assert_eq!(indices(&world, "{name}*").await, [live]);
    world.commit(&Payload.put(4, "afterwards")).await;
    world.items_agree().await;
}

#[tokio::test]
async fn an_alias_that_hides_rows_is_not_called_clean() {
    let world = loaded(3, "").await;
    let alias = format!("{}/_alias/{{name}}", live_index(&world).await);
    world.search_ok(Method::PUT, &alias, json!({ "filter": { "term": { "id": 1 } } })).await;
    assert_eq!(world.documents("{name}").await.unwrap().len(), 1);
    verify(&world, &[]).finish().await.expect_error("hides rows");
    doctor_says(&world, 1, &[&format!("PUT /{alias}")]).await;

    world.search_ok(Method::PUT, &alias, Value::Null).await;
    succeeds(&world, &["verify", "items"]).await;
}

#[tokio::test]
async fn a_deleted_ledger_calls_for_a_pass() {
    let world = loaded(3, "").await;
    world.commit(&Nothing.delete(2)).await;
    world.search_ok(Method::DELETE, "{name}-{name}-ledger-1", Value::Null).await;
    world.set_automatic(true);
    let _rowrelay = world.run();
    world.items_agree().await;
}

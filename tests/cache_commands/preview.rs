//! `rowrelay preview`, for each format.

use serde_json::{Value, json};

use super::{assert_says, command, members, preview};

#[tokio::test]
async fn a_preview_shows_what_each_format_then_does() {
    let world = members(
        "[[table]]
         name = 'member'
         [[table.cache]]
         prefix = '{name}-j'
         format = 'json'
         key = '{name}-j:{username}'
         ttl = '90m'
         extra.loud = 'username | upper'
         [[table.cache]]
         prefix = '{name}-h'
         fields.who = 'username'
         [[table.cache]]
         prefix = '{name}-i'
         format = 'invalidate'
         key = '{name}-page:{id}'
         count_by = ['username']",
    )
    .await;
    let text = preview(&world, &["member", "2"]).await.expect_code(0);
    let parts = [
        "string {name}-j:bob\n",
        r#""city": null"#,
        r#""loud": "BOB""#,
        "expires 5400 s after each write",
        "hash {name}-h:2\n",
        "a change deletes {name}-page:2, and nothing is written\n  counted under",
    ];
    assert_says(&world, &text, &parts);
    assert_eq!(text.matches("expires").count(), 1, "{text}");
    let stores = &preview(&world, &["member", "2", "--json"]).await.json()["stores"];
    assert_eq!(stores[0]["ttl_seconds"], 5400.0);
    assert_eq!(stores[2]["format"], "invalidate");

    world.migrate().await;
    world.redis_call::<()>(&["SET", stores[2]["key"].as_str().unwrap(), "a page"]).await;
    command(&world, "backfill member").await.expect_code(0);
    let written: String = world.redis_call(&["GET", stores[0]["key"].as_str().unwrap()]).await;
    let written: Value = serde_json::from_str(&written).unwrap();
    assert_eq!(written, json!({ "id": 2, "username": "bob", "city": null, "loud": "BOB" }));
    assert_eq!(stores[0]["json"], written);
    assert_eq!(stores[1]["fields"], json!(world.hash("{name}-h:2").await));
    assert_eq!(world.redis_keys("{name}-page:*").await, [""; 0]);
}

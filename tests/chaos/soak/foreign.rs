//! Someone else's index, keys and queue, with names as close to Rowrelay's as can be.

use reqwest::Method;
use serde_json::json;

use super::subscriber::declare_quorum_queue;
use crate::support::world::World;

const DOCUMENT: &str = "{name}-{name}-7/_doc/1";
const HASHES: [&str; 2] = ["{name}-rows:1", "{name}:{name}-row-other:count"];
/// Under a prefix that Rowrelay owns but not a hash, and names that fit a template but no row.
const TEXTS: [&str; 3] = ["{name}-item:note", "{name}-member:nobody", "{name}-guest-page:nobody"];
const SINK: &str = "search.{name}-other";

pub async fn create(world: &World) {
    world.search_call(Method::PUT, DOCUMENT, Some(json!({ "name": "theirs" }))).await;
    for hash in HASHES {
        world.redis_call::<()>(&["HSET", hash, "name", "theirs"]).await;
    }
    for text in TEXTS {
        world.redis_call::<()>(&["SET", text, "theirs"]).await;
    }
    declare_quorum_queue(world, &world.queue_name(SINK)).await;
    world.publish_body(SINK, b"theirs").await;
}

pub async fn assert_untouched(world: &World) {
    let (_, document) = world.search_call(Method::GET, DOCUMENT, None).await;
    assert_eq!(
        (&document["_version"], &document["_source"]),
        (&json!(1), &json!({ "name": "theirs" }))
    );
    for hash in HASHES {
        assert_eq!(world.hash(hash).await, [("name".to_owned(), "theirs".to_owned())].into());
    }
    for text in TEXTS {
        let held: Option<String> = world.redis_call(&["GET", text]).await;
        assert_eq!(held.as_deref(), Some("theirs"), "{text}");
    }
    let queue = world.queue(SINK).await;
    assert_eq!((queue.message_count(), queue.consumer_count()), (1, 0));
}

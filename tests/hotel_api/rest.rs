use futures::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use super::client::{
    Client, Reply, api_alone, assert_nothing_written, configure, form, ids, send, with,
    world_that_waits,
};
use crate::support::wait::until_eq;

async fn create_once(api: &Client, path: &str, key: &str, body: Value) -> Reply {
    send(api.request(Method::POST, path).header("idempotency-key", key).json(&body)).await
}

async fn batch(api: &Client, hotels: impl IntoIterator<Item = Value>) -> Reply {
    api.call(Method::POST, "/hotel/batch", Value::from_iter(hotels)).await
}

fn numbered(id: i64) -> Value {
    with(form(), "id", id)
}

#[tokio::test]
async fn concurrent_retries_with_one_key_make_one_hotel() {
    let (world, _first, api) = api_alone().await;
    let second = world.role("api").spawn();
    let apis = [api.clone(), Client::new(&world, &second).await];

    let retries = apis.iter().cycle().take(16).map(|api| create_once(api, "/hotel", "a", form()));
    let hotels = Vec::from_iter(join_all(retries).await.into_iter().map(|r| r.expect(201)));
    assert!(hotels.iter().all(|hotel| *hotel == hotels[0]));
    assert_eq!(api.get("/hotel/list").await.expect(200)["hotels"], json!([hotels[0]]));

    let other = with(form(), "price", 1);
    create_once(&api, "/hotel", "a", other).await.problem(422, Some("Idempotency-Key"));
    create_once(&api, "/hotel", "", form()).await.problem(400, Some("Idempotency-Key"));
    assert_eq!(world.outbox_rows().await, 1);

    // A refused create leaves its key free.
    create_once(&api, "/hotel", "b", hotels[0].clone()).await.problem(409, Some("id"));
    let pair = async || create_once(&api, "/hotel/batch", "b", json!([form(), form()])).await;
    assert_eq!(pair().await.expect(201), pair().await.expect(201));
    assert_eq!(world.outbox_rows().await, 3);
}

#[tokio::test]
async fn a_patch_keeps_absent_fields_and_clears_null_ones() {
    let (_world, _process, api) = api_alone().await;
    let hotel = api.post(with(numbered(1), "isAD", true)).await.expect(201);
    let patch = async |path, body: Value| {
        let request = api.request(Method::PATCH, path).body(body.to_string());
        send(request.header("content-type", "application/merge-patch+json")).await
    };

    let patched = with(with(with(hotel, "price", 1), "pic", Value::Null), "isAD", false);
    let changes = json!({ "price": 1, "pic": null, "isAD": null });
    assert_eq!(patch("/hotel/1", changes).await.expect(200), patched);
    for (field, value) in [("name", Value::Null), ("id", json!(2)), ("score", json!(51))] {
        patch("/hotel/1", json!({ "price": 2, field: value })).await.problem(422, Some(field));
    }
    patch("/hotel/2", json!({})).await.problem(404, Some("id"));
    assert_eq!(api.get("/hotel/1").await.expect(200), patched);
}

#[tokio::test]
async fn a_batch_is_all_or_nothing_and_after_walks_through_it() {
    let (world, _process, api) = api_alone().await;
    batch(&api, [form(), with(form(), "score", 51)]).await.problem(422, Some("[1].score"));
    batch(&api, [form(), json!(7)]).await.problem(422, Some("[1]"));
    batch(&api, [1, 2, 1].map(numbered)).await.problem(409, Some("id"));
    batch(&api, (1..=1001).map(numbered)).await.problem(413, None);
    api.call(Method::POST, "/hotel/batch", form()).await.problem(400, None);
    assert_nothing_written(&world).await;

    let created = batch(&api, (1..=1000).rev().map(|n| numbered(n * 2))).await.expect(201);
    assert_eq!([&created[0]["id"], &created[999]["id"]], [2000, 2]);
    assert_eq!(world.outbox_rows().await, 1000);

    for (after, wanted) in [(0, &[2, 4][..]), (4, &[6, 8]), (1999, &[2000]), (2000, &[])] {
        let page = api.get(&format!("/hotel/list?size=2&after={after}")).await.expect(200);
        assert_eq!(ids(&page), wanted);
        assert_eq!(page["total"], 1000);
    }
    for (query, wanted) in
        [("after=4&page=2", &[10, 12][..]), ("after=9223372036854775807&page=2", &[])]
    {
        assert_eq!(ids(&api.get(&format!("/hotel/list?size=2&{query}")).await.expect(200)), wanted);
    }
    api.get("/hotel/list?after=last").await.problem(400, Some("after"));
}

#[tokio::test]
async fn of_the_writes_that_hold_one_etag_only_the_first_succeeds() {
    let (world, _process, api) = api_alone().await;
    let old = api.post(numbered(1)).await.headers["etag"].clone();
    assert_eq!(api.get("/hotel/1").await.headers["etag"], old);
    let write = async |method, path, etag, price: i64| {
        let request = api.request(method, path).header("if-match", etag);
        send(request.json(&json!({ "id": 1, "price": price }))).await
    };

    let rivals = (1..=8).map(|price| write(Method::PATCH, "/hotel/1", old.clone(), price));
    let mut replies = join_all(rivals).await;
    replies.sort_by_key(|reply| reply.status);
    let new = replies.remove(0).headers["etag"].clone();
    replies.push(write(Method::PUT, "/hotel", old.clone(), 9).await);
    replies.push(write(Method::DELETE, "/hotel/1", old, 9).await);
    for reply in replies {
        reply.problem(412, Some("If-Match"));
    }
    assert_eq!(world.outbox_rows().await, 2);
    assert_eq!(api.get("/hotel/1").await.headers["etag"], new);
    write(Method::DELETE, "/hotel/1", new, 9).await.expect(204);
}

#[tokio::test]
async fn with_public_reads_only_writes_need_the_token() {
    const TOKEN: &str = "correct-horse-battery";
    let world = world_that_waits(30).await;
    configure(&world, "public_reads", true);
    let process = world.rowrelay(&["run"]).env("ROWRELAY_TOKEN", TOKEN).spawn();
    let api = Client::new(&world, &process).await;
    let create = api.request(Method::POST, "/hotel?wait=true").json(&numbered(1));
    let hotel = send(create.bearer_auth(TOKEN)).await.expect(201);

    for (method, path, status) in [
        (Method::GET, "/hotel/list", 200),
        (Method::GET, "/hotel/suggestion?key=q", 200),
        (Method::POST, "/hotel/list", 200),
        (Method::POST, "/hotel/filters", 200),
        (Method::POST, "/hotel", 401),
        (Method::POST, "/hotel/batch", 401),
        (Method::PUT, "/hotel", 401),
        (Method::PATCH, "/hotel/1", 401),
        (Method::DELETE, "/hotel/1", 401),
    ] {
        api.call(method, path, json!({ "id": 1, "price": 1 })).await.expect(status);
    }
    assert_eq!(api.get("/hotel/1").await.expect(200), hotel);
}

#[tokio::test]
async fn a_request_past_the_limit_is_a_503_until_there_is_room() {
    let world = world_that_waits(120).await;
    configure(&world, "max_in_flight", 1);
    let process = world.role("api").spawn();
    let api = Client::new(&world, &process).await;

    // With no relay, the waiting write holds the only place until its client leaves.
    let refused = async {
        until_eq("the write waits", 1, async || world.outbox_rows().await).await;
        [api.get("/hotel/list").await, api.post(form()).await]
    };
    let replies = tokio::select! {
        reply = api.call(Method::POST, "/hotel?wait=true", form()) => panic!("{reply:?}"),
        replies = refused => replies,
    };
    for reply in replies {
        assert_eq!(reply.headers["retry-after"], "1");
        assert!(reply.problem(503, None).contains("in flight"));
    }
    until_eq("there is room", 200, async || api.get("/hotel/list").await.status).await;
    assert_eq!(world.outbox_rows().await, 1);
}

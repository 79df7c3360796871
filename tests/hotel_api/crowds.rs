//! Many clients wait for locks that another transaction holds.

use std::cell::Cell;
use std::collections::BTreeSet;

use futures::StreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Executor, MySqlConnection};

use super::client::{Client, configure, form, run_limited, send, with};
use crate::support::process::Process;
use crate::support::wait::{until, until_eq};
use crate::support::world::World;

/// The hotels up to this id exist, and the last is never locked.
const FREE: i64 = 81;

struct Scene {
    process: Process,
    api: Client,
    holder: MySqlConnection,
    world: World,
}

impl Scene {
    /// Starts the API beside a relay, and leaves `statement` uncommitted.
    async fn holding(statement: &str, max_in_flight: i64) -> Scene {
        let world = World::new().await.with_hotels().await;
        configure(&world, "max_in_flight", max_in_flight);
        let process = world.role("api,relay").spawn();
        let api = Client::new(&world, &process).await;
        api.call(Method::POST, "/hotel/batch", (1..=FREE).map(hotel).collect()).await.expect(201);
        until_eq("the relay runs", 0, async || world.outbox_rows().await).await;
        let mut holder = world.connect().await;
        let begin = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; BEGIN";
        holder.execute(AssertSqlSafe(format!("{begin}; {statement}"))).await.unwrap();
        Scene { process, api, holder, world }
    }

    /// One of the five kinds of write that need the lock of hotel `id`.
    fn write(&self, kind: i64, id: i64) -> RequestBuilder {
        let (api, path) = (&self.api, format!("/hotel/{id}"));
        match kind % 5 {
            0 => api.request(Method::PUT, "/hotel").json(&json!({ "id": id, "price": 1 })),
            1 => api.request(Method::PATCH, &path).json(&json!({ "price": 1 })),
            2 => api.request(Method::DELETE, &path),
            3 => api.request(Method::POST, "/hotel").json(&hotel(id)),
            _ => api.request(Method::POST, "/hotel/batch").json(&[hotel(1000 + kind), hotel(id)]),
        }
    }

    /// Reads and edits the free hotel for as long as the crowd waits for rows of `table`.
    async fn only_they_wait(&self, table: &str, crowd: impl Iterator<Item = RequestBuilder>) {
        let is_over = Cell::new(false);
        let crowd = async {
            let replies = join_all(crowd.map(send)).await;
            is_over.set(true);
            replies
        };
        let others = async {
            let waiting = async || self.world.waiting_for_rows_of(table).await;
            until("the crowd waits", async || waiting().await > 0).await;
            let (mut statuses, mut most_waiting) = (BTreeSet::new(), 0);
            while !is_over.get() {
                statuses.insert(self.api.get(&format!("/hotel/{FREE}")).await.status);
                statuses.insert(self.api.put(json!({ "id": FREE, "score": 1 })).await.status);
                most_waiting = most_waiting.max(waiting().await);
            }
            (statuses, most_waiting)
        };
        let (replies, (statuses, most_waiting)) = tokio::join!(crowd, others);
        until_eq("the edits are relayed", 0, async || self.world.outbox_rows().await).await;

        let relay_failed = self.process.log().contains("relay failed");
        assert_eq!((statuses, relay_failed), ([200].into(), false));
        assert!(most_waiting <= 16, "{most_waiting} sessions waited");
        for reply in replies {
            let detail = reply.problem(503, None);
            assert!(detail.contains("locked by another writer"), "{detail}");
        }
        let unchanged = "SELECT COUNT(*) FROM tb_hotel WHERE price = 336";
        assert_eq!(self.world.number(unchanged).await, FREE);
    }
}

fn hotel(id: i64) -> Value {
    with(form(), "id", id)
}

#[tokio::test]
async fn clients_of_one_locked_hotel_take_no_place_from_others() {
    let scene = Scene::holding("SELECT 1 FROM tb_hotel WHERE id = 1 FOR UPDATE", 64).await;
    scene.only_they_wait("tb_hotel", (0..80).map(|n| scene.write(n % 4, 1))).await;
}

#[tokio::test]
async fn clients_of_many_locked_hotels_take_no_connection_from_others() {
    let locks = (1..FREE).map(|id| format!("SELECT 1 FROM tb_hotel WHERE id = {id} FOR UPDATE;"));
    let mut scene = Scene::holding(&locks.collect::<String>(), 512).await;
    scene.only_they_wait("tb_hotel", (1..FREE).map(|id| scene.write(id, id))).await;

    // Writes go through if their locks are freed in time, wherever they waited.
    let edits = join_all((1..=20).map(|id| send(scene.write(0, id))));
    let (replies, ()) = tokio::join!(edits, async {
        until("edits wait", async || scene.world.waiting_for_rows_of("tb_hotel").await >= 8).await;
        scene.holder.execute("ROLLBACK").await.unwrap();
    });
    replies.into_iter().for_each(|reply| drop(reply.expect(200)));
    assert_eq!(scene.world.number("SELECT COUNT(*) FROM tb_hotel WHERE price = 1").await, 20);
}

#[tokio::test]
async fn writes_that_find_no_room_to_wait_are_refused_before_the_rest() {
    let world = World::new().await.with_hotels().await;
    // That makes 40 connections, so 20 writes may wait beside the one that is in MySQL.
    let process = run_limited(&world, "-n 240", "api");
    let api = Client::new(&world, &process).await;
    api.post(hotel(1)).await.expect(201);
    let mut holder = world.connect().await;
    holder.execute("BEGIN; SELECT 1 FROM tb_hotel WHERE id = 1 FOR UPDATE").await.unwrap();

    let edits = (1..=30).map(|price| api.put(json!({ "id": 1, "price": price })));
    let mut replies = FuturesUnordered::from_iter(edits);
    for _ in 0..9 {
        replies.next().await.unwrap().problem(503, None);
    }
    holder.execute("ROLLBACK").await.unwrap();
    assert_eq!(replies.map(|reply| reply.status).collect::<Vec<_>>().await, [200; 21]);
    assert_eq!(world.outbox_rows().await, 22);
}

#[tokio::test]
async fn retries_of_creates_that_are_still_open_hold_up_no_other_request() {
    // This is what another process of the API holds while it works on these keys.
    let claims = "INSERT INTO rowrelay_hotel_requests (key_digest, body_digest)
                  SELECT UNHEX(SHA2(id, 256)), UNHEX(SHA2('', 256)) FROM
                  (WITH RECURSIVE n (id) AS (SELECT 0 UNION ALL SELECT id + 1 FROM n WHERE id < 39)
                   SELECT id FROM n) ids";
    let scene = Scene::holding(claims, 512).await;
    let create = || scene.api.request(Method::POST, "/hotel").json(&form());
    let retries = (0..80).map(|n| create().header("idempotency-key", n / 2));
    scene.only_they_wait("rowrelay_hotel_requests", retries).await;
    send(create().header("idempotency-key", "unused")).await.expect(201);
}

#[tokio::test]
async fn creates_behind_a_locked_gap_hold_up_no_read_or_edit() {
    let scene = Scene::holding("SELECT 1 FROM tb_hotel WHERE id = 5000 FOR UPDATE", 512).await;
    let creates = (0..80).map(|_| scene.api.request(Method::POST, "/hotel").json(&form()));
    scene.only_they_wait("tb_hotel", creates).await;
}

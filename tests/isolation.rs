//! A table or sink that is locked, unreadable, misconfigured or flooded holds up no other.

mod floods;

use lapin::options::QueueDeclareOptions;
use reqwest::Method;
use serde_json::json;
use sqlx::Executor;

use crate::cache::{BY_LABEL, with_cache};
use crate::support::items::Outbox::{KeyOnly, Payload};
use crate::support::items::SEARCH;
use crate::support::meter::Meter;
use crate::support::process::Process;
use crate::support::servers::{script, servers};
use crate::support::tables::{numbers, on};
use crate::support::wait::{eventually, until, until_eq};
use crate::support::world::World;

/// Runs Rowrelay on `troubled` and `quiet`, with both loaded into their caches.
async fn start(world: &World) -> Process {
    world.add_cached_tables(&["troubled", "quiet"]).await;
    let rowrelay = world.run();
    rowrelay.logged("relaying the outbox").await;
    for table in ["troubled", "quiet"] {
        world.cache_counts(table, 1).await;
    }
    world.nothing_is_owed().await;
    rowrelay
}

/// Both kinds of outbox row still reach the cache of `quiet`.
async fn quiet_flows(world: &World) {
    let label = format!("key only {}", fastrand::u64(..));
    world.commit(&on("quiet", &KeyOnly.put(1, &label))).await;
    world.cache_shows("quiet", 1, &label).await;
    world.changes_flow("quiet", &mut Meter::new(world).await, 1).await;
}

/// SQL for so many key-only outbox rows of `troubled`.
fn backlog(rows: u64) -> String {
    let numbers = numbers(rows);
    format!(
        "INSERT INTO rowrelay_outbox (table_name, row_key) SELECT 'troubled', n FROM {numbers};"
    )
}

#[tokio::test]
async fn a_table_whose_alter_waits_behind_a_report_holds_up_no_other_and_gathers_no_threads() {
    let world = World::new().await;
    let rowrelay = start(&world).await;
    world.commit("UPDATE troubled SET label = 'changed'").await;
    let report = world.begin("SELECT * FROM troubled").await;
    let mut session = world.connect().await;
    let alter = tokio::spawn(async move {
        session.execute("ALTER TABLE troubled COMMENT = 'altered'").await.unwrap();
    });
    let waiting = "SELECT COUNT(*) FROM information_schema.processlist
        WHERE db = DATABASE() AND state = 'Waiting for table metadata lock'";
    until("the ALTER waits", async || world.number(waiting).await >= 1).await;

    for _ in 0..10 {
        world.commit(&backlog(1)).await;
        quiet_flows(&world).await;
        let threads = world.number(waiting).await - 1;
        assert!(threads <= 4, "{threads} of Rowrelay's sessions wait for the table");
    }
    // MySQL does not notice that a waiting client has gone. Unless each such statement ends by
    // itself, every retry leaves one more thread behind.
    rowrelay.kill();
    until_eq("only the ALTER waits", 1, async || world.number(waiting).await).await;

    let _rowrelay = world.run();
    quiet_flows(&world).await;
    report.commit().await;
    alter.await.unwrap();
    world.cache_shows("troubled", 1, "changed").await;
    world.outbox_drains().await;
}

#[tokio::test]
async fn the_backlog_of_a_table_that_cannot_be_read_is_passed_over_and_kept() {
    const BACKLOG: i64 = 99_000;
    /// MySQL sends more than this for each outbox row that is fetched.
    const ROW_BYTES: i64 = 40;
    let world = World::on_private_mysql(&[]).await;
    let _rowrelay = start(&world).await;
    world.sql("RENAME TABLE troubled TO away; UPDATE away SET label = 'changed'").await;
    let mut meter = Meter::new(&world).await;
    let before = meter.read("Bytes_sent").await;
    meter.commit(&(backlog(BACKLOG as u64) + &on("quiet", &KeyOnly.put(1, "behind it")))).await;
    world.cache_shows("quiet", 1, "behind it").await;
    let sent = meter.read("Bytes_sent").await - before;
    assert!(sent < BACKLOG * ROW_BYTES / 2, "{sent} bytes were fetched to deliver one change");

    // The newest ids are searched again for a moment, as some may be issued and not yet inserted.
    eventually("40 changes read fewer rows than the backlog has", async || {
        let before = meter.read("Handler_read_next").await;
        world.changes_flow("quiet", &mut meter, 40).await;
        let read = meter.read("Handler_read_next").await - before;
        if read < BACKLOG { Ok(()) } else { Err(read) }
    })
    .await;
    assert!(world.outbox_rows().await >= BACKLOG, "rows were dropped");

    // Draining it all would only make the test slow.
    world
        .sql("DELETE FROM rowrelay_outbox WHERE table_name = 'troubled' AND row_key + 0 > 100")
        .await;
    world.sql("RENAME TABLE away TO troubled").await;
    world.cache_shows("troubled", 1, "changed").await;
    world.outbox_drains().await;
}

#[tokio::test]
async fn a_renamed_count_by_column_is_a_finding_after_a_restart_and_stops_no_other_table() {
    let world = World::new().await;
    start(&world).await.kill();
    world.sql("ALTER TABLE troubled RENAME COLUMN label TO title").await;
    world.commit(&("INSERT INTO troubled VALUES (2, 'added');".to_owned() + &backlog(2))).await;
    let rowrelay = world.run();
    quiet_flows(&world).await;
    eventually("status blames that sink alone, and names the column", async || {
        let findings = world.status().await["findings"].take();
        let all = findings.as_array().unwrap();
        let hop = world.fill("cache.{name}-troubled");
        let named = all.iter().any(|found| found["problem"].as_str().unwrap().contains("`label`"));
        if named && all.iter().all(|found| found["hop"] == hop) { Ok(()) } else { Err(findings) }
    })
    .await;

    world.sql("ALTER TABLE troubled RENAME COLUMN title TO label").await;
    world.cache_shows("troubled", 2, "added").await;
    world.cache_counts("troubled", 2).await;
    let blamed = async || world.status().await["findings"].to_string().contains("`label`");
    until_eq("the finding has gone", false, blamed).await;
    rowrelay.kill();
}

/// One quorum queue whose only member is stopped, until this is dropped.
struct Leaderless(String);

impl Leaderless {
    async fn make(queue: &str) -> Leaderless {
        let member = format!("quorum_queues, {{'%2F_{queue}', node()}}");
        servers(&["rabbitmqctl", "eval", &format!("ok = ra:stop_server({member}).")]).await;
        Leaderless(member)
    }
}

impl Drop for Leaderless {
    fn drop(&mut self) {
        script(&["rabbitmqctl", "eval", &format!("ra:restart_server({}).", self.0)]);
    }
}

#[tokio::test]
async fn a_queue_with_no_leader_holds_up_no_other_sink_and_its_own_heals() {
    let world = with_cache(World::new().await, BY_LABEL).await;
    world.set_automatic(true);
    world.commit(&Payload.put_all(1..=3, "first")).await;
    let _rowrelay = start(&world).await;
    world.items_agree().await;

    let leaderless = Leaderless::make(&world.queue_name(SEARCH)).await;
    world.commit(&(Payload.put(1, "second") + &Payload.delete(2))).await;
    quiet_flows(&world).await;
    world.cache_agrees(&["label"]).await;
    world.commit(&(KeyOnly.put(4, "third") + &KeyOnly.delete(3))).await;
    quiet_flows(&world).await;
    world.cache_agrees(&["label"]).await;

    drop(leaderless);
    world.items_agree().await;
    world.nothing_is_owed().await;
    world.commit(&Payload.put(5, "afterwards")).await;
    world.items_agree().await;
}

#[tokio::test]
async fn a_queue_that_is_someone_elses_stops_only_its_own_sink() {
    let world = World::new().await;
    let (_connection, channel) = world.amqp().await;
    let durable = QueueDeclareOptions { durable: true, ..Default::default() };
    let queue = world.queue_name("cache.{name}-troubled");
    channel.queue_declare(queue.into(), durable, Default::default()).await.unwrap();
    let _rowrelay = start(&world).await;
    world.commit(&on("troubled", &KeyOnly.put(1, "changed"))).await;
    quiet_flows(&world).await;
    world.reports("failing", "could not declare queue").await;
}

#[tokio::test]
async fn a_sweep_that_keeps_failing_does_not_keep_another_store_from_being_swept() {
    let world = with_cache(World::new().await, BY_LABEL).await;
    world
        .edit_config(|config| config["reconcile"] = toml::toml! { sweep_every_seconds = 1 }.into());
    world.commit(&Payload.put_all(1..=3, "first")).await;
    let rowrelay = world.run();
    world.items_agree().await;
    let filter = json!({ "filter": { "term": { "id": 1 } } });
    world.search_ok(Method::PUT, "{name}-{name}-1/_alias/{name}", filter).await;
    rowrelay.logged("hides rows").await;

    for label in ["unannounced", "unannounced again"] {
        world.commit(&format!("UPDATE items SET label = '{label}'")).await;
        world.cache_agrees(&["label"]).await;
    }
}

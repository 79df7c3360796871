//! A reader at work: under load, idle, and on a bad link.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::{
    READING, change_rows, configured, end_of_log, loaded, settled, start_reader, under_writes,
};
use crate::support::items::Outbox::Nothing;
use crate::support::proxy::Link;
use crate::support::servers::Server;
use crate::support::wait::{until, until_eq};

#[tokio::test]
async fn the_first_load_meets_the_stream_and_verify_is_clean_while_writes_go_on() {
    const ROWS: u64 = 3000;
    let world = configured(&[]).await;
    world.commit(&Nothing.put_all(1..=ROWS, "loaded")).await;
    let mut rowrelay = None;
    under_writes(&world, Nothing, ROWS, async {
        rowrelay.insert(world.run()).logged(READING).await;
        let done = "SELECT COUNT(*) FROM rowrelay_sinks WHERE served > 0 AND served = requested";
        until_eq("both sinks are loaded", 2, async || world.number(done).await).await;
        for _ in 0..3 {
            let report = world.rowrelay(&["verify", "items"]).finish().await.expect_code(0);
            assert_eq!(report.matches("clean").count(), 2, "{report}");
        }
    })
    .await;
    settled(&world).await;
}

#[tokio::test]
async fn status_shows_position_and_lag_and_an_idle_system_stays_idle() {
    /// Longer than any period at which Rowrelay looks for work.
    const QUIET: Duration = Duration::from_secs(3);
    let world = loaded(&[]).await;
    let _others = world.role("relay,sinks").spawn();
    world.reports("no_reader", "no binlog reader is running").await;

    let _reader = start_reader(&world).await;
    change_rows(&world, "changed", 10).await;
    let (file, offset) = end_of_log(&world).await;
    settled(&world).await;
    until("status has passed the write", async || {
        let binlog = &world.status().await["mysql"]["binlog"];
        assert!(binlog["running"] == true && binlog["lag_seconds"].is_f64(), "{binlog}");
        binlog["position"]["file"] == file && binlog["position"]["offset"].as_u64() > Some(offset)
    })
    .await;
    let text = world.rowrelay(&["status"]).finish().await.expect_code(0);
    assert!(text.contains(&format!("running; at {file}:")) && text.contains("s behind"), "{text}");

    let mut last = (end_of_log(&world).await, Instant::now());
    until("the binlog stops growing", async || {
        let end = end_of_log(&world).await;
        if end != last.0 {
            last = (end, Instant::now());
        }
        last.1.elapsed() > QUIET
    })
    .await;
}

#[tokio::test]
async fn a_half_open_stream_is_given_up_and_opened_again() {
    let world = loaded(&[]).await;
    let (_others, proxy) = (world.role("relay,sinks").spawn(), world.proxy(Server::Mysql).await);
    let reader = world.role("binlog").via(&proxy).spawn();
    // Not before the reader is under way, or the fault may strike one of its start-up queries instead.
    world.commit(&Nothing.put(1, "flowing")).await;
    world.item_shows(1, Some("flowing")).await;

    proxy.set(Link::HalfOpen);
    world.commit(&Nothing.put_all(1..=500, "swallowed")).await;
    until("the rows are swallowed", async || proxy.swallowed() > 5000).await;
    proxy.set(Link::Open);
    until("the stream is opened again", async || reader.log().matches(READING).count() > 1).await;
    settled(&world).await;
}

#[tokio::test]
async fn a_reader_that_is_far_behind_is_a_finding_and_one_on_an_idle_server_is_not() {
    let world = loaded(&[]).await;
    let link = world.proxy(Server::Mysql).await;
    let (_others, reader) =
        (world.role("relay,sinks").spawn(), world.role("binlog").via(&link).spawn());
    reader.logged(READING).await;
    world.is_well().await;
    // A commit's time cannot be set, so the record of it is made older.
    let an_hour_later = async || {
        world
            .sql("UPDATE rowrelay_checkpoint SET committed_at = committed_at - INTERVAL 1 HOUR")
            .await;
        world.status().await
    };
    assert_eq!(an_hour_later().await["health"], "fine");

    link.set(Link::Slow(Duration::from_millis(100)));
    world.sql("CREATE TABLE bulk (data LONGTEXT); INSERT INTO bulk SELECT REPEAT('x', 1000000) FROM items").await;
    until_eq("it holds up its sinks", ["binlog_late", "unknown"].map(Value::from), async || {
        let status = an_hour_later().await;
        [status["findings"][0]["kind"].clone(), status["sinks"][0]["health"].clone()]
    })
    .await;
    link.set(Link::Open);
    world.is_well().await;
}

//! What `doctor`, `status`, `seek`, the metrics and the console do for Canal destinations.

mod faults;

use serde_json::{Value, json};

use crate::support::browser::Browser;
use crate::support::canal::destination;
use crate::support::process::{Launch, Process};
use crate::support::wait::{eventually, until_eq};
use crate::support::world::World;

const CONSOLE: &str = "[console]\nlisten = '127.0.0.1:0'\n";

async fn with_items(world: World) -> World {
    world.sql("CREATE TABLE items (id INT PRIMARY KEY)").await;
    world
}

fn with_only_mysql(world: &World, arguments: &[&str]) -> Launch {
    let others = ["AMQP_URL", "ELASTICSEARCH_URL", "REDIS_URL"];
    others.iter().fold(world.rowrelay(arguments), |launch, name| launch.env(name, ""))
}

pub async fn end_of_log(world: &World) -> String {
    use sqlx::Row;
    let last = world.rows("SHOW BINARY LOGS").await.pop().unwrap();
    format!("{}:{}", last.get_unchecked::<&str, _>(0), last.get_unchecked::<u64, _>(1))
}

pub async fn console_of(rowrelay: &Process) -> String {
    let line = rowrelay.logged("console listening").await;
    format!("http://{}", line.rsplit_once("address=").unwrap().1)
}

pub async fn scrape(world: &World, console: &str) -> String {
    world.http.get(format!("{console}/metrics")).send().await.unwrap().text().await.unwrap()
}

async fn first_destination(world: &World) -> Value {
    world.status().await["destinations"][0].take()
}

#[tokio::test]
async fn a_config_of_only_destinations_needs_no_server_but_mysql() {
    let world = with_items(World::new().await).await;
    let canal = world.add_canal(&(destination("kept", "items") + &destination("leaving", "items")));
    let finish = async |command| with_only_mysql(&world, &[command]).finish().await;
    finish("migrate").await.expect_code(0);
    let report = finish("doctor").await.expect_code(0);
    assert!(report.contains("destination kept: matches 1 table"), "{report}");
    assert!(report.contains(&format!("{}, and admits clients on this host", canal.address)));
    let stopped = finish("status").await.expect_code(1);
    assert!(stopped.contains("canal: no process runs the role `canal`"), "{stopped}");
    assert_eq!(world.findings().await, ["no_reader"]);

    let rowrelay = with_only_mysql(&world, &["run"]).spawn();
    rowrelay.reads_for(2).await;
    world.sql("INSERT INTO items VALUES (1)").await;
    let mut client = canal.client("kept").await;
    client.expect(&["INSERT items id=1"]).await;
    let address = async || first_destination(&world).await["client"].take();
    until_eq("the client is shown", json!("127.0.0.1"), address).await;
    let text = finish("status").await.expect_code(0);
    let hops = Vec::from_iter(text.lines().map(|line| line.split(' ').next().unwrap()));
    assert_eq!(hops, ["mysql", "canal", "canal.kept", "canal.leaving"]);
    assert!(text.contains("client 127.0.0.1, at ") && text.contains("no client, at "), "{text}");

    rowrelay.kill();
    world.edit_config(|config| drop(config["canal"]["destination"].as_array_mut().unwrap().pop()));
    let status = world.status().await;
    let shown = format!("{} {}", status["destinations"], status["mysql"]);
    assert!(shown.contains("canal.kept") && !shown.contains("leaving"), "{status}");
    world.reports("leftovers", "canal.leaving").await;
    let prune = async || with_only_mysql(&world, &["prune", "--yes"]).finish().await.code;
    until_eq("it is pruned", 0, prune).await;
    assert_eq!(world.findings().await, ["no_reader"]);
}

#[tokio::test]
async fn a_change_that_has_waited_long_for_a_client_shows_everywhere_until_one_takes_it() {
    let world = with_items(World::new().await).await;
    world.write_config(&format!("name = '{{name}}'\n{CONSOLE}[[table]]\nname = 'items'\n"));
    let (canal, rowrelay) = world.serve_canal(&destination("shop", "items")).await;
    let (console, browser) = tokio::join!(console_of(&rowrelay), Browser::start());
    browser.open(&console.parse().unwrap()).await;
    browser.shows("#pipeline .destination.warn", "no client").await;
    world.is_well().await;

    world.sql("INSERT INTO items VALUES (1)").await;
    let waiting = async || world.number("SELECT COUNT(waiting_since) FROM rowrelay_cursors").await;
    until_eq("the change waits", 1, waiting).await;
    // A commit's time cannot be set, so the record of it is made an hour older.
    world.sql("UPDATE rowrelay_cursors SET waiting_since = waiting_since - INTERVAL 1 HOUR").await;
    let finding = world.reports("no_client", "a change has waited 6").await;
    assert_eq!(finding["hop"], "canal.shop");
    browser.shows("#pipeline .destination.bad h3", "canal.shop").await;
    browser.shows("#pipeline .wire", " min behind").await;
    let metrics = scrape(&world, &console).await;
    assert!(metrics.contains("rowrelay_canal_client{destination=\"shop\"} 0\n"), "{metrics}");
    assert!(metrics.contains("rowrelay_canal_lag_seconds{destination=\"shop\"} 36"), "{metrics}");

    let mut client = canal.client("shop").await;
    client.expect(&["INSERT items id=1"]).await;
    browser.shows("#pipeline .destination.good", "client 127.0.0.1").await;
    eventually("the metrics have the client, and no lag", async || {
        let metrics = scrape(&world, &console).await;
        let wanted = ["client{destination=\"shop\"} 1\n", "lag_seconds{destination=\"shop\"} 0\n"];
        if wanted.iter().all(|line| metrics.contains(line)) { Ok(()) } else { Err(metrics) }
    })
    .await;
    world.is_well().await;
}

#[tokio::test]
async fn seek_rewinds_a_destination_that_is_being_served() {
    let world = with_items(World::new().await).await;
    let (canal, _rowrelay) = world.serve_canal(&destination("shop", "items")).await;
    world.sql("INSERT INTO items VALUES (1)").await;
    let between = end_of_log(&world).await;
    world.sql("INSERT INTO items VALUES (2)").await;
    let mut client = canal.client("shop").await;
    client.expect(&["INSERT items id=1", "INSERT items id=2"]).await;
    drop(client);

    let seek = async |name, position| world.rowrelay(&["seek", name, position]).finish().await;
    seek("shoq", "now").await.expect_error("no destination `shoq`; it has: shop");
    seek("shop", "yesterday").await.expect_error("yesterday");
    let said = seek("shop", &between).await.expect_code(0);
    assert_eq!(said, format!("shop goes on from {between}\n"));
    canal.client("shop").await.expect(&["INSERT items id=2"]).await;
}

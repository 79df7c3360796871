//! The pipeline with every sort of sink, and with very many.

use std::collections::{BTreeMap, BTreeSet};

use super::{CONSOLE, STRICT, address, fits, open, shows_so_many};
use crate::support::browser::Browser;
use crate::support::canal::destination;
use crate::support::items::Outbox::Payload;
use crate::support::wait::until;
use crate::support::world::World;

/// It continues `[table.search]`.
const EVERY_SORT: &str = r#"
[table.cache]
prefix = "{name}-row"

[[table]]
name = "orders"
match = '{name}\.orders_\d'
capture = "binlog"
cache.prefix = "{name}-order"

[[view]]
name = "labels"
key = ["id"]
query = "SELECT id, UPPER(label) AS label FROM items"
search.index = "{name}-labels"
cache.prefix = "{name}-label"

[[subscription]]
name = "audit"
tables = ["items"]
exchange = "{name}-audit"
"#;

const MANY: &str = r"
[[table]]
match = '{name}\.a\d+'
capture = 'binlog'
cache.prefix = '{name}-{table}'
";

async fn legend(browser: &Browser) -> BTreeMap<String, String> {
    let colours = "return Object.fromEntries([...document.querySelectorAll('.legend span')]
        .map((each) => [each.textContent, getComputedStyle(each).color]))";
    serde_json::from_value(browser.script(colours, &[]).await).unwrap()
}

async fn filter(browser: &Browser, typed: &str, count: usize) {
    browser.fill("#filter", typed).await;
    shows_so_many(browser, ".sink, .destination", count).await;
}

#[tokio::test]
async fn views_shards_and_destinations_are_shown_and_rates_only_if_they_are_measured() {
    let world = World::new().await;
    world.configure_items(&format!("{EVERY_SORT}{CONSOLE}")).await;
    world.set_automatic(true);
    world.sql("CREATE TABLE orders_0 LIKE items; CREATE TABLE orders_1 LIKE items").await;
    let (_canal, rowrelay) = world.serve_canal(&destination("billing", "items")).await;
    let browser = open(&rowrelay).await;
    browser.shows(".sink.good", "from the view labels, of items").await;
    browser.shows(".sink.good", "from orders, in 2 shards").await;
    browser.shows(".destination", "canal.billing").await;

    until("a cache has a line", async || {
        world.sql("REPLACE INTO orders_0 VALUES (1, UUID())").await;
        legend(&browser).await.len() == 2
    })
    .await;
    let before = legend(&browser).await;
    until("every hop has a rate, and every kind of hop a line", async || {
        world.commit(&Payload.put(1, "7")).await;
        world.sql("REPLACE INTO orders_0 VALUES (1, UUID())").await;
        browser.texts(".wire.flowing").await.len() == 7 && legend(&browser).await.len() == 4
    })
    .await;
    let after = legend(&browser).await;
    assert_eq!(BTreeSet::from_iter(after.values()).len(), 4, "{after:?}");
    assert!(before.iter().all(|(line, colour)| after[line] == *colour), "{before:?}, {after:?}");
    fits(&browser, "sorts").await;

    for (typed, count) in [("view", 2), ("ORDERS_1", 1), (" cache\u{a0}items ", 2), ("canal", 1)] {
        filter(&browser, "(", 0).await;
        browser.shows("#pipeline", "Nothing matches the filter").await;
        filter(&browser, typed, count).await;
    }

    rowrelay.kill();
    world.edit_config(|config| drop(config.insert("trace".into(), false.into())));
    let rowrelay = world.run();
    browser.open(&address(&rowrelay).await).await;
    browser.shows("#chart", "`trace = false`").await;
    let wires = browser.texts(".wire").await.concat();
    assert_eq!((wires.matches("not measured").count(), wires.contains("idle")), (7, false));

    rowrelay.kill();
    let (_connection, channel) = world.amqp().await;
    channel.exchange_delete(world.fill("{name}-audit").into(), Default::default()).await.unwrap();
}

#[tokio::test]
async fn of_two_hundred_tables_the_one_in_trouble_comes_first_and_the_page_stays_small() {
    let mut world = World::on_private_mysql(&["--innodb-file-per-table=0"]).await;
    world.use_private_redis(&[]).await;
    let create = |number| format!("CREATE TABLE a{number:03} (id INT PRIMARY KEY);");
    world.sql(&String::from_iter((0..199).map(create))).await;
    // The table that will be in trouble is the last, in the config and by its name.
    let items = "[[table]]\nname = 'items'\n[table.search]\nindex = '{name}'\n";
    world.sql("CREATE TABLE items (id BIGINT PRIMARY KEY, label TEXT NOT NULL)").await;
    world.write_config(&format!("name = '{{name}}'{MANY}{items}{STRICT}{CONSOLE}"));
    world.set_transport("direct");
    world.migrate().await;
    world.commit(&Payload.put(1, "seven")).await;
    let rowrelay = world.run();
    let browser = open(&rowrelay).await;

    browser.shows("#tally", "200 in all").await;
    browser.shows(".branches > .sink.bad:nth-child(2)", "from items").await;
    browser.shows("#pipeline-pager", "1–10 of 200").await;
    fits(&browser, "many").await;
    let measures = "return [document.querySelectorAll('*').length,
        document.querySelector('.sink.bad').getBoundingClientRect().bottom < innerHeight]";
    let (elements, is_in_sight): (u32, bool) =
        serde_json::from_value(browser.script(measures, &[]).await).unwrap();
    let overview = address(&rowrelay).await.join("api/overview").unwrap();
    let answer = world.http.get(overview).send().await.unwrap().error_for_status().unwrap();
    let bytes = answer.bytes().await.unwrap().len();
    assert!(elements < 500 && bytes < 20_000 && is_in_sight, "{elements} elements, {bytes} bytes");

    browser.click("#pipeline-pager [name=next]").await;
    browser.shows("#pipeline-pager", "11–20 of 200").await;
    filter(&browser, "-A198", 1).await;
    browser.reload().await;
    browser.shows(".sink", "from a198").await;
    shows_so_many(&browser, ".sink", 1).await;
}

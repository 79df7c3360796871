//! What the page says while something is down, and while something is behind.

use super::{CONSOLE, STRICT, fits, open, shows_so_many, with_console};
use crate::support::browser::Browser;
use crate::support::items::Outbox::{Nothing, Payload};
use crate::support::items::SEARCH;
use crate::support::proxy::Link;
use crate::support::servers::Server;
use crate::support::wait::until;
use crate::support::world::World;

const MATCHED: &str = r"
[[table]]
match = '{name}\.shop_\d'
capture = 'binlog'
cache.prefix = '{name}-{table}'
";

async fn claims_nothing(browser: &Browser) {
    browser.shows("#letters", "It is unknown what is parked").await;
    shows_so_many(browser, ".good, .wire.flowing", 0).await;
    let page = browser.texts("body").await.concat();
    for claim in ["idle", "is empty", "no change is waiting", "Nothing is parked"] {
        assert!(!page.contains(claim), "`{claim}` is in: {page}");
    }
}

#[tokio::test]
async fn what_cannot_be_seen_without_mysql_is_unknown_and_its_tables_stay_listed() {
    let world = World::new().await.with_items_and(&format!("{STRICT}{MATCHED}{CONSOLE}")).await;
    world.set_automatic(true);
    let (mysql, redis) = (world.proxy(Server::Mysql).await, world.proxy(Server::Redis).await);
    let rowrelay = world.rowrelay(&["run"]).via(&mysql).via(&redis).spawn();
    let browser = open(&rowrelay).await;
    world.create_table("shop_1").await;
    world.commit(&Payload.put(1, "seven")).await;
    browser.shows("#letters", "items 1").await;
    browser.shows(".sink.good", "shop_1").await;

    mysql.set(Link::Cut);
    browser.shows("#findings", "MySQL: ").await;
    browser.shows("#letters", "It is unknown what is parked").await;
    browser.shows("#notice", "which tables match").await;
    shows_so_many(&browser, ".sink.unknown", 2).await;
    browser.shows(".sink", "unknown, held up by MySQL").await;
    assert_eq!(browser.texts("#findings li").await.len(), 1);

    redis.set(Link::Cut);
    browser.shows("#findings", "Redis: ").await;
    browser.shows("#hops .bad", "Redis").await;
    browser.shows(".sink.unknown", "shop_1").await;
    let page = browser.texts("body").await.concat();
    assert!(!page.contains("is empty") && !page.contains("no change is waiting"), "{page}");
    fits(&browser, "mysql-down").await;

    mysql.set(Link::Open);
    redis.set(Link::Open);
    browser.shows(".sink.good", "shop_1").await;
    browser.shows("#letters", "items 1").await;

    // A server that is silent makes the status slow, which is not Rowrelay's being out of reach.
    let note_verdicts =
        "window.verdicts = new Set(); const it = document.getElementById('verdict');
        new MutationObserver(() => verdicts.add(it.textContent)).observe(it, { childList: true })";
    browser.script(note_verdicts, &[]).await;
    mysql.set(Link::HalfOpen);
    browser.shows("#findings", "MySQL: ").await;
    let verdicts = browser.script("return [...verdicts]", &[]).await.to_string();
    assert!(!verdicts.contains("Cannot reach"), "{verdicts}");
}

#[tokio::test]
async fn a_frozen_or_killed_rowrelay_leaves_nothing_green() {
    let world = with_console().await;
    world.set_automatic(true);
    let rowrelay = world.run();
    let browser = open(&rowrelay).await;
    let flows = async || {
        until("both hops show a rate", async || {
            world.commit(&Payload.put(1, "1")).await;
            browser.texts(".wire.flowing").await.len() == 2
        })
        .await;
        browser.shows("#verdict.good", "No findings").await;
    };

    flows().await;
    rowrelay.freeze();
    browser.shows("#verdict.bad", "Cannot reach Rowrelay since ").await;
    claims_nothing(&browser).await;
    browser.shows(".sink.unknown", &world.fill(SEARCH)).await;
    fits(&browser, "frozen").await;

    rowrelay.wake();
    flows().await;
    rowrelay.kill();
    browser.shows("#verdict.bad", "Cannot reach Rowrelay since ").await;
    claims_nothing(&browser).await;
}

#[tokio::test]
async fn changes_that_wait_are_counted_where_they_are() {
    let world = with_console().await;
    world.set_automatic(true);
    let console = world.role("console").spawn();
    let browser = open(&console).await;
    world.commit(&Payload.put_all(1..=3200, "7")).await;
    browser.shows(".server", "3,200 changes in the outbox, the oldest for ").await;

    let _relay = world.start_relay().await;
    browser.shows(".sink", "3,200 changes waiting, the oldest for ").await;
    browser.shows(".broker", "3,200 changes waiting").await;
    browser.shows("#hops .bad", "Sinks").await;
    assert!(!browser.texts(".branches .wire").await.concat().contains("idle"));
    fits(&browser, "waiting").await;

    let _sinks = world.role("sinks").spawn();
    browser.shows(".broker", "no change is waiting").await;
    browser.shows("#verdict", "No findings").await;
}

#[tokio::test]
async fn a_backfill_and_a_reindex_show_their_progress_and_their_end() {
    let world = with_console().await;
    world.commit(&Nothing.put_all(1..=6500, "7")).await;
    world.sql("ANALYZE TABLE items").await;
    let rowrelay = world.run();
    let browser = open(&rowrelay).await;

    for (command, work, failpoint, step) in [
        ("backfill", "load", "reconcile.after_chunk", "copying"),
        ("reindex", "reindex", "reconcile.after_chunk", "copying"),
        ("backfill", "load", "reconcile.after_scan_page", "checking what the store holds"),
    ] {
        let mut process = world.rowrelay(&[command, "items"]).freeze_at(failpoint, 1).spawn();
        process.struck().await;
        let begun = r#".sink:has(progress[value]:not([value="0"]))"#;
        browser.shows(begun, &format!("The {work} is {step}: ")).await;
        let shown = browser.texts("#trouble, #tally, .branches").await.concat();
        browser.screenshot(&format!("console-{work}")).await;
        process.wake();
        assert!(shown.contains(" of about ") && shown.contains("1 in progress"), "{shown}");
        assert!(!shown.contains("Run rowrelay") && !shown.contains("idle"), "{shown}");
        assert!(process.exited().await.success());
        browser.shows(".sink.good:not(:has(progress))", &format!("The {work} had ended by ")).await;
    }
}

//! The console's page, in a browser.

mod access;

use url::Url;

use crate::support::browser::Browser;
use crate::support::items::Outbox::{Nothing, Payload};
use crate::support::items::SEARCH;
use crate::support::process::Process;
use crate::support::wait::until;
use crate::support::world::World;

const TOKEN: &str = "a-token-for-the-console-test-0123456789";
const MARKUP: &str = "<script>window.ran=1</script><img src=x onerror=window.ran=1>";

/// Its index refuses any label that is not a number.
async fn with_console() -> World {
    let more = "mapping.properties.label.type = 'integer'\n[console]\nlisten = '127.0.0.1:0'";
    World::new().await.with_items_and(more).await
}

async fn address(rowrelay: &Process) -> Url {
    let line = rowrelay.logged("console listening").await;
    format!("http://{}", line.rsplit_once("address=").unwrap().1).parse().unwrap()
}

async fn open(rowrelay: &Process) -> Browser {
    let (browser, url) = tokio::join!(Browser::start(), address(rowrelay));
    browser.open(&url).await;
    browser
}

async fn trace(browser: &Browser, key: &str) {
    browser.fill("#key", key).await;
    browser.click("#lookup button").await;
}

#[tokio::test]
async fn a_row_of_markup_stays_text_while_it_is_found_traced_and_retried() {
    let world = with_console().await;
    world.set_automatic(true);
    let (rowrelay, sink) = (world.run(), world.fill(SEARCH));
    let browser = open(&rowrelay).await;
    for node in ["MySQL", "RabbitMQ", &sink] {
        browser.shows("#pipeline .node.good h3", node).await;
    }
    until("both hops show a rate", async || {
        world.commit(&Payload.put(1, "1")).await;
        browser.texts(".wire.flowing").await.len() == 2
    })
    .await;
    browser.shows("#chart .legend", &sink).await;

    world.commit(&Payload.put(2, MARKUP)).await;
    browser.shows("#findings .bad", "parked").await;
    browser.shows("#pipeline .node.bad h3", &sink).await;
    // The store quotes the value that it refused.
    browser.shows("#letters", MARKUP).await;
    trace(&browser, "2").await;
    browser.shows("#trace pre", MARKUP).await;
    browser.shows("#trace .hop.bad", "parked").await;
    // The page's content policy would stop the scripts anyway, so look for the elements too.
    let effects = "return [window.ran, document.body.querySelectorAll('script, img').length]";
    assert_eq!(browser.script(effects, &[]).await, serde_json::json!([null, 0]));

    browser.click("#letters button").await;
    browser.shows("#letters", "Refused again").await;
    // The note outlasts the list's being drawn again.
    world.commit(&Payload.put(3, "another")).await;
    browser.shows("#letters", "items 3").await;
    browser.shows("#letters", "Refused again").await;
    world.commit(&Payload.put(3, "3")).await;
    until("one letter is left", async || browser.texts("#letters button").await.len() == 1).await;
    world.commit(&Nothing.put(2, "7")).await;
    browser.click("#letters button").await;
    browser.shows("#letters", "Nothing is parked").await;
    world.item_shows(2, Some("7")).await;
    browser.shows("#verdict", "No findings").await;
}

#[tokio::test]
async fn only_the_right_token_reveals_how_far_a_backfill_has_come() {
    let world = with_console().await;
    world.commit(&Nothing.put_all(1..=6500, "7")).await;
    world.sql("ANALYZE TABLE items").await;
    let backfill =
        world.rowrelay(&["backfill", "items"]).freeze_at("reconcile.after_chunk", 1).spawn();
    let rowrelay = world.role("console").env("ROWRELAY_TOKEN", TOKEN).spawn();
    let (browser, ()) = tokio::join!(open(&rowrelay), backfill.struck());

    browser.shows("#verdict", "Enter the token").await;
    browser.fill("#token", "not the token").await;
    browser.click("#login button").await;
    browser.shows("#verdict", "Wrong token").await;
    assert!(browser.texts(".node").await.is_empty());

    browser.fill("#token", TOKEN).await;
    browser.click("#login button").await;
    browser.shows("#pipeline .node:has(progress)", ",000 of about ").await;
    assert!(browser.texts("#login").await.is_empty());
}

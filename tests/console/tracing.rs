//! A row's trace on the page.

use super::{CONSOLE, fits, open, shows_so_many, with_console};
use crate::support::browser::Browser;
use crate::support::items::Outbox::{KeyOnly, Nothing, Payload};
use crate::support::proxy::Link;
use crate::support::servers::Server;
use crate::support::wait::until;
use crate::support::world::World;

const MARKUP: &str = "<script>window.ran=1</script><img src=x onerror=window.ran=1>";

async fn trace(browser: &Browser, key: &str) {
    browser.fill("#key", key).await;
    browser.click("#lookup button").await;
}

#[tokio::test]
async fn a_row_of_markup_stays_text_while_it_is_found_traced_and_retried() {
    let world = with_console().await;
    world.set_automatic(true);
    let rowrelay = world.run();
    let browser = open(&rowrelay).await;
    browser.shows("#verdict", "No findings").await;
    world.nothing_is_owed().await;

    world.commit(&Payload.put(2, MARKUP)).await;
    browser.shows("#findings .bad", "parked").await;
    browser.shows(".sink.bad", "1 parked").await;
    // The store quotes the value that it refused.
    browser.shows("#letters", MARKUP).await;
    trace(&browser, "2").await;
    browser.shows("#trace pre", MARKUP).await;
    browser.shows("#trace .hop.bad", "parked").await;
    // The page's content policy would stop the scripts anyway, so look for the elements too.
    let effects = "return [window.ran, document.body.querySelectorAll('script, img').length]";
    assert_eq!(browser.script(effects, &[]).await, serde_json::json!([null, 0]));

    browser.click("#letters [name=retry]").await;
    browser.shows("#outcome", "Refused again: 1").await;
    world.commit(&Nothing.put(2, "7")).await;
    browser.click("#letters [name=retry]").await;
    browser.shows("#letters", "Nothing is parked").await;
    world.item_shows(2, Some("7")).await;
    shows_so_many(&browser, "#findings li", 0).await;
}

#[tokio::test]
async fn a_trace_puts_what_differs_first_and_tells_filtered_and_unknown_from_absent() {
    let world = World::new().await;
    world.configure_items(&format!("where = 'id < 100'{CONSOLE}")).await;
    let columns = (0..40).map(|number| format!("ADD field_{number:02} INT DEFAULT {number}"));
    world.sql(&format!("ALTER TABLE items {}", Vec::from_iter(columns).join(", "))).await;
    world.set_automatic(true);
    world.migrate().await;
    let (mysql, search) = (world.proxy(Server::Mysql).await, world.proxy(Server::Search).await);
    let rowrelay = world.rowrelay(&["run"]).via(&mysql).via(&search).spawn();
    let browser = open(&rowrelay).await;
    browser.shows("#verdict", "No findings").await;
    world.nothing_is_owed().await;
    let traces = async |key, selector: &str, text| {
        until(&format!("the trace shows `{text}`"), async || {
            trace(&browser, key).await;
            shows_so_many(&browser, "#trace .copies, #trace > .item", 1).await;
            browser.texts(selector).await.concat().contains(text)
        })
        .await;
    };

    let insert = "INSERT INTO items (id, label) VALUES (1, 'wide'), (100, 'hidden');";
    let announce = |id| KeyOnly.append("update", id..=id, "");
    world.commit(&format!("{insert}{}{}", announce(1), announce(100))).await;
    traces("100", "#trace .hop", "filtered out").await;
    browser.shows("#trace .node.good", "The row is filtered out").await;

    traces("1", "#trace .node.good", "same").await;
    world.sql("UPDATE items SET field_39 = 4711").await;
    traces("1", "#trace .node.bad .difference", "field_39\nshould have 4711\nhas 39").await;
    let copies = browser.texts("#trace pre").await;
    assert!(copies.len() == 2 && copies.iter().all(|it| it.starts_with("field_39")), "{copies:?}");
    fits(&browser, "trace").await;

    search.set(Link::Cut);
    traces("1", "#trace .node.unknown", "search.").await;
    assert!(!browser.texts("#trace").await.concat().contains("no row"));
    fits(&browser, "trace-unknown").await;
    mysql.set(Link::Cut);
    traces("1", "#trace .node.unknown h3, #trace > .item", "MySQL").await;
    assert!(!browser.texts("#trace").await.concat().contains("no row"));
}

//! A row's trace on the page.

use super::{open, shows_so_many, with_console};
use crate::support::browser::Browser;
use crate::support::items::Outbox::{Nothing, Payload};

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

//! The page's editor: numbers as people type them, other people's edits, and lost answers.

use serde_json::json;

use super::{ESCAPE, PHONE, is_in_sight, value};
use crate::hotel_api::client::{Client, form, with, world_that_waits};
use crate::support::browser::Browser;
use crate::support::process::Process;
use crate::support::proxy::{Link, Proxy};
use crate::support::servers::Server;
use crate::support::wait::{until, until_eq};
use crate::support::world::World;

async fn one_hotel() -> (World, Process, Client, Browser) {
    let world = world_that_waits(60).await;
    let rowrelay = world.run();
    let (browser, api) = tokio::join!(Browser::start(), Client::new(&world, &rowrelay));
    api.call(reqwest::Method::POST, "/hotel?wait=true", with(form(), "id", 1)).await.expect(201);
    (world, rowrelay, api, browser)
}

async fn closes(browser: &Browser) {
    until("the editor closes", async || browser.texts("#editor").await.is_empty()).await;
}

async fn save(browser: &Browser) {
    browser.click("#save").await;
    closes(browser).await;
}

#[tokio::test]
async fn the_editor_marks_every_wrong_field_rounds_nothing_and_survives_escape() {
    let (world, _rowrelay, api, browser) = one_hotel().await;
    browser.open(&api.base).await;

    for (typed, tenths) in [("４", 40), ("３。５", 35), (" 4,70 ", 47), ("0", 0)] {
        browser.click("#hotels .edit").await;
        browser.fill("#hotel-score", typed).await;
        save(&browser).await;
        assert_eq!(world.number("SELECT score FROM tb_hotel").await, tenths, "{typed}");
    }
    browser.click("#hotels .edit").await;
    for typed in ["4.55", "45", "4e0", "0x4", "-1"] {
        browser.fill("#hotel-score", typed).await;
        browser.click("#save").await;
        browser.shows("#fields .score .fault", "at most one decimal").await;
    }
    assert_eq!(world.number("SELECT score FROM tb_hotel").await, 0);

    for _ in 0..3 {
        browser.press("#hotel-score", ESCAPE).await;
    }
    browser.shows("#refusal", "not saved").await;
    assert_eq!(value(&browser, "#hotel-score").await, "-1");
    browser.click("#cancel").await;
    browser.click("#add").await;
    browser.click("#save").await;
    assert_eq!(browser.texts("#fields .fault").await.len(), 8);
    browser.screenshot("hotel-missing").await;
    browser.press("#hotel-name", ESCAPE).await;
    closes(&browser).await;

    // The notices of the edits above are still there.
    let overlap =
        "const box = (selector) => document.querySelector(selector).getBoundingClientRect();
        return box('#search').bottom > box('#outcomes').top + 1";
    assert_eq!(browser.texts("#outcomes > div").await.len(), 3);
    assert_eq!(browser.script(overlap, &[]).await, false);
    browser.screenshot("hotel-notices").await;
    browser.resize(PHONE.0, PHONE.1).await;
    assert_eq!(browser.script(overlap, &[]).await, false);
    assert!(is_in_sight(&browser, "#dismiss").await);
    let too_wide = "const page = document.forms.search; return page.scrollWidth > page.clientWidth";
    assert_eq!(browser.script(too_wide, &[]).await, false);
    browser.screenshot("hotel-notices-phone").await;
}

#[tokio::test]
async fn both_values_of_a_conflict_are_offered_and_a_lost_answer_is_no_conflict() {
    let (world, _rowrelay, api, browser) = one_hotel().await;
    // The kind of server matters only to `via`.
    let network = Proxy::new(Server::Search, api.base.clone()).await;
    browser.resize(PHONE.0, PHONE.1).await;
    browser.open(&network.url).await;
    let price = async || world.number("SELECT COALESCE(MAX(price), 0) FROM tb_hotel").await;

    for (mine, theirs, choice, wanted) in [(500, 600, "theirs", 600), (700, 800, "mine", 700)] {
        browser.click("#hotels .edit").await;
        browser.fill("#hotel-price", &mine.to_string()).await;
        api.put(json!({ "id": 1, "price": theirs, "pic": theirs })).await.expect(200);
        browser.click("#save").await;
        browser.shows("#fields .price .theirs", &theirs.to_string()).await;
        browser.shows("#fields .price .mine", &mine.to_string()).await;
        assert_eq!(browser.texts(".choice").await.len(), 1);
        for selector in ["#refusal", ".choice", "#save"] {
            assert!(is_in_sight(&browser, selector).await, "{selector}");
        }
        browser.screenshot(&format!("hotel-conflict-phone-{choice}")).await;
        assert_eq!(price().await, theirs);
        browser.click(&format!(".choice .{choice} input")).await;
        save(&browser).await;
        assert_eq!(price().await, wanted);
        assert_eq!(api.get("/hotel/1").await.expect(200)["pic"], theirs.to_string());
        browser.click("#language").await;
    }

    let lose_the_answer = async |written: i64| {
        network.set(Link::LosingReplies);
        browser.click("#save").await;
        until_eq("the write is committed", written, &price).await;
        network.set(Link::Cut);
        browser.shows("#refusal", "safe to try again").await;
        network.set(Link::Open);
    };
    // The user saves the same price again, then another, and then the one from before.
    for (lost, saved) in [(111, 111), (222, 333), (444, 333)] {
        browser.click("#hotels .edit").await;
        browser.fill("#hotel-price", &lost.to_string()).await;
        lose_the_answer(lost).await;
        browser.fill("#hotel-price", &saved.to_string()).await;
        save(&browser).await;
        assert_eq!(price().await, saved);
    }
    browser.click("#hotels .remove").await;
    browser.shows("#question", "青柚里").await;
    lose_the_answer(0).await;
    save(&browser).await;
    browser.shows("#outcomes .arrived", "Deleted").await;
    browser.shows("#count", "0 hotels").await;
}

//! Every dead letter can be reached, retried and dropped.

use std::collections::BTreeSet;

use serde_json::json;

use super::{address, fits, open, shows_so_many, with_console};
use crate::support::items::Outbox::{Nothing, Payload};
use crate::support::items::SEARCH;
use crate::support::wait::until_eq;

#[tokio::test]
async fn all_of_them_are_listed_and_can_be_retried_or_dropped() {
    let world = with_console().await;
    world.set_automatic(true);
    let rowrelay = world.run();
    let browser = open(&rowrelay).await;
    let parked = async || world.parked_keys().await.len();
    browser.shows("#letters", "Nothing is parked").await;
    world.nothing_is_owed().await;

    world.commit(&Payload.put_all(1..=70, "seven")).await;
    let mut listed = BTreeSet::new();
    for first in (1..=70).step_by(10) {
        if first > 1 {
            browser.click("#letters-pager [name=next]").await;
        }
        browser.shows("#letters-pager", &format!("{first}–{} of 70", first + 9)).await;
        listed.extend(browser.texts("#letters strong").await);
    }
    assert_eq!(listed, (1..=70).map(|id| format!("items {id}")).collect());
    fits(&browser, "letters").await;

    browser.click("#letters [name=drop]").await;
    browser.click("#confirm .quiet").await;
    browser.click("#letters [name=drop]").await;
    browser.shows("#confirm", "Drop 1 dead letter?").await;
    assert_eq!(parked().await, 70);
    browser.click("#confirm-drop").await;
    browser.shows("#letters-pager", "61–69 of 69").await;

    // These take more than one request, and the page that is open ceases to exist.
    world.commit(&Payload.put_all(1..=620, "seven")).await;
    browser.shows("#retry-all", "Retry all 620").await;
    world.commit(&Nothing.put_all(1..=600, "7")).await;
    browser.click("#retry-all").await;
    browser.shows("#outcome", "Cleared 600. Refused again: 20.").await;
    browser.shows("#letters-pager", "11–20 of 20").await;
    assert_eq!(world.documents("{name}").await.unwrap().len(), 600);

    // Neither another sink's letter is dropped, nor one that came after the question.
    world.commit(&Payload.append("update", 1..=1, "7").replace("items", "unheard_of")).await;
    browser.shows("#drop-all", "Drop all 21").await;
    browser.click(&format!("#letter-sink [value='{}']", world.fill(SEARCH))).await;
    browser.shows("#drop-all", "Drop all 20").await;
    browser.click("#drop-all").await;
    browser.shows("#confirm", "Drop 20 dead letters?").await;
    browser.screenshot("console-confirm").await;
    world.commit(&Payload.put(700, "late")).await;
    until_eq("the late one is parked", 22, parked).await;
    browser.click("#confirm-drop").await;
    browser.shows("#outcome", "Dropped 20.").await;
    shows_so_many(&browser, "#letters .item", 1).await;

    let drop = address(&rowrelay).await.join("api/drop").unwrap();
    for body in [json!({}), json!({ "through": "all" }), json!({ "through": 9999, "snk": "a" })] {
        let answer = world.http.post(drop.clone()).json(&body).send().await.unwrap();
        assert_eq!(answer.status(), 422, "{body}");
    }
    assert_eq!(world.parked_keys().await, [Some("1".to_owned()), Some("700".to_owned())]);
}

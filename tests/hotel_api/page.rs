//! The page at `/`, in a browser.

mod access;
mod editing;
mod outages;
mod searching;

use serde_json::json;

use super::client::{Client, form, world_that_waits};
use crate::support::browser::Browser;

const PHONE: (u32, u32) = (360, 640);
const NAME: &str = r#"<em>Quay</em> &amp; "Tom's" <img src=x onerror=window.ran=1> Lighthouse"#;
/// WebDriver's codes for the down arrow and Enter.
const DOWN_AND_ENTER: &str = "\u{e015}\u{e007}";
const ESCAPE: &str = "\u{e00c}";

async fn value(browser: &Browser, selector: &str) -> String {
    let body = "return document.querySelector(arguments[0]).value";
    browser.script(body, &[selector.into()]).await.as_str().unwrap().to_owned()
}

/// Whether the element is on the screen from top to bottom, with nothing in front of it.
async fn is_in_sight(browser: &Browser, selector: &str) -> bool {
    let body = "const element = document.querySelector(arguments[0]);
        const { x, width, top, bottom } = element.getBoundingClientRect();
        return [top + 2, bottom - 2].every((y) => element.contains(document.elementFromPoint(x + width / 2, y)))";
    browser.script(body, &[selector.into()]).await == true
}

async fn add(browser: &Browser, latitude: &str) {
    browser.click("#add").await;
    for (field, text) in [
        ("name", NAME),
        ("address", "1 Harbour Road"),
        ("price", "420"),
        ("score", "4.7"),
        ("brand", "Beacon"),
        ("city", "Sydney"),
        ("latitude", latitude),
        ("longitude", "151.2"),
    ] {
        browser.fill(&format!("#hotel-{field}"), text).await;
    }
    browser.click("#save").await;
}

#[tokio::test]
async fn a_hotel_named_in_markup_is_added_found_edited_and_deleted_as_text() {
    let world = world_that_waits(60).await;
    let rowrelay = world.run();
    let (browser, api) = tokio::join!(Browser::start(), Client::new(&world, &rowrelay));
    api.post(form()).await.expect(201);
    world.hotels_agree().await;
    browser.open(&api.base).await;

    add(&browser, "-91").await;
    browser.shows("#fields .latitude .fault", "-90 to 90").await;
    browser.fill("#hotel-latitude", "-33.86").await;
    browser.click("#save").await;
    browser.shows("#outcomes .arrived", "Added").await;
    browser.shows("#outcomes strong", " ms").await;

    browser.fill("#key", "qyl").await;
    browser.shows("#suggestions li", "青柚里").await;
    browser.press("#key", DOWN_AND_ENTER).await;
    browser.shows("#hotels h3", "青柚里酒店").await;
    browser.fill("#key", "lighthouse").await;
    browser.shows("#hotels mark", "Lighthouse").await;
    assert_eq!(browser.texts("#hotels h3").await, [NAME]);
    assert_eq!(browser.texts("#hotels mark").await, ["Lighthouse"]);
    // The page's content policy would stop the script anyway, so look for the elements too.
    let effects = "return [window.ran, document.body.querySelectorAll('em, img').length]";
    assert_eq!(browser.script(effects, &[]).await, json!([null, 0]));

    // Someone else edits the hotel while the dialog is open, and both edits survive.
    browser.click("#hotels .edit").await;
    browser.fill("#hotel-price", "555").await;
    let id = world.number("SELECT id FROM tb_hotel WHERE score = 47").await;
    api.put(json!({ "id": id, "city": "Hobart" })).await.expect(200);
    browser.click("#save").await;
    browser.shows("#refusal", "Someone else").await;
    browser.click("#save").await;
    browser.shows("#outcomes .arrived", "Edited").await;
    browser.shows("#hotels li", "¥555").await;
    browser.shows("#hotels li", "Hobart").await;

    browser.click("#hotels .remove").await;
    browser.shows("#question", NAME).await;
    browser.click("#save").await;
    browser.shows("#outcomes .arrived", "Deleted").await;
    browser.shows("#count", "0 hotels").await;
    assert_eq!(world.number("SELECT COUNT(*) FROM tb_hotel").await, 1);
}

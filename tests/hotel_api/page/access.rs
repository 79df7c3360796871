//! The page with a token, behind a proxy, and beside a page of another origin.

use serde_json::json;

use super::{PHONE, add, value};
use crate::hotel_api::client::{api_alone, configure, form, world_that_waits};
use crate::security::certificates::Authority;
use crate::support::browser::Browser;
use crate::support::front::{Front, Host};

const TOKEN: &str = "a-token-for-the-page-test-0123456789";

#[tokio::test]
async fn the_page_and_its_docs_work_with_a_token_behind_a_tls_proxy_and_under_a_prefix() {
    let world = world_that_waits(60).await;
    let rowrelay = world.rowrelay(&["run"]).env("ROWRELAY_TOKEN", TOKEN).spawn();
    let (browser, address) = tokio::join!(Browser::start(), rowrelay.api());
    let front = Front::new(&address, Host::Kept, Authority::new().acceptor()).await;
    let at = |rest: &str| format!("{}{rest}", front.url);

    // Each key that is pressed meets a 401, and the prompt must not take the next one.
    browser.open(&at("?sortBy=price").parse().unwrap()).await;
    browser.shows("#note", "Enter the token").await;
    browser.press("#key", "light").await;
    browser.press(":focus", "house").await;
    assert_eq!(
        [value(&browser, "#key").await, value(&browser, "#token").await],
        ["lighthouse", ""]
    );
    browser.screenshot("hotel-token").await;
    browser.fill("#token", "不是令牌").await;
    browser.click("#sign-in").await;
    browser.shows("#wrong-token", "refused").await;
    browser.resize(PHONE.0, PHONE.1).await;
    browser.screenshot("hotel-token-phone").await;

    // A write waits for the token, and then goes on.
    add(&browser, "-33.86").await;
    browser.fill("#login:modal #token", TOKEN).await;
    browser.click("#sign-in").await;
    browser.shows("#outcomes .arrived", "Added").await;
    browser.shows("#hotels h3", "Lighthouse").await;

    let create = "return fetch('hotel', {
            method: 'POST', body: JSON.stringify(arguments[0]),
            headers: { 'content-type': 'application/json', authorization: `Bearer ${arguments[1]}` },
        }).then((reply) => new URL(reply.headers.get('location'), reply.url).href)";
    let location = browser.script(create, &[form(), TOKEN.into()]).await;
    let id = world.number("SELECT id FROM tb_hotel WHERE price = 336").await;
    assert_eq!(location, at(&format!("/hotel/{id}")));

    browser.click("header a").await;
    browser.shows("summary", "POST /hotel/filters").await;
    browser.open(&at("/docs/").parse().unwrap()).await;
    browser.shows("summary", "POST /hotel/filters").await;
    let server = "return fetch('openapi.json').then(async (reply) =>
        new URL((await reply.json()).servers[0].url, reply.url).href)";
    assert_eq!(browser.script(server, &[]).await, at("/"));
    browser.click("nav a").await;
    browser.shows("#hotels h3", "Lighthouse").await;
}

#[tokio::test]
async fn with_no_token_a_proxy_may_write_and_a_refused_origin_is_logged_once() {
    let ((world, rowrelay, api), browser) = tokio::join!(api_alone(), Browser::start());

    // A document with no content policy stands for a search page that is served elsewhere.
    let origin = format!("http://localhost:{}", api.base.port().unwrap());
    browser.open(&format!("{origin}/openapi.json").parse().unwrap()).await;
    let search = "return fetch(arguments[0], {
            method: 'POST', body: '{}', headers: { 'content-type': 'application/json' },
        }).then(() => 'answered', () => 'refused')";
    for route in ["hotel/list", "hotel/filters"] {
        let url = json!(api.base.join(route).unwrap().as_str());
        assert_eq!(browser.script(search, &[url]).await, "refused");
    }
    assert!(rowrelay.logged("allowed_origins").await.contains(&origin));
    assert_eq!(rowrelay.log().matches(&origin).count(), 1);

    // With no relay, no write arrives.
    configure(&world, "wait_seconds", 1);
    let impatient = world.role("api").spawn();
    let front =
        Front::new(&impatient.api().await, Host::Rewritten, Authority::new().acceptor()).await;
    browser.open(&format!("{}/", front.url).parse().unwrap()).await;
    add(&browser, "-33.86").await;
    browser.shows("#outcomes .accepted", "do not send it again").await;
    assert_eq!(world.outbox_rows().await, 1);
    browser.click("#language").await;
    browser.shows("#outcomes .accepted", "请勿重复提交").await;
}

//! The page's search: its results, its places and its URL.

use serde_json::{Value, json};
use sqlx::Row;

use super::{PHONE, value};
use crate::hotel_api::chains::{chains, holding};
use crate::support::browser::Browser;
use crate::support::wait::until_eq;
use crate::support::world::World;

/// Waits until the page lists the names that SQL gives.
async fn lists(browser: &Browser, world: &World, condition: &str, order: &str) {
    let select = format!("SELECT name FROM tb_hotel WHERE {condition} ORDER BY {order}");
    let rows = world.rows(&select).await;
    let names = Vec::from_iter(rows.iter().map(|row| row.get_unchecked::<String, _>(0)));
    assert!(!names.is_empty(), "{select}");
    until_eq(&select, names, async || browser.texts("#hotels h3").await).await;
}

async fn form(browser: &Browser) -> Value {
    let body =
        "return Object.fromEntries([...new FormData(document.forms.search)].filter((it) => it[1]))";
    browser.script(body, &[]).await
}

#[tokio::test]
async fn the_page_lists_whole_matches_and_measures_from_a_place_in_the_chosen_city() {
    let ((world, _process, api), browser) = tokio::join!(chains(), Browser::start());
    browser.open(&api.base).await;

    browser.fill("#key", "Quillhaven London").await;
    browser.press("select", "Cheapest").await;
    lists(&browser, &world, &holding("Quillhaven+London"), "price, id").await;
    assert!(browser.texts("#partial").await.is_empty());
    browser.fill("#key", &format!("Larkspindle {}", "Atlantis ".repeat(12))).await;
    lists(&browser, &world, &holding("Larkspindle"), "price, id").await;
    browser.shows("#partial", "No hotel matches every word").await;
    assert_eq!(value(&browser, "#key").await.len(), 120);
    browser.fill("#key", "beijing").await;
    browser.shows("#suggestions li", "北京").await;
    browser.screenshot("hotel-suggestions").await;

    browser.click("button[type=reset]").await;
    browser.fill("#near", "后海").await;
    for city in ["深圳", "北京"] {
        browser.click(&format!("input[value='{city}']")).await;
        browser.shows("#note", &format!("后海店) in {city}.")).await;
        assert_eq!(browser.texts("#hotels .distance").await[0], "0 km");
    }
    browser.click("input[value=London]").await;
    browser.fill("#near", "Trafalgar Square").await;
    browser
        .shows("#note", "No such place in London: no hotel there is at “Trafalgar Square”")
        .await;
    assert!(browser.texts("#hotels .distance").await.is_empty());
    browser.screenshot("hotel-no-place").await;

    let distance = "ST_Distance_Sphere(POINT(longitude, latitude), POINT(-0.12, 51.5)) LIMIT 10";
    for (typed, read) in [("51.5 -0.12", "51.5 -0.12"), ("（５１。５，－0.12）", "51.5,-0.12")]
    {
        browser.fill("#near", typed).await;
        browser.shows("#note", &format!("measured from {read}.")).await;
        lists(&browser, &world, "city = 'London'", distance).await;
    }
    browser.fill("#near", "51,5 -0,12").await;
    browser.shows("#note", "latitude, longitude").await;
}

#[tokio::test]
async fn the_url_holds_the_search_through_reload_back_and_a_shared_link() {
    let ((world, _process, api), browser) = tokio::join!(chains(), Browser::start());
    browser.open(&api.base).await;
    let shows_page = async |condition: &str, page: usize| {
        let order = format!("price, id LIMIT {}, 10", (page - 1) * 10);
        lists(&browser, &world, condition, &order).await;
    };
    let (everywhere, in_beijing) = ("name LIKE '%酒店%'", "city = '北京'");

    browser.press("select", "Cheapest").await;
    shows_page("TRUE", 1).await;
    browser.fill("#key", "酒店").await;
    until_eq("the key is searched", "50 hotels".to_owned(), async || {
        browser.texts("#count").await.concat()
    })
    .await;
    browser.click("input[value='北京']").await;
    shows_page(in_beijing, 1).await;
    browser.click("#next").await;
    shows_page(in_beijing, 2).await;
    let chosen = json!({ "key": "酒店", "city": "北京", "sortBy": "price" });
    let link = browser.script("return location.href", &[]).await;

    browser.reload().await;
    shows_page(in_beijing, 2).await;
    assert_eq!(form(&browser).await, chosen);
    for condition in [in_beijing, everywhere, "TRUE"] {
        browser.script("history.back()", &[]).await;
        shows_page(condition, 1).await;
    }
    assert_eq!(form(&browser).await, json!({ "sortBy": "price" }));

    browser.open(&api.base.join("?sortBy=name&page=99999&key=Larkspindle+Atlantis").unwrap()).await;
    browser.shows("#count", "6 hotels").await;
    assert_eq!(form(&browser).await["sortBy"], "default");
    browser.click("#language").await;
    browser.shows("#partial", "只符合其中一部分").await;
    browser.screenshot("hotel-partial-zh").await;

    browser.resize(PHONE.0, PHONE.1).await;
    browser.open(&link.as_str().unwrap().parse().unwrap()).await;
    shows_page(in_beijing, 2).await;
    assert_eq!(form(&browser).await, chosen);
    browser.shows(".chip:has(:checked)", "北京").await;
    browser.screenshot("hotel-link-phone-zh").await;
}

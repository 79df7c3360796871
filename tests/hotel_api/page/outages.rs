//! What the page says while a server is down, and does once it is back.

use super::PHONE;
use crate::hotel_api::client::{Client, form, with, world_that_waits};
use crate::support::browser::Browser;
use crate::support::proxy::Link;
use crate::support::servers::Server;

async fn set_price(browser: &Browser, price: &str) {
    browser.click("#hotels .edit").await;
    browser.fill("#hotel-price", price).await;
    browser.click("#save").await;
}

#[tokio::test]
async fn the_page_names_the_server_that_is_down_and_refreshes_when_it_is_back() {
    let world = world_that_waits(8).await;
    let (mysql, broker) = (world.proxy(Server::Mysql).await, world.proxy(Server::Rabbitmq).await);
    let (redis, search) = (world.proxy(Server::Redis).await, world.proxy(Server::Search).await);
    let rowrelay =
        world.rowrelay(&["run"]).via(&mysql).via(&broker).via(&redis).via(&search).spawn();
    let (browser, api) = tokio::join!(Browser::start(), Client::new(&world, &rowrelay));
    api.post(with(form(), "id", 1)).await.expect(201);
    world.hotels_agree().await;
    browser.open(&api.base).await;
    let notice = "#outcomes > div:last-child";

    redis.set(Link::Cut);
    set_price(&browser, "111").await;
    let said =
        "Edited, and searchable. The cache did not have it yet. Redis was unavailable. It will";
    browser.shows(notice, said).await;
    browser.shows("#hotels li", "¥111").await;
    redis.set(Link::Open);

    broker.set(Link::Cut);
    set_price(&browser, "222").await;
    browser.shows(notice, "Search does not have this change yet. RabbitMQ was unavailable.").await;
    browser.shows("#hotels li", "¥111").await;
    browser.screenshot("hotel-late").await;
    broker.set(Link::Open);
    browser.shows("#hotels li", "¥222").await;
    browser.shows(&format!("{notice}.arrived"), "Edited, and searchable.").await;

    search.set(Link::Cut);
    browser.resize(PHONE.0, PHONE.1).await;
    browser.click("#language").await;
    browser.shows("#note", "搜索暂时不可用").await;
    browser.shows("#facets", "不限").await;
    browser.screenshot("hotel-down-phone-zh").await;
    search.set(Link::Open);

    browser.click("#hotels .edit").await;
    browser.fill("#hotel-price", "333").await;
    mysql.set(Link::Cut);
    browser.click("#save").await;
    browser.shows("#refusal", "数据库不可用").await;
    let said = browser.texts("#refusal").await.concat();
    assert!(!said.contains(|character: char| character.is_ascii_alphabetic()), "{said}");
}

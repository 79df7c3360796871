//! Who gets to see the console, and from where.

use super::{address, fits, open, with_console};
use crate::security::certificates::Authority;
use crate::support::browser::Browser;
use crate::support::front::{Front, Host};
use crate::support::items::Outbox::{Nothing, Payload};
use crate::support::port::Port;

#[tokio::test]
async fn only_the_right_token_signs_in_whatever_its_script_and_signing_out_forgets_it() {
    let (world, token) = (with_console().await, "芝麻开门-0123456789");
    let console = world.role("console").env("ROWRELAY_TOKEN", token).spawn();
    let browser = open(&console).await;
    let sign_in = async |typed: &str| {
        browser.fill("#token", typed).await;
        browser.click("#login button").await;
    };
    let signs_out = async || {
        browser.click("#sign-out").await;
        browser.shows("#verdict", "Enter the token").await;
        assert_eq!(browser.script("return sessionStorage.length", &[]).await, 0);
        assert!(browser.texts(".node").await.is_empty());
    };

    browser.shows("#verdict", "Enter the token").await;
    for wrong in ["not the token", "пароль"] {
        sign_in(wrong).await;
        browser.shows("#verdict", "Wrong token").await;
        fits(&browser, "token").await;
        signs_out().await;
    }
    sign_in(&format!(" {token}\u{a0}")).await;
    browser.shows(".sink", "from items").await;
    assert!(browser.texts("#login").await.is_empty());
    signs_out().await;
}

#[tokio::test]
async fn it_works_behind_a_tls_proxy_and_under_a_prefix() {
    let (world, port, authority) = (with_console().await, Port::reserve(), Authority::new());
    let upstream = format!("http://127.0.0.1:{port}").parse().unwrap();
    let keeping = Front::new(&upstream, Host::Kept, authority.acceptor()).await;
    let rewriting = Front::new(&upstream, Host::Rewritten, authority.acceptor()).await;
    world.edit_config(|config| config["console"]["listen"] = format!("127.0.0.1:{port}").into());
    let rowrelay = world.run();
    let (browser, _) = tokio::join!(Browser::start(), address(&rowrelay));
    let retries = async |id| {
        world.commit(&Payload.put(id, "seven")).await;
        browser.shows("#letters", &format!("items {id}")).await;
        world.commit(&Nothing.put(id, "7")).await;
        browser.click("#letters button").await;
        world.item_shows(id, Some("7")).await;
    };

    browser.open(&rewriting.url).await;
    retries(1).await;

    // With no token, a name that the config does not give could be anybody's.
    browser.open(&keeping.url).await;
    browser.shows("body", "add the name to `allowed_origins`").await;
    assert!(rowrelay.logged("unknown host").await.contains("front.test"));
    rowrelay.kill();
    world.edit_config(|config| {
        let console = config["console"].as_table_mut().unwrap();
        console.insert("allowed_origins".into(), vec![keeping.origin()].into());
    });
    let rowrelay = world.run();
    address(&rowrelay).await;
    browser.open(&format!("{}/", keeping.url).parse().unwrap()).await;
    retries(2).await;
    assert!(!rowrelay.log().contains("allowed_origins"));

    // The proxy answers for it now.
    rowrelay.kill();
    browser.shows("#verdict", "Cannot reach Rowrelay since ").await;
}

#[tokio::test]
async fn a_refused_origin_is_logged_once_and_many_cannot_fill_the_log() {
    let world = with_console().await;
    let console = world.role("console").spawn();
    let url = address(&console).await.join("api/retry").unwrap();
    let ask_first = async |origin: &str| {
        let request = world.http.request(reqwest::Method::OPTIONS, url.clone());
        let request = request.header("access-control-request-method", "POST");
        request.header("origin", origin).send().await.unwrap();
    };
    let logged = |text: &str| console.log().lines().filter(|line| line.contains(text)).count();

    ask_first(&url.origin().ascii_serialization()).await;
    for _ in 0..3 {
        ask_first("http://localhost:8080").await;
    }
    assert_eq!((logged("allowed_origins"), logged("http://localhost:8080")), (1, 1));
    for number in 0..100 {
        ask_first(&format!("http://page-{number}.test")).await;
    }
    assert_eq!((logged("allowed_origins"), logged("no more will be logged")), (32, 1));
}

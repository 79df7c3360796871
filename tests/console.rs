//! The console's page, in a browser.

mod access;
mod dead_letters;
mod faults;
mod pipeline;
mod tracing;

use url::Url;

use crate::support::browser::Browser;
use crate::support::process::Process;
use crate::support::wait::until_eq;
use crate::support::world::World;

/// It continues `[table.search]`, whose index then refuses any label that is not a number.
const STRICT: &str = "mapping.properties.label.type = 'integer'\n";
const CONSOLE: &str = "\n[console]\nlisten = '127.0.0.1:0'\n";

async fn with_console() -> World {
    World::new().await.with_items_and(&format!("{STRICT}{CONSOLE}")).await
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

/// Waits until so many matches are displayed.
async fn shows_so_many(browser: &Browser, selector: &str, count: usize) {
    until_eq(&format!("so many `{selector}` show"), count, async || {
        browser.texts(selector).await.len()
    })
    .await;
}

/// Checks that the page fits a phone as well as a desktop.
async fn fits(browser: &Browser, name: &str) {
    for (device, width, height) in [("phone", 360, 740), ("desktop", 1280, 900)] {
        browser.resize(width, height).await;
        browser.screenshot(&format!("console-{name}-{device}")).await;
        assert!(!browser.overflows().await, "{name} is too wide for a {device}");
    }
}

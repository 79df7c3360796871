//! Headless Chromium, driven over WebDriver. Elements are named by CSS selectors.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;
use url::Url;

use super::port::Port;
use super::wait::eventually;

const INSTALL: &str = "install Chromium and ChromeDriver (in Debian, chromium and chromium-driver)";
/// The name that the WebDriver standard gives to an element's id.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";
const FLAGS: [&str; 12] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--hide-scrollbars",
    "--no-proxy-server",
    "--host-resolver-rules=MAP *.test 127.0.0.1",
    "--window-size=1280,1000",
];

/// Killed when dropped.
pub struct Browser {
    driver: Child,
    http: reqwest::Client,
    /// What each command's path is appended to.
    base: String,
    /// The driver's log and the profile.
    directory: TempDir,
}

impl Browser {
    pub async fn start() -> Browser {
        let directory = TempDir::new().unwrap();
        let log = std::fs::File::create(directory.path().join("driver.log")).unwrap();
        // Left to itself, it picks a port that is free for IPv6, and exits if that is taken for IPv4.
        let port = Port::reserve();
        let driver = Command::new("chromedriver")
            .arg(format!("--port={port}"))
            .env("TMPDIR", directory.path())
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .process_group(0)
            .spawn()
            .unwrap_or_else(|error| panic!("{INSTALL}: {error}"));
        let http = reqwest::Client::builder().no_proxy().timeout(super::wait::DEADLINE);
        let mut browser =
            Browser { driver, http: http.build().unwrap(), base: String::new(), directory };
        browser.base = format!("http://127.0.0.1:{}/session", browser.port().await);

        let mut flags = FLAGS.to_vec();
        // Chromium refuses to start its sandbox as root.
        flags.extend(geteuid().is_root().then_some("--no-sandbox"));
        // The tests' certificates come from a throw-away authority.
        let wanted =
            json!({ "acceptInsecureCerts": true, "goog:chromeOptions": { "args": flags } });
        let session = browser.post("", json!({ "capabilities": { "alwaysMatch": wanted } })).await;
        let session = session.unwrap_or_else(|error| panic!("{INSTALL}: {error}"));
        browser.base += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    pub async fn open(&self, url: &Url) {
        self.post("/url", json!({ "url": url.as_str() })).await.unwrap();
    }

    pub async fn reload(&self) {
        self.post("/refresh", json!({})).await.unwrap();
    }

    /// Gives the page a screen of this size, such as a phone's 360 by 740.
    pub async fn resize(&self, width: u32, height: u32) {
        let screen =
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.devtools("Emulation.setDeviceMetricsOverride", screen).await;
    }

    /// Whether the page is wider than the screen.
    pub async fn overflows(&self) -> bool {
        let body =
            "const page = document.documentElement; return page.scrollWidth > page.clientWidth";
        self.script(body, &[]).await == true
    }

    /// Saves the whole page as `NAME.png`, if `ROWRELAY_TEST_SCREENSHOTS` names a directory.
    pub async fn screenshot(&self, name: &str) {
        let Ok(directory) = std::env::var("ROWRELAY_TEST_SCREENSHOTS") else { return };
        let wanted = json!({ "captureBeyondViewport": true });
        let taken = self.devtools("Page.captureScreenshot", wanted).await;
        let image = BASE64_STANDARD.decode(taken["data"].as_str().unwrap()).unwrap();
        std::fs::write(format!("{directory}/{name}.png"), image).unwrap();
    }

    /// Runs a function's body in the page, and gives what it returns.
    pub async fn script(&self, body: &str, arguments: &[Value]) -> Value {
        self.post("/execute/sync", json!({ "script": body, "args": arguments })).await.unwrap()
    }

    /// The text of each match that is displayed.
    pub async fn texts(&self, selector: &str) -> Vec<String> {
        let body = "return [...document.querySelectorAll(arguments[0])]
            .filter((each) => each.checkVisibility()).map((each) => each.innerText ?? each.textContent)";
        serde_json::from_value(self.script(body, &[selector.into()]).await).unwrap()
    }

    /// Waits until a displayed match holds `text`.
    pub async fn shows(&self, selector: &str, text: &str) {
        eventually(&format!("`{selector}` shows `{text}`"), async || {
            let texts = self.texts(selector).await;
            if texts.iter().any(|each| each.contains(text)) { Ok(()) } else { Err(texts) }
        })
        .await;
    }

    pub async fn click(&self, selector: &str) {
        self.act(selector, "click", json!({})).await;
    }

    /// Replaces what the field holds.
    pub async fn fill(&self, selector: &str, text: &str) {
        self.act(selector, "clear", json!({})).await;
        self.press(selector, text).await;
    }

    pub async fn press(&self, selector: &str, keys: &str) {
        self.act(selector, "value", json!({ "text": keys })).await;
    }

    /// Tries again while the element is missing, hidden or being redrawn.
    async fn act(&self, selector: &str, action: &str, body: Value) {
        eventually(&format!("`{selector}` takes a {action}"), async || {
            let query = json!({ "using": "css selector", "value": selector });
            let element = self.post("/element", query).await?;
            let id = element[ELEMENT].as_str().unwrap();
            self.post(&format!("/element/{id}/{action}"), body.clone()).await
        })
        .await;
    }

    async fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.post("/goog/cdp/execute", json!({ "cmd": command, "params": parameters }))
            .await
            .unwrap()
    }

    async fn post(&self, path: &str, body: Value) -> Result<Value, String> {
        let request = self.http.post(format!("{}{path}", self.base)).json(&body);
        let response = request.send().await.unwrap();
        let succeeded = response.status().is_success();
        let value = response.json::<Value>().await.unwrap()["value"].take();
        if succeeded { Ok(value) } else { Err(value["message"].to_string()) }
    }

    async fn port(&self) -> u16 {
        eventually("ChromeDriver listens", async || {
            let log = std::fs::read_to_string(self.directory.path().join("driver.log")).unwrap();
            let rest = log.split_once("successfully on port ").map(|(_, rest)| rest);
            rest.and_then(|rest| rest.split_once('.')?.0.parse().ok()).ok_or(log)
        })
        .await
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Chromium is in the driver's group, and would outlive the driver alone.
        kill_process_group(Pid::from_child(&self.driver), Signal::KILL).ok();
        self.driver.wait().ok();
    }
}

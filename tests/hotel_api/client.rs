use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use url::Url;

use crate::support::process::Process;
use crate::support::world::World;

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    pub base: Url,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Value,
}

/// A migrated world that runs only the API, so that outbox rows stay to be counted.
pub async fn api_alone() -> (World, Process, Client) {
    let world = World::new().await.with_hotels().await;
    let process = world.role("api").spawn();
    let api = Client::new(&world, &process).await;
    (world, process, api)
}

/// Runs `roles` under a limit on files, given as the shell's `ulimit` takes it.
pub fn run_limited(world: &World, ulimit: &str, roles: &str) -> Process {
    let binary = std::env::var("ROWRELAY_TEST_BINARY");
    let binary = binary.as_deref().unwrap_or(env!("CARGO_BIN_EXE_rowrelay"));
    let script = format!("ulimit {ulimit} && exec \"$0\" run --role {roles}");
    world.launch("/bin/sh", &["-c", &script, binary]).spawn()
}

pub fn configure(world: &World, setting: &str, value: impl Into<toml::Value>) {
    world.edit_config(|config| {
        config["hotel_api"].as_table_mut().unwrap().insert(setting.into(), value.into());
    });
}

/// A migrated world whose `?wait=true` gives up after `seconds`.
pub async fn world_that_waits(seconds: i64) -> World {
    let world = World::new().await.with_hotels().await;
    configure(&world, "wait_seconds", seconds);
    world
}

/// Those of a list's or a search's hotels.
pub fn ids(page: &Value) -> Vec<i64> {
    page["hotels"].as_array().unwrap().iter().map(|hotel| hotel["id"].as_i64().unwrap()).collect()
}

/// A new hotel as the admin page sends it: no id, and every value a string.
pub fn form() -> Value {
    json!({
        "name": "青柚里酒店(外滩店)", "address": "望江街7号", "price": "336", "score": "45",
        "brand": "青柚里", "city": "上海", "starName": "三钻", "business": "外滩/南京东路",
        "latitude": "31.237", "longitude": "121.483", "pic": "/pictures/1.jpg",
    })
}

pub fn with(mut body: Value, field: &str, value: impl Into<Value>) -> Value {
    body[field] = value.into();
    body
}

pub async fn send(request: RequestBuilder) -> Reply {
    let response = request.send().await.unwrap();
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    Reply { status, headers, body: response.json().await.unwrap_or_default() }
}

pub async fn assert_nothing_written(world: &World) {
    assert_eq!(world.number("SELECT COUNT(*) FROM tb_hotel").await, 0);
    assert_eq!(world.outbox_rows().await, 0);
}

impl Client {
    pub async fn new(world: &World, process: &Process) -> Client {
        Client { http: world.http.clone(), base: process.api().await }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, self.base.join(path).unwrap())
    }

    pub fn write(&self, method: Method, body: impl Into<reqwest::Body>) -> RequestBuilder {
        let request = self.request(method, "/hotel");
        request.header(CONTENT_TYPE, "application/json;charset=UTF-8").body(body)
    }

    pub async fn call(&self, method: Method, path: &str, body: Value) -> Reply {
        send(self.request(method, path).json(&body)).await
    }

    pub async fn search(&self, criteria: Value) -> Value {
        self.call(Method::POST, "/hotel/list", criteria).await.expect(200)
    }

    pub async fn post(&self, body: Value) -> Reply {
        send(self.write(Method::POST, body.to_string())).await
    }

    pub async fn put(&self, body: Value) -> Reply {
        send(self.write(Method::PUT, body.to_string())).await
    }

    pub async fn get(&self, path: &str) -> Reply {
        send(self.request(Method::GET, path)).await
    }

    pub async fn delete(&self, path: &str) -> Reply {
        send(self.request(Method::DELETE, path)).await
    }
}

impl Reply {
    /// Returns the body.
    #[track_caller]
    pub fn expect(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        self.body
    }

    /// Returns the detail.
    #[track_caller]
    pub fn problem(self, status: u16, field: Option<&str>) -> String {
        assert_eq!((self.status, self.body["field"].as_str()), (status, field), "{}", self.body);
        assert_eq!(self.headers[CONTENT_TYPE], "application/problem+json");
        assert_eq!(self.body["status"], status);
        self.body["detail"].as_str().unwrap().to_owned()
    }
}

//! The time of every route of the hotel API and of the console, on a small and a large table.

use std::time::{Duration, Instant};

use rowrelay_hotel::sample;
use serde_json::{Value, json};
use sqlx::Row;
use url::Url;

use crate::figures::{Rounds, quiet};
use crate::fixture;
use crate::support::world::World;

const SMALL: u64 = 5000;
const CALLS: usize = 5;
/// The console shares one status for a second, and a page asks less often than that.
const STATUS_LIFETIME: Duration = Duration::from_millis(1050);

/// A request, and its JSON body if it has one. [`Caller::fill`] replaces the words in braces.
type Route = (&'static str, &'static str);

const CONSOLE: [Route; 13] = [
    ("GET /", ""),
    ("GET /healthz", ""),
    ("GET /readyz", ""),
    ("GET /api/overview", ""),
    ("GET /metrics", ""),
    ("GET /api/trace?table=tb_hotel&key={id}", ""),
    ("GET /api/dead-letters", ""),
    ("GET /api/dead-letters?from={rows}", ""),
    ("GET /api/dead-letters?sink={sink}", ""),
    ("POST /api/retry", r#"{"id": {letter}}"#),
    ("POST /api/retry", r#"{"after": {letter}, "through": {letter+99}}"#),
    ("POST /api/drop", r#"{"id": {letter}}"#),
    ("POST /api/drop", r#"{"after": {letter}, "through": {letter+99}}"#),
];

const API: [Route; 27] = [
    ("GET /", ""),
    ("GET /docs", ""),
    ("GET /openapi.json", ""),
    ("GET /hotel/{id}", ""),
    ("GET /hotel/list", ""),
    ("GET /hotel/list?size=1000", ""),
    ("GET /hotel/list?page={last page}", ""),
    ("GET /hotel/list?after={id}", ""),
    ("POST /hotel/list", "{}"),
    ("POST /hotel/list", r#"{"key": "{brand} {city}"}"#),
    ("POST /hotel/list", r#"{"key": "{brand} nowhere"}"#),
    ("POST /hotel/list", r#"{"location": "31.2, 121.5"}"#),
    ("POST /hotel/list", r#"{"sortBy": "price", "page": 200}"#),
    ("POST /hotel/list", r#"{"size": 1000}"#),
    ("POST /hotel/filters", r#"{"maxPrice": {id}}"#),
    ("GET /hotel/suggestion?key={brand}", ""),
    ("POST /hotel", "{hotel}"),
    ("PUT /hotel", r#"{"id": {id}, "price": 1}"#),
    ("PATCH /hotel/{id}", r#"{"price": 1}"#),
    ("DELETE /hotel/{id}", ""),
    ("POST /hotel?wait=true", "{hotel}"),
    ("POST /hotel?wait=true", "{hotel with id}"),
    ("PUT /hotel?wait=true", r#"{"id": {id}, "price": 1}"#),
    ("PATCH /hotel/{id}?wait=true", r#"{"price": 1}"#),
    ("DELETE /hotel/{id}?wait=true", ""),
    ("POST /hotel/batch?wait=true", "{100 hotels}"),
    ("POST /hotel/batch", "{100 hotels}"),
];

/// Gives each call a hotel and dead letters that no other call has had.
struct Caller<'a> {
    world: &'a World,
    rows: u64,
    sink: String,
    calls: u64,
    letter: u64,
}

pub async fn run(rows: u64) {
    let large = rows.max(SMALL);
    println!("routes: {CALLS} calls each, in ms, with {SMALL} and with {large} hotels");
    let times = time_all(SMALL).await.into_iter().zip(time_all(large).await);
    let routes = CONSOLE.map(|route| ("console", route)).into_iter();
    let routes = routes.chain(API.map(|route| ("API", route)));
    for ((service, (request, body)), (small, large)) in routes.zip(times) {
        let route = format!("{service}: {request} {body}");
        println!("  {route:<70} {:<26} {large}", small.to_string());
    }
}

/// Every role runs, with the hotel example's own config.
async fn time_all(rows: u64) -> Vec<Rounds> {
    let world = fixture::hotels(rows).await;
    world.configure_hotels().await;
    let process = world.run();
    fixture::soon(async || process.log().matches("loaded the table").count() == 2).await;
    world.nothing_is_owed().await;
    let (api, line) = (process.api().await, process.logged("console listening").await);
    let console: Url =
        format!("http://{}", line.rsplit_once("address=").unwrap().1).parse().unwrap();
    assert_no_route_is_missing(&world, &api).await;

    let sink = park_every_hotel(&world).await;
    let mut caller = Caller { world: &world, rows, sink, calls: 0, letter: 0 };
    let mut times = caller.time(&console, &CONSOLE).await;
    world.sql("TRUNCATE rowrelay_parked").await;
    times.extend(caller.time(&api, &API).await);
    times
}

async fn assert_no_route_is_missing(world: &World, api: &Url) {
    let described = world.http.get(api.join("openapi.json").unwrap()).send().await.unwrap();
    let described: Value = described.json().await.unwrap();
    for (path, methods) in described["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys() {
            let route = format!("{} {path}", method.to_uppercase());
            let is_timed =
                API.iter().any(|(timed, _)| timed.split('?').next() == Some(route.as_str()));
            assert!(is_timed, "`{route}` is not timed");
        }
    }
}

/// Gives the index a dead letter for each hotel, under the hotel's id. Returns the sink's name.
/// Their version is high, since Rowrelay clears a letter that the index has overtaken.
async fn park_every_hotel(world: &World) -> String {
    let sinks = world.rows("SELECT sink FROM rowrelay_sinks WHERE sink LIKE 'search%'").await;
    let sink: String = sinks[0].get_unchecked(0);
    let park = format!(
        "INSERT INTO rowrelay_parked (id, sink, digest, cause, table_name, row_key, version, reason)
         SELECT id, '{sink}', UNHEX(SHA2(CONCAT('tb_hotel', CHAR(0), id), 256)), 'refused',
             'tb_hotel', id, 1 << 40, 'refused' FROM tb_hotel;
         ANALYZE TABLE rowrelay_parked"
    );
    world.sql(&park).await;
    sink
}

impl Caller<'_> {
    async fn time(&mut self, base: &Url, routes: &[Route]) -> Vec<Rounds> {
        quiet().await;
        let mut all = Vec::new();
        for &route in routes {
            let mut times = Rounds::default();
            for _ in 0..CALLS {
                if route.0 == "GET /api/overview" {
                    tokio::time::sleep(STATUS_LIFETIME).await;
                }
                times.push(self.call(base, route).await.as_secs_f64() * 1000.0);
            }
            all.push(times);
        }
        all
    }

    async fn call(&mut self, base: &Url, (line, body): Route) -> Duration {
        self.calls += 1;
        self.letter += if body.contains("{letter}") { 100 } else { 0 };
        let (method, path) = line.split_once(' ').unwrap();
        let url = base.join(&self.fill(path)).unwrap();
        let request = self.world.http.request(method.parse().unwrap(), url);
        let request = request.header("content-type", "application/json").body(self.fill(body));

        let started = Instant::now();
        let response = request.send().await.unwrap();
        let (status, answer) = (response.status().as_u16(), response.text().await.unwrap());
        let took = started.elapsed();
        assert!(matches!(status, 200 | 201 | 204), "{line} gave {status}: {answer:.300}");
        let did_nothing = [r#""cleared":0"#, r#""hotels":[]"#].map(|sign| answer.contains(sign));
        assert_eq!(did_nothing, [false; 2], "{line} {body}");
        took
    }

    fn fill(&self, text: &str) -> String {
        // The factor is a prime, so the ids are spread over the table and do not repeat.
        let id = self.calls * 7919 % (self.rows - 1) + 1;
        let hotel = sample(id);
        let without_id = |seed| {
            let mut hotel = json!(sample(seed));
            hotel["id"] = Value::Null;
            hotel
        };
        let words = [
            ("{id}", id.to_string()),
            ("{rows}", self.rows.to_string()),
            ("{last page}", (self.rows / 20).to_string()),
            ("{brand}", hotel.brand),
            ("{city}", hotel.city),
            ("{sink}", self.sink.clone()),
            ("{letter}", self.letter.to_string()),
            ("{letter+99}", (self.letter + 99).to_string()),
            ("{hotel}", without_id(id).to_string()),
            ("{hotel with id}", json!(sample(self.rows + self.calls)).to_string()),
            ("{100 hotels}", Value::from_iter((id..id + 100).map(without_id)).to_string()),
        ];
        words.iter().fold(text.to_owned(), |text, (word, value)| text.replace(word, value))
    }
}

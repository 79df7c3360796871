//! Clients that create, edit and delete rows until they are stopped. Each row has one writer, but
//! for those of [`rivals`].

mod rivals;

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use fastrand::Rng;
use reqwest::{Client, RequestBuilder, StatusCode};
use serde_json::json;
use tokio::sync::{RwLock, watch};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use url::Url;

use self::rivals::Contention;
use super::history::{History, Outcome, State};
use super::sql_client::SqlClient;
use crate::support::servers::Server;
use crate::support::wait::{eventually, until};
use crate::support::world::World;

/// A route's rows from this one up are written once, so no later write can hide their loss.
pub const WRITTEN_ONCE: u64 = 1_000_000;
/// Ends the name of a row that the index must refuse.
pub const POISON: &str = " (poison)";
const HOT: u64 = 500_000;
/// A writer keeps its hot row for this many steps, half of which write it.
const HOT_STEPS: u64 = 100;
const WRITERS: u64 = 4;
/// Each writer also revisits this many rows of its own, and slowly moves on to others.
const WINDOW: u64 = 6;
/// The name of all of [`SHARDS`] together.
pub const PAYMENTS: &str = "payments";
pub const SHARDS: [&str; 3] = ["payments_0", "payments_1", "payments_2"];
pub const CITIES: [&str; 3] = ["上海", "北京", "深圳"];

/// How a write reaches Rowrelay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// The hotel API, whose outbox rows hold the whole change.
    Api,
    /// SQL on `tb_hotel`, with key-only outbox rows.
    KeyOnly,
    /// SQL on `items`.
    Binlog,
    /// SQL on `tb_hotel`, with outbox rows that hold the whole change. Only rivals write so.
    Payload,
    /// SQL on the shards of `payments`, between which it moves rows.
    Sharded,
}

pub struct Write {
    pub id: u64,
    pub existed: bool,
    pub state: State,
    pub city: &'static str,
    /// The hot row of its writer.
    pub hot: u64,
}

pub struct Traffic {
    pub route: Route,
    shared: Arc<Shared>,
    writers: JoinSet<()>,
}

struct Shared {
    route: Route,
    http: Client,
    mysql: Url,
    apis: watch::Sender<[Option<Url>; 2]>,
    mean_pause_ms: u64,
    history: Mutex<History>,
    contention: Contention,
    next_written_once: AtomicU64,
    /// Held for reading during each write.
    gate: RwLock<()>,
    stop: CancellationToken,
}

impl Route {
    pub fn ids(self) -> Range<u64> {
        let size = 100 * WRITTEN_ONCE;
        self as u64 * size..(self as u64 + 1) * size
    }

    /// Whether each change reaches the sinks by itself, and under the version of its outbox row.
    pub fn has_payloads(self) -> bool {
        matches!(self, Route::Api | Route::Payload)
    }

    pub fn table(self) -> &'static str {
        match self {
            Route::Binlog => "items",
            Route::Sharded => PAYMENTS,
            Route::Api | Route::KeyOnly | Route::Payload => "tb_hotel",
        }
    }
}

impl Traffic {
    /// The API's writers wait for [`Traffic::aim`].
    pub fn new(world: &World, route: Route, mean_pause_ms: u64, rng: &mut Rng) -> Traffic {
        let shared = Arc::new(Shared {
            route,
            http: world.http.clone(),
            mysql: world.url(Server::Mysql),
            apis: watch::Sender::default(),
            mean_pause_ms,
            history: Mutex::default(),
            contention: Contention::default(),
            next_written_once: AtomicU64::new(route.ids().start + WRITTEN_ONCE),
            gate: RwLock::default(),
            stop: CancellationToken::new(),
        });
        let writers = if route == Route::Payload { 0 } else { WRITERS };
        let writers = (0..writers).map(|writer| shared.clone().write(writer, rng.fork())).collect();
        Traffic { route, shared, writers }
    }

    /// Half of the writers prefer instance 0, and half instance 1.
    pub fn aim(&self, instance: usize, api: Url) {
        self.shared.apis.send_modify(|apis| apis[instance] = Some(api));
    }

    pub fn history(&self) -> MutexGuard<'_, History> {
        self.shared.history()
    }

    /// Waits until `count` more writes are acknowledged.
    pub async fn advance(&self, count: usize) {
        let goal = self.history().acknowledged + count;
        until("more writes are acknowledged", async || self.history().acknowledged >= goal).await;
    }

    /// The id of a hotel that is created after this call, and never written again.
    pub async fn next_hotel(&self) -> u64 {
        let first = self.shared.next_written_once.load(Ordering::Relaxed);
        let created = async || self.history().first_existing_from(first).ok_or("none yet");
        eventually("a new hotel is acknowledged", created).await
    }

    /// Lets the writes in flight finish. There are no more until the guard is dropped.
    pub async fn pause(&self) -> impl Sized {
        self.shared.gate.write().await
    }

    /// Panics as soon as one of the writers has.
    pub fn assert_writing(&self) {
        assert!(!self.shared.stop.is_cancelled(), "a writer of {:?} has failed", self.route);
    }

    /// Lets the writes in flight finish.
    pub async fn stop(&mut self) {
        self.shared.stop.cancel();
        std::mem::take(&mut self.writers).join_all().await;
    }
}

impl Shared {
    async fn write(self: Arc<Shared>, writer: u64, mut rng: Rng) {
        let _failure = self.stop.drop_guard_ref();
        let (mut sql, mut hot_rows) = (SqlClient::new(self.mysql.clone(), self.route), 0);
        let own = |nth: u64| self.route.ids().start + 1 + writer + WRITERS * nth;
        for step in 0.. {
            let Some(api) = self.stop.run_until_cancelled(self.api_for(writer)).await else {
                return;
            };
            if step % HOT_STEPS == 0 || self.history().exists(HOT + own(hot_rows)).is_none() {
                hot_rows += 1;
            }
            let hot = HOT + own(hot_rows);
            let id = match step % 4 {
                0 => self.next_written_once.fetch_add(1, Ordering::Relaxed),
                1 | 2 => hot,
                _ => own(step / (4 * WINDOW) + rng.u64(..WINDOW)),
            };
            let Some(existed) = self.history().exists(id) else { continue };
            let poison = if self.route == Route::Binlog && step % 100 == 0 { POISON } else { "" };
            let state =
                (!existed || rng.u8(..3) > 0).then(|| format!("row {writer}.{step}{poison}"));
            let city = rng.choice(CITIES).unwrap();
            let write = Write { id, existed, state, city, hot };

            let writing = self.gate.read().await;
            self.history().begin(id, write.state.clone());
            let outcome = match api {
                Some(api) => self.send(&api, &write).await,
                None => sql.send(&write, &mut rng).await,
            };
            self.history().end(id, outcome);
            drop(writing);
            // In bursts, so that one batch holds several changes to a row.
            if rng.u8(..4) == 0 {
                tokio::time::sleep(Duration::from_millis(rng.u64(..8 * self.mean_pause_ms))).await;
            }
        }
    }

    /// `None` on a route that needs none.
    async fn api_for(&self, writer: u64) -> Option<Url> {
        if self.route != Route::Api {
            return None;
        }
        let mut apis = self.apis.subscribe();
        let apis = apis.wait_for(|apis| apis.iter().any(Option::is_some)).await.unwrap();
        apis.iter().cycle().skip(writer as usize).flatten().next().cloned()
    }

    async fn send(&self, api: &Url, write: &Write) -> Outcome {
        match self.request(api, write).send().await {
            Ok(response) => outcome_of(response.status(), write.id),
            Err(error) if error.is_connect() => {
                // The port is free now, and may go to another test.
                self.apis.send_modify(|apis| {
                    apis.iter_mut().for_each(|aim| drop(aim.take_if(|aim| aim == api)))
                });
                Outcome::NotWritten
            }
            Err(_) => Outcome::Unknown,
        }
    }

    fn request(&self, api: &Url, Write { id, existed, state, city, .. }: &Write) -> RequestBuilder {
        let hotels = format!("{api}hotel");
        match state {
            None => self.http.delete(format!("{hotels}/{id}")),
            Some(name) if *existed => {
                self.http.put(hotels).json(&json!({ "id": id, "name": name, "city": city }))
            }
            // The address makes each change over 1 KB, so that a short backlog fills several messages.
            Some(name) => self.http.post(hotels).json(&json!({
                "id": id, "name": name, "address": "路".repeat(255), "price": 300, "score": 45,
                "brand": "如家", "city": city, "latitude": "31.25", "longitude": "121.47",
            })),
        }
    }

    fn history(&self) -> MutexGuard<'_, History> {
        self.history.lock().unwrap()
    }
}

fn outcome_of(status: StatusCode, id: u64) -> Outcome {
    match status.as_u16() {
        200..300 => Outcome::Acknowledged,
        503 => Outcome::NotWritten,
        504 => Outcome::Unknown,
        _ => panic!("{status} for hotel {id}, which contradicts the API's earlier answers"),
    }
}

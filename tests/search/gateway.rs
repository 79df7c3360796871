//! An HTTP proxy in front of the real search server, for answers that cannot be provoked at will.

use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::{Method, StatusCode, Uri};
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::Notify;
use url::Url;

use crate::support::servers::Server;
use crate::support::world::World;

/// Strikes the next bulk request, unless it says otherwise.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// The whole request gets this status, and is not applied.
    Request(u16),
    /// The first item, an upsert, gets this status. The others are applied.
    FirstItem(u16),
    /// Every request over this many bytes gets 413.
    LargerThan(usize),
    /// It is applied, and the connection stays open and silent.
    LostReply,
    /// It waits for [`Gateway::release`], and is then applied.
    HeldUp,
    /// Every bulk request gets this status, and is not applied.
    Always(u16),
    /// Every bulk request waits until the fault is [lifted](Gateway::lift).
    Stalled,
    /// Every bulk request has the first text replaced by the second.
    Rewritten(&'static str, &'static str),
    /// The second search is carried out, and answered with 504.
    LostPage,
    /// The second search runs out of time with no hits.
    TimedOutPage,
    /// Every request whose body holds this text gets 500, and is not applied.
    Mentioning(&'static str),
    /// Every request, of any kind, gets 401.
    SignInRefused,
    /// The server's description of itself is changed by this function.
    Banner(fn(&mut Value)),
}

/// Serves until the test ends.
pub struct Gateway {
    pub url: String,
    shared: Arc<Shared>,
}

struct Shared {
    http: reqwest::Client,
    upstream: Url,
    record: Mutex<Record>,
    released: Notify,
}

#[derive(Default)]
struct Record {
    fault: Option<Fault>,
    strikes: usize,
    searches: usize,
    /// The real server's answers to bulk items.
    items: Vec<Value>,
}

type Reply = (StatusCode, Json<Value>);

impl Gateway {
    pub async fn new(world: &World) -> Gateway {
        let upstream = world.url(Server::Search);
        let (http, record, released) = (world.http.clone(), Mutex::default(), Notify::new());
        let shared = Arc::new(Shared { http, upstream, record, released });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(
            axum::serve(listener, Router::new().fallback(answer).with_state(shared.clone()))
                .into_future(),
        );
        Gateway { url, shared }
    }

    pub fn inject(&self, fault: Fault) {
        let mut record = self.shared.record.lock().unwrap();
        (record.fault, record.searches) = (Some(fault), 0);
    }

    pub fn lift(&self) {
        self.shared.record.lock().unwrap().fault = None;
        self.shared.released.notify_waiters();
    }

    pub fn release(&self) {
        self.shared.released.notify_one();
    }

    /// How many requests were struck since the last call.
    pub fn take_strikes(&self) -> usize {
        std::mem::take(&mut self.shared.record.lock().unwrap().strikes)
    }

    /// Whether the real server has given this status to a bulk item with this action.
    pub fn relayed(&self, action: &str, status: u16) -> bool {
        self.shared.record.lock().unwrap().items.iter().any(|item| item[action]["status"] == status)
    }
}

impl Shared {
    fn strike(&self, path: &str, body: &str) -> Option<Fault> {
        let mut record = self.record.lock().unwrap();
        let is_search = path.contains("/_search");
        record.searches += usize::from(is_search);
        let fault = match record.fault? {
            fault @ Fault::SignInRefused => Some(fault),
            fault @ Fault::Mentioning(text) => body.contains(text).then_some(fault),
            fault @ Fault::Banner(_) => (path == "/").then_some(fault),
            fault @ (Fault::LostPage | Fault::TimedOutPage) => {
                (is_search && record.searches == 2).then_some(fault)
            }
            _ if !path.ends_with("/_bulk") => None,
            fault @ (Fault::Rewritten(..) | Fault::Always(_) | Fault::Stalled) => Some(fault),
            Fault::HeldUp if path.contains("-ledger") => None,
            fault @ Fault::LargerThan(limit) => (body.len() > limit).then_some(fault),
            _ => record.fault.take(),
        };
        record.strikes += usize::from(fault.is_some());
        fault
    }

    async fn forward(&self, method: Method, uri: &Uri, body: &str) -> Reply {
        let request = self.http.request(method, self.upstream.join(&uri.to_string()).unwrap());
        let response = request
            .header("content-type", "application/json")
            .body(body.to_owned())
            .send()
            .await
            .unwrap();
        let (status, reply) = (response.status(), response.json::<Value>().await.unwrap());
        self.record
            .lock()
            .unwrap()
            .items
            .extend(reply["items"].as_array().into_iter().flatten().cloned());
        (status, Json(reply))
    }
}

async fn answer(
    State(shared): State<Arc<Shared>>,
    method: Method,
    uri: Uri,
    body: String,
) -> Reply {
    let failure = |status: u16| json!({ "status": status, "error": { "type": "injected" } });
    let refuse = |status| (StatusCode::from_u16(status).unwrap(), Json(failure(status)));
    match shared.strike(uri.path(), &body) {
        None => shared.forward(method, &uri, &body).await,
        Some(Fault::Request(status) | Fault::Always(status)) => refuse(status),
        Some(Fault::LargerThan(_)) => refuse(413),
        Some(Fault::FirstItem(status)) => {
            let mut reply =
                shared.forward(method, &uri, body.splitn(3, '\n').last().unwrap()).await;
            reply.1["items"].as_array_mut().unwrap().insert(0, json!({ "index": failure(status) }));
            reply
        }
        Some(Fault::LostReply) => {
            let _lost = shared.forward(method, &uri, &body).await;
            std::future::pending().await
        }
        Some(Fault::HeldUp | Fault::Stalled) => {
            shared.released.notified().await;
            shared.forward(method, &uri, &body).await
        }
        Some(Fault::Rewritten(from, to)) => {
            shared.forward(method, &uri, &body.replace(from, to)).await
        }
        Some(Fault::LostPage) => {
            let _lost = shared.forward(method, &uri, &body).await;
            refuse(504)
        }
        Some(Fault::TimedOutPage) => {
            let mut reply = shared.forward(method, &uri, &body).await;
            reply.1["timed_out"] = true.into();
            reply.1["hits"]["hits"] = json!([]);
            reply
        }
        Some(Fault::Mentioning(_)) => refuse(500),
        Some(Fault::SignInRefused) => refuse(401),
        Some(Fault::Banner(change)) => {
            let mut reply = shared.forward(method, &uri, &body).await;
            change(&mut reply.1);
            reply
        }
    }
}

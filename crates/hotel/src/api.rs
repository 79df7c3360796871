use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroU16;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::routing::{get, post};
use rowrelay_cache::Counter;
use rowrelay_change::Capture;
use rowrelay_diagnosis::Servers;
use rowrelay_engine::Arrivals;
use rowrelay_mysql::Database;
use rowrelay_web::{Limits, Origin, Server, assets, body_limit, limited};
use secrecy::SecretString;
use serde::Deserialize;
use tokio::sync::{Notify, Semaphore};
use tokio_util::sync::CancellationToken;

use crate::writer::Writer;
use crate::{Index, admin, idempotency, openapi, page, search};

/// Several times the longest hotel, even with every character escaped.
const BODY_BYTES: usize = 64 << 10;
const BATCH_BYTES: usize = 4 << 20;
/// Beyond the wait. A write's own limits end it well before this.
const REQUEST_TIME: Duration = Duration::from_secs(30);
/// How many writes may wait for their turn, beside the requests in flight.
const WAITING_WRITES: usize = 512;

/// The `[hotel_api]` section of the config.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub listen: Vec<SocketAddr>,
    allowed_origins: Vec<Origin>,
    /// Whether reads and searches need no token.
    public_reads: bool,
    /// How long `?wait=true` waits.
    wait_seconds: u16,
    max_in_flight: NonZeroU16,
}

impl Default for Settings {
    fn default() -> Self {
        // Existing admin pages call the first port, and existing search pages the second.
        let listen = [8099, 8089].map(|port| (Ipv4Addr::LOCALHOST, port).into());
        let max_in_flight = const { NonZeroU16::new(512).unwrap() };
        Self {
            listen: listen.into(),
            allowed_origins: Vec::new(),
            public_reads: false,
            wait_seconds: 5,
            max_in_flight,
        }
    }
}

/// What the API reads and writes.
pub struct Backends {
    pub database: Database,
    /// Notified after each commit, to wake a relay in the same process.
    pub committed: Arc<Notify>,
    pub counter: Option<Counter>,
    pub index: Option<Index>,
    /// What `?wait=true` waits for, and how changes get there.
    pub stores: Vec<Arrivals>,
    pub capture: Capture,
    /// They are asked when a wait runs out.
    pub servers: Servers,
}

pub(crate) struct App {
    pub(crate) backends: Backends,
    pub(crate) writer: Arc<Writer>,
    pub(crate) wait_limit: Duration,
    /// Lets one search at a time report the foreign documents that it has met.
    pub(crate) healing: Semaphore,
}

pub(crate) type Shared = State<Arc<App>>;

/// The hotel API, with its sockets open.
pub struct Api {
    server: Server,
    app: Arc<App>,
    max_in_flight: usize,
}

impl Api {
    /// Opens the sockets without touching MySQL, so that the API starts while it is down.
    pub async fn bind(
        settings: &Settings,
        token: Option<SecretString>,
        mut backends: Backends,
    ) -> anyhow::Result<Self> {
        // However many requests wait for MySQL, the engine keeps its connections.
        backends.database = backends.database.with_own_pool();
        let max_in_flight = settings.max_in_flight.get().into();
        let (database, committed) = (backends.database.clone(), backends.committed.clone());
        let writer = Arc::new(Writer::new(database, committed, max_in_flight)?);
        let mut server =
            Server::bind(&settings.listen, token.as_ref(), &settings.allowed_origins).await?;
        if settings.public_reads {
            server.make_public(is_read);
        }
        for address in server.addresses() {
            tracing::info!(%address, "hotel API listening");
        }
        let app = Arc::new(App {
            backends,
            writer,
            wait_limit: Duration::from_secs(settings.wait_seconds.into()),
            healing: Semaphore::new(1),
        });
        Ok(Self { server, app, max_in_flight })
    }

    /// Serves until `shutdown`, then finishes the writes it has accepted.
    pub async fn serve(self, shutdown: CancellationToken) -> anyhow::Result<()> {
        let limits = Limits {
            in_flight: self.max_in_flight,
            // Each of them holds a connection, and other clients need some too.
            aside: WAITING_WRITES.min(self.server.max_connections() / 2),
            time: self.app.wait_limit + REQUEST_TIME,
        };
        let routes = limited(routes().with_state(self.app.clone()), limits);
        let expiry = shutdown.run_until_cancelled(idempotency::expire(&self.app.backends.database));
        let open = assets(page::FILES).merge(openapi::routes());
        let (served, _) = tokio::join!(self.server.serve(routes, open, shutdown.clone()), expiry);
        self.app.writer.finish().await;
        served
    }
}

fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/hotel", post(admin::create).put(admin::edit))
        .route("/hotel/{id}", get(admin::read).patch(admin::patch).delete(admin::delete))
        .route("/hotel/list", get(admin::list).post(search::list))
        .route("/hotel/filters", post(search::filters))
        .route("/hotel/suggestion", get(search::suggestion::suggestion))
        .layer(body_limit(BODY_BYTES))
        .route("/hotel/batch", post(admin::create_many).layer(body_limit(BATCH_BYTES)))
}

fn is_read(request: &Request) -> bool {
    request.method().is_safe()
        || (request.method() == "POST"
            && matches!(request.uri().path(), "/hotel/list" | "/hotel/filters"))
}

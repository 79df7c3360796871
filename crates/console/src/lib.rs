//! The console role: the page, its API, the metrics and the probes.

mod api;
mod flow;
mod latest;
mod paging;
mod prometheus;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use futures::future::BoxFuture;
use metrics_exporter_prometheus::PrometheusHandle;
use rowrelay_diagnosis::{Setup, check_migrations};
use rowrelay_mysql::Database;
use rowrelay_runtime::{keep_trying, within};
use rowrelay_transport::Transport;
use rowrelay_web::{Origin, Server, assets};
use secrecy::SecretString;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use self::flow::Flow;
use self::latest::Latest;

const READY_LIMIT: Duration = Duration::from_secs(3);
const PAGE: &[(&str, &str)] = &[
    ("/", include_str!("page/index.html")),
    ("/console.css", include_str!("page/console.css")),
    ("/api.js", include_str!("page/api.js")),
    ("/chart.js", include_str!("page/chart.js")),
    ("/console.js", include_str!("page/console.js")),
    ("/dom.js", include_str!("page/dom.js")),
    ("/findings.js", include_str!("page/findings.js")),
    ("/letters.js", include_str!("page/letters.js")),
    ("/lookup.js", include_str!("page/lookup.js")),
    ("/pager.js", include_str!("page/pager.js")),
    ("/pipeline.js", include_str!("page/pipeline.js")),
    ("/progress.js", include_str!("page/progress.js")),
    ("/trace.js", include_str!("page/trace.js")),
    ("/words.js", include_str!("page/words.js")),
];

/// `[console]`.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub listen: SocketAddr,
    allowed_origins: Vec<Origin>,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings { listen: (Ipv4Addr::LOCALHOST, 8098).into(), allowed_origins: Vec::new() }
    }
}

/// The installation that the console shows.
pub struct Subject {
    /// The config's `name`.
    pub name: String,
    pub database: Database,
    pub transport: Arc<dyn Transport>,
    /// The names of the migrations that its database must have had.
    pub migrations: Vec<&'static str>,
    /// The config's `trace`. Rates and lag are measured from the trace.
    pub is_traced: bool,
    /// Describes it anew each time, since tables come and go.
    pub setup: Box<dyn Fn() -> BoxFuture<'static, Result<Setup>> + Send + Sync>,
}

struct Console {
    subject: Subject,
    flow: Flow,
    prometheus: PrometheusHandle,
    latest: Latest,
}

/// Opens the socket and starts recording metrics. The future that it returns serves them.
pub async fn bind(
    subject: Subject,
    settings: &Settings,
    token: Option<&SecretString>,
    shutdown: CancellationToken,
) -> Result<impl Future<Output = Result<()>> + use<>> {
    let server = Server::bind(&[settings.listen], token, &settings.allowed_origins).await?;
    tracing::info!(address = %server.addresses()[0], "console listening");
    let console = Arc::new(Console {
        subject,
        flow: Flow::default(),
        prometheus: prometheus::install()?,
        latest: Latest::default(),
    });
    let guarded =
        api::routes().route("/metrics", get(prometheus::scrape)).with_state(console.clone());
    let open = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .with_state(console.clone())
        .merge(assets(PAGE));
    Ok(async move {
        let follow = async {
            if console.subject.is_traced {
                let follow = || console.flow.follow(&*console.subject.transport);
                keep_trying("following the trace", &shutdown, follow).await;
            }
        };
        let background = shutdown.run_until_cancelled(async {
            tokio::join!(follow, prometheus::tend(&console.prometheus))
        });
        let (served, _) = tokio::join!(server.serve(guarded, open, shutdown.clone()), background);
        served
    })
}

/// Only MySQL counts. A process must keep taking the application's writes while the rest is down.
async fn ready(State(console): State<Arc<Console>>) -> (StatusCode, &'static str) {
    let Subject { database, migrations, .. } = &console.subject;
    match within(READY_LIMIT, "MySQL", check_migrations(database, migrations)).await {
        Ok(()) => (StatusCode::OK, "ready\n"),
        Err(_) => (StatusCode::SERVICE_UNAVAILABLE, "MySQL is out of reach, or not migrated\n"),
    }
}

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, ensure};
use axum::Router;
use axum::http::StatusCode;
use futures::future::join_all;
use secrecy::SecretString;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::connections::Connections;
use crate::guard::Guard;
use crate::{Origin, Problem, files};

/// How long shutdown waits for open requests. A client that stalls must not hold it up for ever.
const GRACE: Duration = Duration::from_secs(5);

/// Bound sockets together with their guard, so that nothing can be served unguarded.
pub struct Server {
    listeners: Vec<TcpListener>,
    addresses: Vec<SocketAddr>,
    guard: Guard,
    max_connections: u32,
}

impl Server {
    /// Refuses what [`Server::bind`] would, short of an address that is taken.
    pub fn check(listen: &[SocketAddr], token: Option<&SecretString>) -> anyhow::Result<()> {
        ensure!(!listen.is_empty(), "`listen` is empty: give it at least one address");
        Guard::new(listen, token, &[]).map(drop)
    }

    /// Refuses any address beyond loopback unless there is a token.
    pub async fn bind(
        listen: &[SocketAddr],
        token: Option<&SecretString>,
        allowed_origins: &[Origin],
    ) -> anyhow::Result<Self> {
        Self::check(listen, token)?;
        let guard = Guard::new(listen, token, allowed_origins)?;
        let (mut listeners, mut addresses) = (Vec::new(), Vec::new());
        for address in listen {
            let listener = TcpListener::bind(address).await.with_context(|| {
                format!("cannot listen on {address}: stop what is using it, or change `listen`")
            })?;
            addresses.push(listener.local_addr()?);
            listeners.push(listener);
        }
        Ok(Self { listeners, addresses, guard, max_connections: files::reserve_for_connections() })
    }

    /// Lets these requests in without the token.
    pub fn make_public(&mut self, is_public: fn(&axum::extract::Request) -> bool) {
        self.guard.is_public = is_public;
    }

    /// The addresses as bound, with the real port in place of port 0.
    pub fn addresses(&self) -> &[SocketAddr] {
        &self.addresses
    }

    /// How many connections it keeps open at most, which depends on the process's limit on files.
    pub fn max_connections(&self) -> usize {
        self.max_connections as usize
    }

    /// Serves until `shutdown`, then lets open requests finish.
    ///
    /// Anyone may call `open`, so it must hold no data and change nothing.
    pub async fn serve(
        self,
        router: Router,
        open: Router,
        shutdown: CancellationToken,
    ) -> anyhow::Result<()> {
        let router = router
            .fallback(async || Problem::new(StatusCode::NOT_FOUND, "there is no such route"))
            .method_not_allowed_fallback(async || {
                let detail = "this route takes only the methods in the `Allow` header";
                Problem::new(StatusCode::METHOD_NOT_ALLOWED, detail)
            });
        let router = self.guard.protect(router).merge(open);

        let connections = Connections::new(self.max_connections, router, shutdown.clone());
        let accepting = self.listeners.into_iter().map(|listener| connections.accept(listener));
        shutdown.run_until_cancelled(join_all(accepting)).await;
        if tokio::time::timeout(GRACE, connections.closed()).await.is_err() {
            tracing::warn!("shutting down with HTTP requests still open");
        }
        Ok(())
    }
}

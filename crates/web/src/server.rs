use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, ensure};
use axum::Router;
use axum::http::StatusCode;
use axum::serve::ListenerExt;
use futures::future::try_join_all;
use secrecy::SecretString;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::guard::Guard;
use crate::{Origin, Problem};

/// How long shutdown waits for open requests. A client that stalls must not hold it up for ever.
const GRACE: Duration = Duration::from_secs(5);

/// Bound sockets together with their guard, so that nothing can be served unguarded.
pub struct Server {
    listeners: Vec<TcpListener>,
    addresses: Vec<SocketAddr>,
    guard: Guard,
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
        Ok(Self { listeners, addresses, guard })
    }

    /// Lets these requests in without the token.
    pub fn make_public(&mut self, is_public: fn(&axum::extract::Request) -> bool) {
        self.guard.is_public = is_public;
    }

    /// The addresses as bound, with the real port in place of port 0.
    pub fn addresses(&self) -> &[SocketAddr] {
        &self.addresses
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

        let servers = self.listeners.into_iter().map(|listener| {
            let listener = listener.tap_io(|stream| {
                // Only latency depends on it.
                stream.set_nodelay(true).ok();
            });
            axum::serve(listener, router.clone())
                .with_graceful_shutdown(shutdown.clone().cancelled_owned())
                .into_future()
        });
        let out_of_grace = async {
            shutdown.cancelled().await;
            tokio::time::sleep(GRACE).await;
        };
        tokio::select! {
            served = try_join_all(servers) => { served.context("cannot serve HTTP")?; }
            () = out_of_grace => tracing::warn!("shutting down with HTTP requests still open"),
        }
        Ok(())
    }
}

//! Serves a bounded number of connections, and closes those whose clients stall.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::{HeaderValue, Request, header};
use axum::serve::Listener;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

use crate::peer::Peers;

/// This also ends a connection that is idle between requests.
const HEADER_LIMIT: Duration = Duration::from_secs(20);
const BUFFER_BYTES: usize = 64 << 10;
const EVICT_EVERY: Duration = Duration::from_millis(20);

/// The open connections of one server, on all of its addresses.
pub(crate) struct Connections {
    limit: u32,
    free: Arc<Semaphore>,
    peers: Peers,
    router: Router,
    shutdown: CancellationToken,
}

impl Connections {
    pub(crate) fn new(limit: u32, router: Router, shutdown: CancellationToken) -> Arc<Self> {
        let free = Arc::new(Semaphore::new(limit as usize));
        Arc::new(Self { limit, free, peers: Peers::default(), router, shutdown })
    }

    /// Accepts connections until it is dropped.
    pub(crate) async fn accept(self: &Arc<Self>, mut listener: TcpListener) {
        loop {
            // This `accept` logs a failure and tries again.
            let (stream, _) = Listener::accept(&mut listener).await;
            let permit = self.make_room().await;
            tokio::spawn(self.clone().serve(stream, permit));
        }
    }

    /// Waits until every connection has closed.
    pub(crate) async fn closed(&self) {
        drop(self.free.acquire_many(self.limit).await);
    }

    /// A plain limit would let stalled clients shut out all others, so they give way to new ones.
    async fn make_room(&self) -> OwnedSemaphorePermit {
        loop {
            if self.is_full() {
                self.peers.evict_one();
            }
            if let Ok(Ok(permit)) = timeout(EVICT_EVERY, self.free.clone().acquire_owned()).await {
                return permit;
            }
        }
    }

    fn is_full(&self) -> bool {
        self.free.available_permits() == 0
    }

    async fn serve(self: Arc<Self>, stream: TcpStream, _permit: OwnedSemaphorePermit) {
        // Only latency depends on it.
        stream.set_nodelay(true).ok();
        let peer = self.peers.add();
        let service = service_fn(|mut request: Request<Incoming>| {
            let (connections, peer) = (self.clone(), peer.clone());
            peer.stop_waiting();
            request.extensions_mut().insert(peer.clone());
            async move {
                let mut response = connections.router.clone().oneshot(request).await?;
                if connections.is_full() {
                    // Clients that are never silent must take turns with those not yet accepted.
                    let close = HeaderValue::from_static("close");
                    response.headers_mut().insert(header::CONNECTION, close);
                }
                peer.start_waiting();
                Ok::<_, Infallible>(response)
            }
        });
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(HEADER_LIMIT).max_buf_size(BUFFER_BYTES);
        let mut connection = pin!(http.serve_connection(TokioIo::new(stream), service));
        tokio::select! {
            // What the client has already sent is read before it is judged to be silent.
            biased;
            _ = connection.as_mut() => return,
            () = peer.given_up() => return,
            () = self.shutdown.cancelled() => connection.as_mut().graceful_shutdown(),
        }
        connection.await.ok();
    }
}

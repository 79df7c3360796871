//! A reverse proxy as operators put in front of a page: it ends TLS, and strips a path prefix.

use std::net::SocketAddr;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::http::{Response, StatusCode, header};
use axum::serve::Listener;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use url::Url;

const PREFIX: &str = "/tools/rowrelay";

/// The `Host` that a proxy passes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Host {
    /// The one that the browser sent, as Caddy, Traefik and an ingress do.
    Kept,
    /// The server's own address, as nginx does by default.
    Rewritten,
}

/// It serves until it is dropped, and never redirects.
pub struct Front {
    /// It has no trailing slash. The tests' browser resolves its name to loopback.
    pub url: Url,
    serving: JoinHandle<()>,
}

struct TlsListener(TcpListener, TlsAcceptor);

impl Front {
    pub async fn new(upstream: &Url, host: Host, tls: TlsAcceptor) -> Front {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("https://front.test:{}{PREFIX}", listener.local_addr().unwrap().port());
        let http =
            reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        let (http, upstream) = (http.build().unwrap(), upstream.clone());
        let router = Router::new().fallback(move |request: Request| {
            forward(http.clone(), upstream.clone(), host, request)
        });
        let serving = async { axum::serve(TlsListener(listener, tls), router).await.unwrap() };
        Front { url: url.parse().unwrap(), serving: tokio::spawn(serving) }
    }

    /// As `allowed_origins` takes it.
    pub fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }
}

impl Drop for Front {
    fn drop(&mut self) {
        self.serving.abort();
    }
}

async fn forward(
    http: reqwest::Client,
    mut url: Url,
    host: Host,
    request: Request,
) -> Result<Response<Body>, StatusCode> {
    let (mut head, body) = request.into_parts();
    url.set_path(head.uri.path().strip_prefix(PREFIX).ok_or(StatusCode::NOT_FOUND)?);
    url.set_query(head.uri.query());
    if host == Host::Rewritten {
        head.headers.remove(header::HOST);
    }
    let body = to_bytes(body, usize::MAX).await.or(Err(StatusCode::BAD_REQUEST))?;
    let answer = http.request(head.method, url).headers(head.headers).body(body).send().await;
    Ok(Response::from(answer.or(Err(StatusCode::BAD_GATEWAY))?).map(Body::new))
}

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (stream, address) = Listener::accept(&mut self.0).await;
            if let Ok(stream) = self.1.accept(stream).await {
                return (stream, address);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

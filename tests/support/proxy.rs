//! A TCP proxy in front of a real server, to break and restore the link.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};
use url::Url;

use super::servers::Server;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Open,
    /// Closes every connection, and each new one at once.
    Cut,
    /// Swallows both directions and closes nothing. Those connections stay dead for good.
    HalfOpen,
    /// The server gets the requests; the client never gets the replies.
    LosingReplies,
    /// Each reply is held back for this long.
    Slow(Duration),
}

pub struct Proxy {
    pub server: Server,
    /// The server's URL, with the proxy's port.
    pub url: Url,
    shared: Arc<Shared>,
    accepting: JoinHandle<()>,
}

struct Shared {
    upstream: Mutex<String>,
    link: watch::Sender<Link>,
    swallowed: AtomicUsize,
    broken: AtomicUsize,
    accepted: AtomicUsize,
    closed: AtomicUsize,
}

impl Proxy {
    pub async fn new(server: Server, mut url: Url) -> Proxy {
        let upstream = Mutex::new(address(&url));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        url.set_host(Some("127.0.0.1")).unwrap();
        url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
        let shared = Arc::new(Shared {
            upstream,
            link: watch::Sender::new(Link::Open),
            swallowed: AtomicUsize::new(0),
            broken: AtomicUsize::new(0),
            accepted: AtomicUsize::new(0),
            closed: AtomicUsize::new(0),
        });
        let accepting = tokio::spawn(accept(listener, shared.clone()));
        Proxy { server, url, shared, accepting }
    }

    pub fn set(&self, link: Link) {
        self.shared.link.send_replace(link);
    }

    /// Sends new connections to another server, as a name does that is moved in a failover.
    pub fn aim(&self, url: &Url) {
        *self.shared.upstream.lock().unwrap() = address(url);
    }

    /// Bytes thrown away so far: the proof that a fault struck.
    pub fn swallowed(&self) -> usize {
        self.shared.swallowed.load(Ordering::Relaxed)
    }

    /// How often a connection has been cut, or one of its directions has died.
    pub fn broken(&self) -> usize {
        self.shared.broken.load(Ordering::Relaxed)
    }

    /// How many connections clients have ever made.
    pub fn accepted(&self) -> usize {
        self.shared.accepted.load(Ordering::Relaxed)
    }

    /// How many connections are open now.
    pub fn open(&self) -> usize {
        let closed = self.shared.closed.load(Ordering::Relaxed);
        self.accepted() - closed
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.accepting.abort();
    }
}

fn address(url: &Url) -> String {
    format!("{}:{}", url.host_str().unwrap(), url.port_or_known_default().unwrap())
}

async fn accept(listener: TcpListener, shared: Arc<Shared>) {
    let mut connections = JoinSet::new();
    while let Ok((client, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        shared.accepted.fetch_add(1, Ordering::Relaxed);
        let (upstream, shared) = (shared.upstream.lock().unwrap().clone(), shared.clone());
        connections.spawn(async move {
            join(client, upstream, shared.clone()).await.ok();
            shared.closed.fetch_add(1, Ordering::Relaxed);
        });
    }
}

async fn join(client: TcpStream, upstream: String, shared: Arc<Shared>) -> std::io::Result<()> {
    let server = TcpStream::connect(upstream).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let ((from_client, to_client), (from_server, to_server)) =
        (client.into_split(), server.into_split());
    let (mut link, one_left) = (shared.link.subscribe(), AtomicBool::new(false));
    tokio::select! {
        biased;
        _ = link.wait_for(|link| *link == Link::Cut) => {
            shared.broken.fetch_add(1, Ordering::Relaxed);
            Ok(())
        }
        result = pump(from_client, to_server, &shared, &one_left, &[Link::HalfOpen]) => result,
        result = pump(from_server, to_client, &shared, &one_left, &[Link::HalfOpen, Link::LosingReplies]) => result,
    }
}

async fn pump(
    mut from: OwnedReadHalf,
    mut to: OwnedWriteHalf,
    shared: &Shared,
    one_left: &AtomicBool,
    lossy: &[Link],
) -> std::io::Result<()> {
    let (mut buffer, mut dead) = (vec![0; 64 << 10], false);
    loop {
        let count = from.read(&mut buffer).await.unwrap_or(0);
        // A stream with a hole in it cannot resume.
        if !dead && lossy.contains(&shared.link.borrow()) {
            dead = true;
            shared.broken.fetch_add(1, Ordering::Relaxed);
        }
        let link = *shared.link.borrow();
        if let (Link::Slow(delay), true) = (link, lossy.contains(&Link::LosingReplies)) {
            tokio::time::sleep(delay).await;
        }
        match (count, dead) {
            // The other end is not told. Once it has left too, the sockets can go.
            (0, true) if !one_left.swap(true, Ordering::Relaxed) => std::future::pending().await,
            (0, _) => return Ok(()),
            (_, true) => drop(shared.swallowed.fetch_add(count, Ordering::Relaxed)),
            (_, false) => to.write_all(&buffer[..count]).await?,
        }
    }
}

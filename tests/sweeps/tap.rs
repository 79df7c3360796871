//! Counts what a server sends.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::io::{AsyncReadExt, AsyncWriteExt, copy};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use url::Url;

pub struct Tap {
    /// The server's URL, with the tap's port.
    pub url: Url,
    bytes: Arc<AtomicUsize>,
    _accepting: JoinSet<()>,
}

impl Tap {
    pub async fn new(mut url: Url) -> Tap {
        let upstream = url.socket_addrs(|| None).unwrap()[0];
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        url.set_host(Some("127.0.0.1")).unwrap();
        url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
        let (bytes, mut accepting) = (Arc::new(AtomicUsize::new(0)), JoinSet::new());
        let counted = bytes.clone();
        accepting.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                let server = TcpStream::connect(upstream).await.unwrap();
                connections.spawn(join(client, server, counted.clone()));
            }
        });
        Tap { url, bytes, _accepting: accepting }
    }

    pub fn bytes(&self) -> usize {
        self.bytes.load(Ordering::Relaxed)
    }
}

async fn join(mut client: TcpStream, mut server: TcpStream, bytes: Arc<AtomicUsize>) {
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
        (client.split(), server.split());
    let answer = async {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(count @ 1..) = from_server.read(&mut buffer).await {
            bytes.fetch_add(count, Ordering::Relaxed);
            to_client.write_all(&buffer[..count]).await.ok();
        }
    };
    tokio::select! {
        () = answer => {}
        _ = copy(&mut from_client, &mut to_server) => {}
    }
}

//! One client's connection.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use prost::Message;
use rowrelay_replication::Filter;
use rowrelay_runtime::within;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpStream;

use crate::admission::Seat;
use crate::buffer::Buffer;
use crate::frame;
use crate::packets::{Ack, Addressed, Get, Handshake, Kind, Packet, Reply, SignIn, Subscribe};
use crate::server::{Buffers, Fingerprint};
use crate::turn::Client;

const SIGN_IN_LIMIT: Duration = Duration::from_secs(5);
const IDLE_LIMIT: Duration = Duration::from_hours(1);
const WRITE_LIMIT: Duration = Duration::from_mins(1);

/// Answers one client's requests, in order.
pub struct Session {
    stream: BufReader<TcpStream>,
    seat: Seat,
    client: Client,
    buffers: Buffers,
    /// The client's own filter for each destination that it has narrowed.
    filters: HashMap<String, Filter>,
}

/// An error that the client is told of, with Canal's code for it.
#[derive(Debug, thiserror::Error)]
#[error("{1}")]
struct Refused(i32, String);

fn refused(text: impl Into<String>) -> anyhow::Error {
    Refused(400, text.into()).into()
}

impl Session {
    pub fn new(stream: TcpStream, seat: Seat, buffers: Buffers) -> Session {
        // Only latency depends on it.
        stream.set_nodelay(true).ok();
        let client = Client::new(seat.address);
        Session { stream: BufReader::new(stream), seat, client, buffers, filters: HashMap::new() }
    }

    pub async fn run(mut self, fingerprint: Fingerprint) {
        let Err(error) = self.converse(fingerprint).await;
        self.buffers.values().for_each(|buffer| buffer.leave(self.client));
        // Some clients reconnect in a tight loop, which must not fill the log.
        tracing::debug!(client = %self.client.address, error = format!("{error:#}"), "a Canal client's connection ended");
        if !error.is::<std::io::Error>() {
            let code = error.downcast_ref().map_or(400, |Refused(code, _)| *code);
            self.reply(code, error.to_string()).await.ok();
        }
    }

    async fn converse(&mut self, fingerprint: Fingerprint) -> Result<std::convert::Infallible> {
        within(SIGN_IN_LIMIT, "the client", self.sign_in(fingerprint)).await?;
        loop {
            let packet = within(IDLE_LIMIT, "the client", self.read()).await?;
            let awaits_reply = !matches!(packet.kind(), Kind::Ack | Kind::Rollback);
            match self.answer(&packet).await.map_err(anyhow::Error::downcast) {
                Ok(()) => {}
                Err(Ok(Refused(code, text))) if awaits_reply => self.reply(code, text).await?,
                // Clients roll back before they subscribe, and learn of the fault from that.
                Err(Ok(_)) if packet.kind() == Kind::Rollback => {}
                // The client would take a reply that it did not await for that of its next request.
                Err(Ok(refused)) => return Err(refused.into()),
                Err(Err(error)) => return Err(error),
            }
        }
    }

    async fn sign_in(&mut self, fingerprint: Fingerprint) -> Result<()> {
        let seed: [u8; 8] = rand::random();
        frame::write(
            &mut self.stream,
            Kind::Handshake,
            Handshake { seed: seed.into(), fingerprint: fingerprint.into() },
        )
        .await?;
        let packet = self.read().await?;
        if packet.kind() != Kind::SignIn {
            return Err(refused("a client must authenticate first"));
        }
        let request = SignIn::decode(packet.body.as_slice())?;
        self.seat.sign_in(&request, &seed).map_err(refused)?;
        if !request.destination.is_empty() && !request.client_id.is_empty() {
            self.subscribe(&request.destination, request.filter).await?;
        }
        self.reply(0, String::new()).await
    }

    async fn answer(&mut self, packet: &Packet) -> Result<()> {
        let (kind, body) = (packet.kind(), packet.body.as_slice());
        let Addressed { destination, client_id } = match kind {
            Kind::Subscribe | Kind::Unsubscribe | Kind::Get | Kind::Ack | Kind::Rollback => {
                Addressed::decode(body)?
            }
            _ => return Err(refused(format!("packet type={} is not supported", packet.kind))),
        };
        if destination.is_empty() || client_id.is_empty() {
            return Err(Refused(401, "destination or clientId is null".into()).into());
        }
        let buffer = self.buffer(&destination)?;
        match kind {
            Kind::Get => return self.get(&destination, &buffer, Get::decode(body)?).await,
            Kind::Ack => {
                return match Ack::decode(body)?.batch_id {
                    -1 => Ok(()),
                    0 => Err(Refused(402, "batchId should assign value".into()).into()),
                    id => buffer.acknowledge(self.client, id).map_err(refused),
                };
            }
            Kind::Rollback => {
                buffer.roll_back(self.client);
                return Ok(());
            }
            Kind::Subscribe => {
                self.subscribe(&destination, Subscribe::decode(body)?.filter).await?
            }
            _ => buffer.leave(self.client),
        }
        self.reply(0, String::new()).await
    }

    async fn subscribe(&mut self, destination: &str, filter: String) -> Result<()> {
        let buffer = self.buffer(destination)?;
        if filter.trim().is_empty() {
            self.filters.remove(destination);
        } else {
            // A long list of patterns takes a while to compile.
            let filter = tokio::task::spawn_blocking(|| Filter::try_from(filter)).await?;
            self.filters.insert(destination.to_owned(), filter.map_err(refused)?);
        }
        buffer.join(self.client).map_err(refused)
    }

    async fn get(&mut self, destination: &str, buffer: &Buffer, request: Get) -> Result<()> {
        let has_left = async {
            match self.stream.fill_buf().await {
                Ok([_, ..]) => std::future::pending().await,
                _ => std::io::Error::from(std::io::ErrorKind::UnexpectedEof),
            }
        };
        let (id, entries) = tokio::select! {
            biased;
            batch = buffer.take(self.client, &request, self.filters.get(destination)) => batch.map_err(refused)?,
            error = has_left => return Err(anyhow!(error)),
        };
        if rowrelay_runtime::taken_out("canal.cursor") {
            buffer.acknowledge(self.client, id).ok();
        }
        let written =
            within(WRITE_LIMIT, "the client", frame::write_batch(&mut self.stream, id, entries));
        // Nothing more can be said after half a frame.
        written.await.map_err(|error| std::io::Error::other(error).into())
    }

    fn buffer(&self, destination: &str) -> Result<Arc<Buffer>> {
        let unknown =
            || refused(format!("destination {destination:?} is not in Rowrelay's config"));
        self.buffers.get(destination).cloned().ok_or_else(unknown)
    }

    /// The Java client sends a packet only once its length, and any request before it, are
    /// acknowledged. The kernel would keep it waiting 40 ms for that.
    async fn read(&mut self) -> Result<Packet> {
        let hurry = |_stream: &BufReader<TcpStream>| {
            #[cfg(target_os = "linux")]
            _stream.get_ref().set_quickack(true).ok();
        };
        hurry(&self.stream);
        frame::read(&mut self.stream, hurry).await
    }

    async fn reply(&mut self, code: i32, message: String) -> Result<()> {
        let reply =
            frame::write(&mut self.stream, Kind::Reply, Reply { code: Some(code), message });
        within(SIGN_IN_LIMIT, "the client", reply).await
    }
}

//! The role: one listener, and a leader or a standby for each destination.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Once};
use std::time::Duration;

use anyhow::{Context, Result};
use prost::Message;
use rowrelay_replication::Source;
use rowrelay_runtime::{keep_trying, within};
use rowrelay_schema::Zone;
use rowrelay_state::activity::{Activities, Activity};
use secrecy::SecretString;
use sha1::{Digest, Sha1};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::admission::Admission;
use crate::buffer::Buffer;
use crate::leader::Leader;
use crate::packets::Handshake;
use crate::session::Session;
use crate::{Settings, frame};

const BIND_EVERY: Duration = Duration::from_millis(500);
const GREETING_LIMIT: Duration = Duration::from_secs(2);

/// What the processes of one installation know each other's listeners by.
pub type Fingerprint = [u8; 20];
/// Each destination's buffer, by its name.
pub type Buffers = Arc<HashMap<String, Arc<Buffer>>>;

/// The role that serves Canal's clients.
pub struct Server {
    pub settings: Settings,
    pub password: Option<SecretString>,
    pub source: Source,
    /// The config's `time_zone`.
    pub zone: Option<Zone>,
    pub activities: Arc<Activities>,
    pub shutdown: CancellationToken,
}

impl Server {
    pub async fn run(self) {
        let (mut leaders, mut buffers) = (JoinSet::new(), HashMap::new());
        for destination in &self.settings.destinations {
            let leader = Leader {
                destination: Arc::new(destination.clone()),
                source: self.source.clone(),
                zone: self.zone,
                buffer: Arc::default(),
                activity: self.activities.of(&destination.hop(), "read"),
                shutdown: self.shutdown.clone(),
            };
            buffers.insert(destination.name.clone(), leader.buffer.clone());
            leaders.spawn(leader.run());
        }
        let (buffers, activity) = (Arc::new(buffers), self.activities.of("canal", "listen"));
        let admission = Admission::new(self.settings.clone(), self.password.clone());
        let listen = || activity.track(self.listen(&admission, &buffers, &activity));
        let listening = keep_trying("listening for Canal clients", &self.shutdown, listen);
        tokio::join!(self.shutdown.run_until_cancelled(listening), leaders.join_all());
    }

    async fn listen(
        &self,
        admission: &Arc<Admission>,
        buffers: &Buffers,
        activity: &Activity,
    ) -> Result<Infallible> {
        let (address, fingerprint) = (self.settings.listen, self.fingerprint());
        let said = Once::new();
        let listener = loop {
            match TcpListener::bind(address).await {
                Err(_) if self.is_twin_listening().await => {
                    said.call_once(|| tracing::info!(%address, "standing by for the port"));
                    sleep(BIND_EVERY).await
                }
                bound => break bound.with_context(|| format!("cannot listen on {address}"))?,
            }
        };
        tracing::info!(address = %listener.local_addr()?, "serving Canal clients");
        activity.ready("listening");
        loop {
            let (stream, client) = listener.accept().await.context("cannot accept a connection")?;
            if let Some(seat) = admission.seat(client.ip()) {
                let session = Session::new(stream, seat, buffers.clone()).run(fingerprint);
                tokio::spawn(self.shutdown.clone().run_until_cancelled_owned(session));
            }
        }
    }

    /// Whether the port is held by a process of this installation, for which this one stands by.
    async fn is_twin_listening(&self) -> bool {
        let greeting = within(GREETING_LIMIT, "the port", async {
            let packet =
                frame::read(&mut TcpStream::connect(self.settings.listen).await?, |_| ()).await?;
            anyhow::Ok(Handshake::decode(packet.body.as_slice())?)
        });
        greeting.await.is_ok_and(|handshake| handshake.fingerprint == self.fingerprint())
    }

    fn fingerprint(&self) -> Fingerprint {
        let database = &self.source.database;
        Sha1::digest(format!("{} {}", database.owner(), database.name())).into()
    }
}

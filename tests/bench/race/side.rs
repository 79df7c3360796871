//! Those who race: Rowrelay on each transport, and the peers that `tests/interop/peers` drives.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::course::{Course, Work};
use super::results::Results;
use crate::canal::{self, Place};
use crate::fixture;
use crate::peer::{Driven, Peer, SMALL_HEAP};
use crate::support::process::Process;
use crate::support::servers::Server;
use crate::support::world::World;

const DEBEZIUM_VERSION: &str = "3.7.1.Final";
const PEER_INDEX: &str = "{name}-peer";

pub struct Side {
    pub results: Results,
    program: Program,
}

enum Program {
    /// Each lap has an installation of its own, so that all can read the same part of the binlog.
    Rowrelay { transport: &'static str, prepared: Vec<World> },
    /// One JVM runs every lap, and so stays warm.
    Peer(Box<Driven>),
}

/// One run of one side.
pub struct Lap {
    pub pid: u32,
    pub index: String,
    rowrelay: Option<(Process, World)>,
}

impl Side {
    /// All who can do this work, with Rowrelay first.
    pub async fn all(course: &Course) -> Vec<Side> {
        let wanted = std::env::var("ROWRELAY_BENCH_PEERS").unwrap_or("both".to_owned());
        let choices = ["both", "debezium", "canal", "none"];
        assert!(choices.contains(&wanted.as_str()), "ROWRELAY_BENCH_PEERS is one of {choices:?}");
        let mut sides = vec![Side::rowrelay("Rowrelay through RabbitMQ", "rabbitmq")];
        // A subscription needs RabbitMQ, and a first load does not use the transport.
        if matches!(course.work, Work::Index | Work::Latency) {
            sides.push(Side::rowrelay("Rowrelay, direct", "direct"));
        }
        if wanted == "both" || wanted == "debezium" {
            let peer = Peer::install("debezium", DEBEZIUM_VERSION).await;
            let folder = course.world.directory.path().to_str().unwrap();
            sides.push(Side::peer("Debezium", &peer, &["DebeziumRacer", folder]));
        }
        // Canal has no first load.
        if (wanted == "both" || wanted == "canal") && course.work != Work::Load {
            let peer = Peer::install("embedded", canal::VERSION).await;
            sides.push(Side::peer("Canal", &peer, &["CanalRacer"]));
        }
        sides
    }

    /// How many laps come before those that count. A JVM needs time to compile its code.
    pub fn warming_laps(&self) -> usize {
        if self.results.is_peer { 2 } else { 1 }
    }

    /// Each round has another side go first.
    pub fn in_turn(sides: &mut [Side], round: usize) -> impl Iterator<Item = &mut Side> {
        let (last, first) = sides.split_at_mut(round % sides.len());
        first.iter_mut().chain(last)
    }

    fn rowrelay(name: &'static str, transport: &'static str) -> Side {
        let program = Program::Rowrelay { transport, prepared: Vec::new() };
        Side { results: Results::new(name, false), program }
    }

    fn peer(name: &'static str, peer: &Peer, arguments: &[&str]) -> Side {
        let jvm = peer.java(&[&SMALL_HEAP, arguments].concat());
        Side { results: Results::new(name, true), program: Program::Peer(Box::new(jvm)) }
    }

    /// Gets the sides ready for this many laps, each of which will deliver all that is written
    /// from now on.
    pub async fn prepare(sides: &mut [Side], course: &Course, laps: usize) {
        // Every table is made before any side takes its place in the binlog, so that no lap has
        // to read another's migrations.
        for side in sides.iter_mut() {
            if let Program::Rowrelay { transport, prepared } = &mut side.program {
                for _ in 0..laps {
                    prepared.push(install(course, transport).await);
                }
            }
        }
        // A first load starts from nothing.
        for side in sides.iter_mut().filter(|_| course.work != Work::Load) {
            match &mut side.program {
                Program::Rowrelay { prepared, .. } => {
                    for installation in prepared {
                        run_until_current(course, installation).await;
                    }
                }
                Program::Peer(jvm) => _ = jvm.call(json!(["mark", source(course).await])).await,
            }
        }
    }

    pub async fn start(&mut self, course: &Course) -> Lap {
        match &mut self.program {
            Program::Rowrelay { prepared, .. } => {
                let installation = prepared.pop().unwrap();
                let (process, index) = (launch(&installation), installation.name.clone());
                Lap { pid: process.id(), index, rowrelay: Some((process, installation)) }
            }
            Program::Peer(jvm) => {
                let (world, index) = (&course.world, course.world.fill(PEER_INDEX));
                if course.queue.is_none() {
                    fixture::create_index(world, &index, &fixture::definition(world).await).await;
                }
                jvm.call(json!(["start", peer_lap(course, &index).await])).await;
                Lap { pid: jvm.child.id().unwrap(), index, rowrelay: None }
            }
        }
    }

    /// Waits until the side's start-up is over: Rowrelay is about to read, and a peer has its
    /// first batch in hand.
    pub async fn reading(&mut self, course: &Course, lap: &Lap) {
        if let Program::Peer(jvm) = &mut self.program {
            jvm.call(json!(["reading"])).await;
        }
        let line =
            if course.work == Work::Load { "loading the table" } else { "reading the binlog" };
        let started = Instant::now();
        while lap.rowrelay.as_ref().is_some_and(|(process, _)| !process.log().contains(line)) {
            assert!(started.elapsed() < Duration::from_secs(60), "the log lacks `{line}`");
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    /// What the lap delivered stays until the lap is dropped.
    pub async fn stop(&mut self, course: &Course, lap: &mut Lap) {
        if let Program::Peer(jvm) = &mut self.program {
            jvm.call(json!(["stop"])).await;
        }
        if let Some((process, _)) = &mut lap.rowrelay {
            assert!(process.terminate().await.success());
            let has_loaded = process.log().contains("loading the table");
            assert_eq!(has_loaded, course.work == Work::Load, "a load did the binlog's work");
        }
    }
}

/// An installation that follows the course's table, and has never run.
async fn install(course: &Course, transport: &str) -> World {
    let world = World::new().await;
    fixture::keep_sinks(&world, if course.queue.is_some() { &[] } else { &["search"] });
    world.set_transport(transport);
    world.edit_config(|config| {
        let table = config["table"][0].as_table_mut().unwrap();
        table["name"] = course.world.fill("{name}.tb_hotel").into();
        table["capture"] = "binlog".into();
        table.remove("core");
        if let Some(name) = course.queue.as_ref().map(|queue| queue.name.as_str()) {
            let subscription =
                json!({ "name": "feed", "exchange": name, "queues": { name: ["#"] } });
            config.insert("subscription".into(), toml::Value::try_from([subscription]).unwrap());
        }
    });
    world.migrate().await;
    world
}

/// Loads the empty table, and saves a place in the binlog.
async fn run_until_current(course: &Course, installation: &World) {
    let mut process = launch(installation);
    process.logged("reading the binlog").await;
    process.logged(if course.queue.is_some() { "consuming" } else { "loaded the table" }).await;
    installation.nothing_is_owed().await;
    assert!(process.terminate().await.success());
}

/// No side encrypts its connections, since Canal cannot.
fn launch(installation: &World) -> Process {
    let mut mysql = installation.url(Server::Mysql);
    mysql.set_query(Some("ssl-mode=disabled"));
    installation.rowrelay(&["run"]).env(Server::Mysql.variable(), mysql).spawn()
}

/// A `Racer.Source`.
async fn source(Course { world, .. }: &Course) -> Value {
    let (position, _) = Place::now(world).await.spellings(false);
    json!({ "port": world.url(Server::Mysql).port(), "database": world.name, "position": position })
}

/// A `Racer.Lap`. A backlog goes fastest in full batches, and a trickle soonest with no waiting.
async fn peer_lap(course: &Course, index: &str) -> Value {
    let url = match course.queue {
        Some(_) => course.world.url(Server::Rabbitmq),
        None => course.world.url(Server::Search).join(index).unwrap(),
    };
    let (linger_millis, in_flight) = if course.work == Work::Latency { (1, 2) } else { (20, 3) };
    json!({
        "source": source(course).await,
        "isLoad": course.work == Work::Load,
        "url": url.as_str(),
        "exchange": course.queue.as_ref().map(|queue| queue.name.as_str()),
        "batchRows": 2000,
        "lingerMillis": linger_millis,
        "batchesInFlight": in_flight,
    })
}

//! The hotel example under traffic, with one part left for the test to start and to break.

use fastrand::Rng;

use super::history::Doubts;
use super::traffic::{Route, Traffic};
use crate::support::process::{Launch, Process};
use crate::support::servers::Server;
use crate::support::wait::until;
use crate::support::world::World;

/// Leaves the processors to the system under test.
const MEAN_PAUSE_MS: u64 = 15;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Api,
    Relay,
    Consumer,
    Everything,
}

/// The fields are dropped in this order.
pub struct Stage {
    pub traffic: Traffic,
    _other_parts: Option<Process>,
    pub world: World,
    pub part: Part,
}

impl Stage {
    pub async fn without(part: Part) -> Stage {
        Stage::in_world(World::new().await, part).await
    }

    pub async fn in_world(world: World, part: Part) -> Stage {
        let world = world.with_hotels().await;
        world.set_automatic(false);
        let traffic = Traffic::new(&world, Route::Api, MEAN_PAUSE_MS, &mut seeded());
        let other_parts = part.other_roles().map(|roles| world.role(roles).spawn());
        if let Some(process) = other_parts.as_ref().filter(|_| !part.serves_api()) {
            traffic.aim(0, process.api().await);
        }
        Stage { traffic, _other_parts: other_parts, world, part }
    }

    pub async fn start(&self) -> Process {
        self.start_with(|launch| launch).await
    }

    /// Starts the missing part. If it serves the API, the traffic moves to it.
    pub async fn start_with(&self, adjust: impl FnOnce(Launch) -> Launch) -> Process {
        let process = adjust(self.world.role(self.part.roles())).spawn();
        if self.part.serves_api() {
            self.traffic.aim(0, process.api().await);
        }
        process
    }

    /// Waits until a write made from now on is in the index.
    pub async fn flowing(&self) {
        let id = self.traffic.next_hotel().await;
        let indexed = async || self.world.document(id).await.is_some_and(|hotel| hotel["id"] == id);
        until("a new hotel is indexed", indexed).await;
    }

    /// How every test ends: writes flow again, and once they stop, clients, table and index agree.
    pub async fn settle(&mut self) -> Doubts {
        self.traffic.advance(30).await;
        self.flowing().await;
        self.traffic.stop().await;
        self.world.hotels_agree().await;
        let parked = "SELECT COUNT(*) FROM rowrelay_parked";
        assert_eq!(self.world.number(&format!("{parked} WHERE cause = 'refused'")).await, 0);
        // A change from before the cache was claimed is read again, and its row may have been locked.
        until("no key is put off", async || self.world.number(parked).await == 0).await;
        let passes =
            self.world.number("SELECT COUNT(*) FROM rowrelay_sinks WHERE serving > 0").await;
        assert_eq!(passes, 0, "a pass over the table could have hidden a loss");
        let rows = self.world.hotel_rows().await;
        let names =
            rows.iter().map(|(id, row)| (id.parse().unwrap(), row["name"].as_str().unwrap()));
        self.traffic.history().check(names.collect()).1
    }

    /// Starts the missing part afresh, then settles.
    pub async fn recover(&mut self) -> Doubts {
        let _successor = self.start().await;
        self.settle().await
    }
}

impl Part {
    fn roles(self) -> &'static str {
        match self {
            Part::Api => "api",
            Part::Relay => "relay",
            Part::Consumer => "sinks",
            Part::Everything => "api,relay,sinks",
        }
    }

    fn other_roles(self) -> Option<&'static str> {
        match self {
            Part::Api => Some("relay,sinks"),
            Part::Relay => Some("api,sinks"),
            Part::Consumer => Some("api,relay"),
            Part::Everything => None,
        }
    }

    fn serves_api(self) -> bool {
        matches!(self, Part::Api | Part::Everything)
    }
}

/// Prints its seed, which a failed test shows.
pub fn seeded() -> Rng {
    let seed = std::env::var("ROWRELAY_TEST_SEED")
        .map_or_else(|_| fastrand::u64(..), |seed| seed.parse().unwrap());
    println!("ROWRELAY_TEST_SEED={seed}");
    Rng::with_seed(seed)
}

/// What Rowrelay says when it cannot reach the server.
pub fn complaint(server: Server) -> &'static str {
    match server {
        Server::Mysql => "cannot connect to MySQL",
        Server::Rabbitmq => "cannot connect to RabbitMQ",
        Server::Search => "cannot reach the search server",
        Server::Redis => "Redis",
    }
}

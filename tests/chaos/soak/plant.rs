//! Two processes in each role and a backfill, each with its own links to the servers, under traffic.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::time::Duration;

use fastrand::Rng;
use futures::future::join_all;
use tokio::sync::Mutex;

use super::accounts::{self, Accounts};
use super::baskets::{self, Baskets};
use super::canal::{self, CanalCopy};
use super::layout::{Format, Role, Store, Transport, Who};
use super::lookups::Lookups;
use super::primary::{self, Failover, Primary};
use super::topology::{self, Upheavals};
use super::{cluster, counts, disks, subscriber};
use crate::chaos::traffic::{Route, SHARDS, Traffic};
use crate::support::canal::Canal;
use crate::support::process::{Launch, Process};
use crate::support::proxy::Proxy;
use crate::support::servers::Server::{self, Mysql, Rabbitmq};
use crate::support::wait::{until, until_eq};
use crate::support::world::World;

/// About 85 writes a second in all.
const MEAN_PAUSE_MS: u64 = 250;

/// Each lock gives one fault at a time its turn. The fields are dropped in this order.
pub struct Plant {
    pub transport: Transport,
    pub traffic: Vec<Traffic>,
    pub baskets: Baskets,
    pub accounts: Accounts,
    pub lookups: Lookups,
    pub processes: HashMap<Who, Mutex<Option<Process>>>,
    /// Where each instance of that role listens.
    pub canals: [Canal; 2],
    pub canal_copy: RefCell<CanalCopy>,
    pub links: HashMap<(Who, Server), Links>,
    pub servers: HashMap<Server, Mutex<()>>,
    /// The store that is backfilled all through this round.
    pub backfilled: Store,
    /// The stores that get rows read from MySQL in this round, and not only the changes.
    pub refreshed: RefCell<HashSet<Store>>,
    pub backfills: Cell<usize>,
    pub sightings: Cell<usize>,
    /// What the names of each cache's versions and tally start with.
    pub bookkeeping: HashMap<Store, String>,
    pub upheavals: Upheavals,
    /// How often a primary of Redis was restarted or replaced.
    pub redis_losses: Cell<usize>,
    /// Whether Redis may have lost writes in this round.
    pub lost_tail: Cell<bool>,
    /// How often a published count was held to its rows after the first of those losses.
    pub counts_after_losses: Cell<usize>,
    /// How MySQL has failed over in this round.
    pub failover: Cell<Option<Failover>>,
    pub world: World,
    /// With `None`, MySQL is the stack's.
    pub primary: Option<Primary>,
}

/// From one process to each node of a server.
pub struct Links {
    pub proxies: Vec<Proxy>,
    pub turn: Mutex<()>,
}

impl Plant {
    pub async fn start(transport: Transport, rng: &mut Rng) -> Plant {
        let mut world = World::alone().await;
        world.directory.disable_cleanup(true);
        println!("If it fails, the logs stay in {}.", world.directory.path().display());
        if let Some(redis) = world.deployment() {
            topology::heal(redis).await;
        }
        if disks::are_small() {
            disks::watch_search_disk(&world).await;
        }
        let primary = match primary::is_replaceable() {
            true => Some(Primary::start(&mut world).await),
            false => None,
        };
        let canals = [configure(&world, transport).await, Canal::reserve()];
        let mut links = HashMap::new();
        let to_each = |who| proxied(&world, transport).map(move |server| (who, server));
        for (who, server) in transport.instances().flat_map(to_each) {
            let mut urls = match (server, &primary) {
                (Rabbitmq, _) => cluster::nodes(),
                (Mysql, Some(primary)) => vec![primary.url(&world).await],
                _ => vec![world.url(server)],
            };
            rng.fork().shuffle(&mut urls);
            let proxies = join_all(urls.into_iter().map(|url| Proxy::new(server, url))).await;
            links.insert((who, server), Links { proxies, turn: Mutex::default() });
        }
        let mut plant = Plant {
            transport,
            traffic: vec![Traffic::new(&world, Route::Api, MEAN_PAUSE_MS, rng)],
            baskets: Baskets::new(&world),
            accounts: Accounts::default(),
            lookups: Lookups::default(),
            processes: transport.instances().map(|who| (who, Mutex::default())).collect(),
            canals,
            canal_copy: RefCell::default(),
            links,
            servers: Server::ALL.map(|server| (server, Mutex::default())).into(),
            backfilled: Store::ALL[0],
            refreshed: RefCell::default(),
            backfills: Cell::default(),
            sightings: Cell::default(),
            bookkeeping: HashMap::new(),
            upheavals: Upheavals::default(),
            redis_losses: Cell::default(),
            lost_tail: Cell::default(),
            counts_after_losses: Cell::default(),
            failover: Cell::default(),
            world,
            primary,
        };
        plant.first_load().await;
        plant.bookkeeping = counts::find_bookkeeping(&plant.world).await;
        for route in [Route::Payload, Route::KeyOnly, Route::Binlog] {
            let traffic = Traffic::new(&plant.world, route, MEAN_PAUSE_MS, rng);
            plant.traffic.push(traffic.with_rivals(rng));
        }
        plant.traffic.push(Traffic::new(&plant.world, Route::Sharded, MEAN_PAUSE_MS, rng));
        plant.baskets.start(rng);
        plant.changes_flow().await;
        plant
    }

    /// A source opens a sink's channel for its first change, and a fault before that could lose nothing.
    async fn changes_flow(&self) {
        for store in Store::of(Format::Hash) {
            let rows =
                async || self.world.redis_keys(&store.key(&self.world, "[0-9]*")).await.len();
            until("changes reach each cache of hashes", async || rows().await > 1).await;
        }
    }

    async fn first_load(&self) {
        let _paused = self.traffic[0].pause().await;
        for who in self.transport.instances().filter(|(role, _)| *role != Role::Backfill) {
            *self.processes[&who].lock().await = Some(self.spawn(who, None).await);
        }
        let fed = "SELECT COUNT(*) FROM rowrelay_sinks s WHERE feed IS NOT NULL
            OR (SELECT COUNT(DISTINCT capture) FROM rowrelay_inputs i WHERE i.sink = s.sink)
                = IF(s.sink LIKE '%-baskets', 2, 1)";
        let sinks = self.transport.sinks().len() as i64;
        until_eq("every sink is fed", sinks, async || self.world.number(fed).await).await;
        let cursors = "SELECT COUNT(*) FROM rowrelay_cursors";
        until_eq("the destination has a cursor", 1, async || self.world.number(cursors).await)
            .await;
        join_all(Store::ALL.map(|store| self.backfill(store))).await;
        until_eq("status has no finding", Vec::<String>::new(), async || {
            self.world.findings().await
        })
        .await;
    }

    /// It freezes at `step`, after passing it a few times.
    pub async fn spawn(&self, who @ (role, instance): Who, step: Option<&str>) -> Process {
        let command = match role {
            Role::Backfill => self.slow_backfill(),
            Role::Canal => self.world.role(role.argument()).listening(&self.canals[instance]),
            _ => self.world.role(role.argument()),
        };
        // A backfill of a small table has only one chunk.
        let (launch, passes) =
            (self.linked(who, command), if role == Role::Backfill { 0 } else { 2 });
        let process =
            step.iter().fold(launch, |launch, step| launch.freeze_at(step, passes)).spawn();
        if role == Role::Api {
            self.traffic[0].aim(instance, process.api().await);
        }
        process
    }

    fn linked(&self, who: Who, launch: Launch) -> Launch {
        proxied(&self.world, self.transport).fold(launch, |launch, server| {
            let proxies = &self.links[&(who, server)].proxies;
            let urls: Vec<_> = proxies.iter().map(|proxy| proxy.url.as_str()).collect();
            launch.env(server.variable(), urls.join(","))
        })
    }

    fn slow_backfill(&self) -> Launch {
        let (table, sink) = (self.backfilled.table, self.backfilled.argument(&self.world));
        self.world.rowrelay(&["backfill", table, "--sink", &sink, "--rate", "1000"])
    }

    /// A run that a fault ends is resumed by the next.
    pub async fn keep_backfilling(&self) -> Infallible {
        let who = (Role::Backfill, 0);
        loop {
            let mut process = self.processes[&who].lock().await;
            let ended = process.as_mut().map(Process::ended);
            if let Some(Some(status)) = ended {
                let finished = matches!(status.code(), Some(0 | 1));
                self.backfills.update(|count| count + usize::from(finished));
            }
            if ended != Some(None) {
                *process = Some(self.spawn(who, None).await);
            }
            drop(process);
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    }

    /// While the writers still run, so that it is no more than another backfill under load.
    pub async fn finish_backfill(&self) {
        self.processes[&(Role::Backfill, 0)].lock().await.take();
        self.backfill(self.backfilled).await;
    }

    pub async fn backfill(&self, store: Store) {
        let arguments = ["backfill", store.table, "--sink", &store.argument(&self.world)];
        let finished = self.world.rowrelay(&arguments).finish().await;
        // Poison rows are a finding.
        assert!(finished.code <= 1, "the backfill failed: {}", finished.stderr);
        self.backfills.update(|count| count + 1);
    }

    /// Lets the writes in flight finish. There are no more until the guards are dropped.
    pub async fn pause(&self) -> impl Sized {
        let traffic = join_all(self.traffic.iter().map(|traffic| traffic.pause()));
        tokio::join!(traffic, self.baskets.pause(), self.accounts.pause())
    }

    /// How many writes all routes have had acknowledged.
    pub fn acknowledged(&self) -> usize {
        self.traffic.iter().map(|traffic| traffic.history().acknowledged).sum()
    }

    pub fn mysql_lost_tail(&self) -> bool {
        self.failover.get() == Some(Failover::LoseTail)
    }

    /// Rowrelay cannot know what a primary of Redis has kept, so every cache is owed a reconcile.
    pub fn note_redis_loss(&self) {
        self.refreshed.borrow_mut().extend(Store::caches());
        self.redis_losses.update(|count| count + 1);
    }

    pub async fn stop(&mut self) {
        join_all(self.traffic.iter_mut().map(Traffic::stop)).await;
        self.baskets.stop().await;
        self.processes.clear();
        if let Some(redis) = self.world.deployment() {
            topology::allow_failovers(redis, true).await;
        }
        self.world.directory.disable_cleanup(false);
    }
}

/// The servers that are reached through proxies. A cluster or a sentinel would name the way round them.
fn proxied(world: &World, transport: Transport) -> impl Iterator<Item = Server> {
    let servers = transport.servers().iter().copied();
    servers.filter(|&server| server != Server::Redis || world.deployment().is_none())
}

async fn configure(world: &World, transport: Transport) -> Canal {
    world.configure_hotels().await;
    let example = std::fs::read_to_string(world.config_path()).unwrap();
    world.write_config(&(example + include_str!("added.toml")));
    let canal = world.add_canal(&canal::config());
    world.add_views(&[baskets::view()]);
    world.set_automatic(false);
    if transport == Transport::Direct {
        world.set_transport("direct");
        world.edit_config(|config| drop(config.remove("subscription")));
    }
    let items = "CREATE TABLE items (id BIGINT PRIMARY KEY, name TEXT, city TEXT, size TEXT)";
    world.sql(items).await;
    for shard in SHARDS {
        world
            .sql(&format!("CREATE TABLE {shard} (id BIGINT PRIMARY KEY, name TEXT, city TEXT)"))
            .await;
    }
    baskets::create_tables(world).await;
    accounts::create_tables(world).await;
    world.migrate().await;
    if transport == Transport::Rabbitmq {
        subscriber::declare_quorum_queue(world, subscriber::QUEUE).await;
    }
    canal
}

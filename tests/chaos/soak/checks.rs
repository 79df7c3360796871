//! Holds MySQL to the history of writes, and every sink to both, while the writers pause.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use sqlx::Row;

use super::plant::{Plant, Role, SINKS, Store};
use super::subscriber::Subscriber;
use super::{faults, foreign, note};
use crate::chaos::history::Doubts;
use crate::chaos::traffic::POISON;
use crate::support::cache::Hash;
use crate::support::search::same;
use crate::support::servers::{Server, servers};
use crate::support::wait::{eventually, until_eq};
use crate::support::world::World;

/// The columns that writes change, by key.
type Rows = BTreeMap<String, Hash>;

#[derive(Default)]
pub struct Checker {
    subscriber: Subscriber,
    /// The last pass that each sink had begun when the round began.
    passes: BTreeMap<String, u64>,
    doubts: Vec<Doubts>,
    exact_counts: usize,
    withheld_counts: usize,
    poison_rows: usize,
}

impl Checker {
    pub async fn new(plant: &Plant) -> Checker {
        foreign::create(&plant.world).await;
        Checker { passes: passes(&plant.world).await, ..Checker::default() }
    }

    pub async fn check(&mut self, plant: &Plant, backfilled: Store) {
        let world = &plant.world;
        let _paused = join_all(plant.traffic.iter().map(|traffic| traffic.pause())).await;
        note("the writers have paused");
        recovered(plant).await;
        eventually("every sink has every write", async || self.sinks_agree(plant).await).await;

        let mut passes_now = passes(world).await;
        passes_now.insert(sink(world, backfilled), self.passes[&sink(world, backfilled)]);
        assert_eq!(passes_now, self.passes, "a pass could have hidden a loss");

        // Rowrelay cannot know that a restarted Redis kept everything.
        let mut doubted = plant.refreshed.borrow().clone();
        doubted.remove(&backfilled);
        // The hotel example's `core` reads `changed`, and one of the writers gives only keys.
        let standing = ["parked search.{name}-item", "old_values_unknown relay"];
        let mut findings = BTreeSet::from(standing.map(|finding| world.fill(finding)));
        findings.extend(doubted.iter().map(|&store| format!("pass_due {}", sink(world, store))));
        until_eq("status has just these findings", findings, async || findings_of(world).await)
            .await;
        for store in Store::ALL.into_iter().filter(|store| store.server == Server::Redis) {
            let count = format!("{{name}}:{}:count", store.name());
            if doubted.contains(&store) {
                let shown = async || world.redis_keys(&format!("{count}*")).await.len();
                until_eq("the counts are withheld", 0, shown).await;
                self.withheld_counts += 1;
                plant.backfill(store).await;
            } else if store != backfilled {
                self.exact_counts += 1;
            }
            let rows = table(world, store.table).await;
            let exact = async || world.counts_at_match(&count, &rows, &["city"]).await;
            eventually(&format!("the counts of {store:?} are exact"), exact).await;
        }
        foreign::assert_untouched(world).await;
        assert_logs_are_clean(world);
        self.passes = passes(world).await;
    }

    async fn sinks_agree(&mut self, plant: &Plant) -> Result<(), String> {
        let world = &plant.world;
        self.subscriber.read(world).await;
        self.doubts.clear();
        let (hotels, items) = (table(world, "tb_hotel").await, table(world, "items").await);
        let rows_of = |table| if table == "items" { &items } else { &hotels };
        for traffic in &plant.traffic {
            let names = rows_of(traffic.route.table())
                .iter()
                .map(|(id, row)| (id.parse().unwrap(), row["name"].as_str()))
                .filter(|(id, _)| traffic.route.ids().contains(id));
            let (commits, doubts) = traffic.history().check(names.collect());
            self.doubts.push(doubts);
            self.subscriber.has(traffic.route, &commits)?;
        }
        let is_poison = |row: &Hash| row["name"].ends_with(POISON);
        for store in Store::ALL {
            let mut wanted = rows_of(store.table).clone();
            wanted.retain(|_, row| store.server == Server::Redis || !is_poison(row));
            same(&wanted, &held(world, store).await?).map_err(|how| format!("{store:?}: {how}"))?;
        }
        let poison = items.iter().filter(|(_, row)| is_poison(row));
        let wanted: BTreeMap<_, _> =
            poison.map(|(id, _)| (world.fill(&format!("search.{{name}}-item {id}")), ())).collect();
        self.poison_rows = wanted.len();
        let parked = world.rows("SELECT CONCAT_WS(' ', sink, row_key) FROM rowrelay_parked").await;
        same(&wanted, &parked.iter().map(|row| (row.get_unchecked(0), ())).collect())
            .map_err(|how| format!("parked: {how}"))
    }

    pub fn print(&self, plant: &Plant) {
        for (traffic, doubts) in plant.traffic.iter().zip(&self.doubts) {
            let history = traffic.history();
            println!(
                "{:?}: {} writes acknowledged, {} rolled back or refused; {doubts:?}",
                traffic.route, history.acknowledged, history.not_written
            );
        }
        println!(
            "{} messages, {} sightings in the stores, {} poison rows, {} finished backfills.",
            self.subscriber.messages,
            plant.sightings.get(),
            self.poison_rows,
            plant.backfills.get(),
        );
        println!(
            "Counts were exact {} times with no rebuild, and withheld {} times after a restart.",
            self.exact_counts, self.withheld_counts
        );
    }
}

/// Waits until every process is back at its post, so that none hides behind its twin, and no late
/// duplicate is still on its way.
async fn recovered(plant: &Plant) {
    let world = &plant.world;
    for (&who, process) in &plant.processes {
        let mut process = process.lock().await;
        if let Some(process) = faults::running(who, &mut process).filter(|_| who.0 == Role::Api) {
            let line = process.logged("console listening").await;
            let probe = format!("http://{}/readyz", line.rsplit_once("address=").unwrap().1);
            let status = async || world.http.get(&probe).send().await.unwrap().status().as_u16();
            until_eq("the console is ready", 200, status).await;
        }
    }
    world.outbox_drains().await;
    let standbys = "SELECT COUNT(*) FROM performance_schema.processlist
        WHERE db = '{name}' AND state = 'User lock'";
    until_eq("the relay, the reader and upkeep have standbys", 3, async || {
        world.number(standbys).await
    })
    .await;
    // Only this way does RabbitMQ count the messages that consumers hold, and consumers in reserve.
    let idle = SINKS.map(|sink| format!("{}\t0\t2", world.queue_name(sink)));
    eventually("each queue is empty and has both consumers", async || {
        let queues =
            servers(&["rabbitmqctl", "list_queues", "name", "messages", "consumers"]).await;
        let all_idle = idle.iter().all(|idle| queues.lines().any(|line| line == idle));
        if all_idle { Ok(()) } else { Err(queues) }
    })
    .await;
}

async fn table(world: &World, table: &str) -> Rows {
    let rows = world.rows(&format!("SELECT CAST(id AS CHAR), name, city FROM {table}")).await;
    rows.iter()
        .map(|row| (row.get_unchecked(0), columns(|column| row.get_unchecked(column))))
        .collect()
}

async fn held(world: &World, store: Store) -> Result<Rows, String> {
    if store.server == Server::Redis {
        let hashes = world.hashes(&format!("{}:[0-9]*", store.name())).await.into_iter();
        return Ok(hashes.map(|(id, hash)| (id, columns(|column| hash[column].clone()))).collect());
    }
    let documents = world.documents(store.name()).await?.into_iter();
    Ok(documents
        .map(|(id, row)| (id, columns(|column| row[column].as_str().unwrap().to_owned())))
        .collect())
}

fn columns(value: impl Fn(&str) -> String) -> Hash {
    ["name", "city"].map(|column| (column.to_owned(), value(column))).into()
}

fn sink(world: &World, store: Store) -> String {
    world.fill(&format!("{}.{}", store.kind(), store.name()))
}

async fn passes(world: &World) -> BTreeMap<String, u64> {
    let rows = world.rows("SELECT sink, serving FROM rowrelay_sinks").await;
    rows.iter().map(|row| (row.get_unchecked(0), row.get_unchecked(1))).collect()
}

/// Each as its kind and hop.
async fn findings_of(world: &World) -> BTreeSet<String> {
    let status = world.status().await;
    let text = |finding: &serde_json::Value| {
        ["kind", "hop"].map(|field| finding[field].as_str().unwrap()).join(" ")
    };
    status["findings"].as_array().unwrap().iter().map(text).collect()
}

/// The API answers a deadlock as it does a lock that its frozen twin holds. Only its log tells.
fn assert_logs_are_clean(world: &World) {
    for file in std::fs::read_dir(world.directory.path()).unwrap() {
        let path = file.unwrap().path();
        let log = std::fs::read_to_string(&path).unwrap();
        let bad =
            log.lines().find(|line| line.contains("panicked") || line.contains("mysql_error=1213"));
        assert_eq!(bad, None, "in {}", path.display());
    }
}

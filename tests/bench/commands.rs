//! The wall time of each command, over the life of a small installation and of a large one.

use std::time::Instant;

use sqlx::Executor;

use crate::support::port::Port;
use crate::support::process::Process;
use crate::support::world::World;
use crate::{fixture, narrow};

/// For each table of an installation, `orders` has so many rows, and `refused` so many dead letters.
const ROWS_A_TABLE: u64 = 500;
const LETTERS_A_TABLE: u64 = 50;

/// The other tables follow, each with a cache, and every tenth with an index too.
const CONFIG: &str = r#"
name = "{name}"
canal.listen = "127.0.0.1:{port}"
[[canal.destination]]
name = "example"
match = '{name}\.orders'
[[table]]
name = "orders"
capture = "binlog"
search.index = "{name}"
cache.prefix = "{name}-row"
[[table]]
name = "refused"
search.index = "{name}-refused"
search.mapping.properties.label = { type = "ip" }
"#;

/// A command line, its exit status, and a part of what it must print. `{rows}` and `{letters}` are
/// filled in.
type Step = (&'static str, i32, &'static str);

const BEFORE_IT_RUNS: &[Step] = &[
    ("completions bash", 0, "dead-letters"),
    ("init --table orders", 0, "[[table]]"),
    ("preview orders 1", 0, "label"),
    ("triggers", 0, "CREATE"),
    ("migrate", 0, "up to date"),
];
const WHILE_IT_RUNS: &[Step] = &[
    ("status", 1, "{letters} parked"),
    ("doctor", 0, "no faults"),
    ("trace orders 1", 0, "search."),
    ("count orders", 0, "{rows}"),
    ("verify orders", 0, "clean. {rows} rows"),
    ("verify", 1, "{letters} missing"),
    ("backfill orders", 0, "{rows} rows, 0 parked"),
    ("reindex orders", 0, "is now served by"),
    ("dead-letters list", 1, "refused"),
    ("dead-letters retry --all", 1, "0 cleared, {letters} still parked"),
    ("dead-letters drop --all", 0, "{letters} cleared"),
    ("prune", 0, "nothing to remove"),
];
const AFTERWARDS: &[Step] = &[
    ("seek example now", 0, "goes on from"),
    ("take-over", 0, "0 of its {rows} rows"),
    ("uninstall", 0, "rowrelay_sinks"),
    ("uninstall --yes", 0, "rowrelay_sinks"),
];

struct Installation {
    world: World,
    tables: u64,
    /// What was timed, with its seconds.
    times: Vec<(&'static str, f64)>,
    _port: Port,
}

pub async fn run(tables: u64) {
    let sizes = [2, tables.max(2)];
    println!("commands: seconds for each, on a small installation and a large one; one round");
    let (small, large) = (live_through(sizes[0]).await, live_through(sizes[1]).await);
    for (what, each) in [("tables", 1), ("rows", ROWS_A_TABLE), ("dead letters", LETTERS_A_TABLE)] {
        println!("  {what:<44} {:>8} {:>8}", sizes[0] * each, sizes[1] * each);
    }
    for ((what, small), (_, large)) in small.into_iter().zip(large) {
        println!("  {what:<44} {small:>8.2} {large:>8.2}");
    }
}

async fn live_through(tables: u64) -> Vec<(&'static str, f64)> {
    let mut installation = Installation::create(tables).await;
    installation.time_each(BEFORE_IT_RUNS).await;
    let mut process = installation.load().await;
    installation.time_each(WHILE_IT_RUNS).await;
    installation.tail().await;
    installation.stop("run, from SIGTERM until it exits", &mut process).await;
    installation.restart().await;
    installation.time_each(AFTERWARDS).await;
    installation.times
}

impl Installation {
    async fn create(tables: u64) -> Installation {
        let (world, port) = (World::new().await, Port::reserve());
        let mut config = CONFIG.replace("{port}", &port.to_string());
        let mut sizes = vec![
            ("orders".to_owned(), tables * ROWS_A_TABLE),
            ("refused".to_owned(), tables * LETTERS_A_TABLE),
        ];
        for nth in 2_u64..tables {
            config += &format!("[[table]]\nname = 't{nth}'\ncache.prefix = '{{name}}-t{nth}'\n");
            if nth.is_multiple_of(10) {
                config += &format!("search.index = '{{name}}-t{nth}'\n");
            }
            sizes.push((format!("t{nth}"), 10));
        }
        let mut connection = world.connect().await;
        connection.execute(narrow::UNLOGGED).await.unwrap();
        for (table, rows) in sizes {
            world.sql(&format!("CREATE TABLE {table} {}", narrow::DEFINITION)).await;
            narrow::fill(&mut connection, &table, 1..=rows).await;
        }
        world.write_config(&config);
        Installation { world, tables, times: Vec::new(), _port: port }
    }

    async fn time_each(&mut self, steps: &[Step]) {
        for &(line, code, part) in steps {
            let started = Instant::now();
            let finished = self.world.rowrelay(&Vec::from_iter(line.split(' '))).finish().await;
            self.note(line, started);
            let part = part
                .replace("{rows}", &(self.tables * ROWS_A_TABLE).to_string())
                .replace("{letters}", &(self.tables * LETTERS_A_TABLE).to_string());
            let printed = finished.expect_code(code);
            assert!(printed.contains(&part), "`{line}` did not print `{part}`: {printed}");
        }
    }

    async fn load(&mut self) -> Process {
        let (started, process) = (Instant::now(), self.world.run());
        // Beside the three of `orders` and `refused`, there are the caches and the further indices.
        let stores = (3 + self.tables - 2 + (self.tables - 1) / 10).cast_signed();
        let loaded = "SELECT COUNT(*) FROM rowrelay_sinks WHERE served > 0 AND served >= requested";
        fixture::soon(async || self.world.number(loaded).await == stores).await;
        self.note("run, until every store is loaded", started);
        narrow::settle().await;
        process
    }

    async fn tail(&mut self) {
        let (started, tail) = (Instant::now(), self.world.rowrelay(&["tail", "orders"]).spawn());
        tail.logged("listening for changes").await;
        self.world.sql("UPDATE orders SET label = 'tailed' WHERE id = 1").await;
        tail.logged("tailed").await;
        self.note("tail, until it has shown a change", started);
    }

    async fn restart(&mut self) {
        self.world.sql("UPDATE orders SET label = 'late' WHERE id = 1").await;
        let (started, mut process) = (Instant::now(), self.world.run());
        fixture::soon(async || self.world.document(1).await.unwrap()["label"] == "late").await;
        self.note("run, from a restart until a change arrives", started);
        self.stop("run, stopped just after that", &mut process).await;
    }

    async fn stop(&mut self, what: &'static str, process: &mut Process) {
        let started = Instant::now();
        assert!(process.terminate().await.success());
        self.note(what, started);
    }

    fn note(&mut self, what: &'static str, started: Instant) {
        self.times.push((what, started.elapsed().as_secs_f64()));
    }
}

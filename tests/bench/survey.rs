//! One base case, and cases that differ from it in one thing or two, to show where Rowrelay is slow.
//!
//! `ROWRELAY_BENCH_CASES=cache,text` runs only the base case and those with one of these in their names.

mod sink;
mod source;

use std::time::{Duration, Instant};

use self::sink::Sink;
use self::source::{Capture, Columns, Key, Work};
use crate::figures::{Costs, peak_megabytes, processor_seconds};
use crate::support::process::Process;
use crate::support::world::World;
use crate::{fixture, narrow};

#[derive(Clone, Copy)]
struct Case {
    columns: Columns,
    key: Key,
    work: Work,
    rows_in_transaction: u64,
    capture: Capture,
    shards: u64,
    transport: &'static str,
    sink: Sink,
    /// The benchmark's size is divided by this, where each row costs much more.
    fewer: u64,
}

/// A new search server spends three times as long on a document, until it has had about so many.
const WARMING_RUNS: usize = 15;

const BASE: Case = Case {
    columns: Columns::Usual,
    key: Key::Integer,
    work: Work::Insert,
    rows_in_transaction: 1000,
    capture: Capture::Binlog,
    shards: 1,
    transport: "rabbitmq",
    sink: Sink::Index,
    fewer: 1,
};
const WIDE: Case = Case { columns: Columns::Many, fewer: 10, ..BASE };
const LARGE: Case = Case { columns: Columns::LargeText, fewer: 20, ..BASE };
const HASH: Sink = Sink::Cache { format: "hash", has_own_names: false };

const CASES: &[(&str, Case)] = &[
    ("a tenth of the rows", Case { fewer: 10, ..BASE }),
    ("2 columns", Case { columns: Columns::Narrow, ..BASE }),
    ("100 columns", WIDE),
    ("20 kB of text", LARGE),
    ("4 kB of JSON", Case { columns: Columns::Json, fewer: 10, ..BASE }),
    ("decimals and dates", Case { columns: Columns::DecimalsAndDates, fewer: 2, ..BASE }),
    ("text key", Case { key: Key::Text, ..BASE }),
    ("composite key", Case { key: Key::Composite, ..BASE }),
    ("updates", Case { work: Work::Update, ..BASE }),
    ("deletes", Case { work: Work::Delete, ..BASE }),
    ("a transaction for each row", Case { rows_in_transaction: 1, fewer: 5, ..BASE }),
    ("one transaction", Case { rows_in_transaction: u32::MAX as u64, ..BASE }),
    ("first load", Case { work: Work::Load, ..BASE }),
    ("first load, composite key", Case { work: Work::Load, key: Key::Composite, ..BASE }),
    ("first load, 100 columns", Case { work: Work::Load, ..WIDE }),
    ("outbox with payloads", Case { capture: Capture::Payloads, ..BASE }),
    ("outbox with keys", Case { capture: Capture::Keys, ..BASE }),
    ("outbox with keys, text key", Case { capture: Capture::Keys, key: Key::Text, ..BASE }),
    ("triggers", Case { capture: Capture::Triggers, ..BASE }),
    ("triggers, composite key", Case { capture: Capture::Triggers, key: Key::Composite, ..BASE }),
    ("direct transport", Case { transport: "direct", ..BASE }),
    ("8 shards", Case { shards: 8, ..BASE }),
    ("cache, hash", Case { sink: HASH, ..BASE }),
    ("cache, hash, 100 columns", Case { sink: HASH, ..WIDE }),
    ("cache, hash, deletes", Case { sink: HASH, work: Work::Delete, ..BASE }),
    ("cache, json", cache("json", false)),
    ("cache, json, own names", cache("json", true)),
    ("cache, invalidate", cache("invalidate", true)),
    ("subscription, cloudevents", subscription("cloudevents")),
    ("subscription, canal", subscription("canal")),
    ("subscription, id", subscription("id")),
    ("subscription, java-long", subscription("java-long")),
];

const fn cache(format: &'static str, has_own_names: bool) -> Case {
    Case { sink: Sink::Cache { format, has_own_names }, ..BASE }
}

const fn subscription(format: &'static str) -> Case {
    Case { sink: Sink::Subscription { format }, fewer: 2, ..BASE }
}

/// What one case measured. Processor times are in µs a row.
struct Figures {
    rows: u64,
    rate: f64,
    own: f64,
    servers: Vec<f64>,
    megabytes: f64,
}

pub async fn run(size: u64) {
    println!("survey: {size} inserted orders, binlog to RabbitMQ to index, and variations on that");
    for _ in 0..WARMING_RUNS {
        BASE.measure(size).await;
    }
    let base = BASE.measure(size).await;
    println!("{:>85}", "processor µs a row");
    print!("  {:<28}{:>8}{:>9}{:>8}", "", "rows", "rows/s", "of base");
    println!(
        "{:>9}{:>8}{:>9}{:>8}{:>8}{:>6}",
        "Rowrelay", "MySQL", "RabbitMQ", "Redis", "search", "MB"
    );
    base.print("base", &base);
    let words = std::env::var("ROWRELAY_BENCH_CASES").unwrap_or_default();
    let is_wanted = |name: &str| words.split(',').any(|word| name.contains(word));
    for (name, case) in CASES.iter().filter(|(name, _)| is_wanted(name)) {
        case.measure(size).await.print(name, &base);
    }
    // This shows how far the machine's speed has moved meanwhile.
    BASE.measure(size).await.print("base, again", &base);
}

impl Case {
    /// Rowrelay is stopped while the changes are written, and is timed from the start of its process.
    async fn measure(&self, size: u64) -> Figures {
        let (world, rows) = (World::new().await, size.div_ceil(self.fewer));
        self.create_tables(&world, rows).await;
        world.write_config(&format!("{}{}", self.config(), self.sink.config()));
        world.set_transport(self.transport);
        world.migrate().await;
        if self.work != Work::Insert {
            self.write(&world, Work::Insert, rows).await;
        }
        if self.work != Work::Load {
            self.first_run(&world).await;
            self.write(&world, self.work, rows).await;
        }
        let goal = self.sink.goal(&world, self.work, rows).await;
        narrow::settle().await;

        let (costs, mut process) = (Costs::start(), world.run());
        if self.work == Work::Load {
            poll(async || process.log().contains("loading the table")).await;
        }
        let started = Instant::now();
        goal.reached(&world).await;
        let figures = Figures::take(rows, started, &costs, &process);

        assert!(process.terminate().await.success());
        assert_eq!(process.log().contains("loading the table"), self.work == Work::Load);
        self.sink.assert_holds(&world, self.rows(&world).await).await;
        figures
    }

    /// Lets the source take its place, and the store finish its first load.
    async fn first_run(&self, world: &World) {
        let mut process = world.run();
        let is_binlog = self.capture == Capture::Binlog;
        process.logged(if is_binlog { "reading the binlog" } else { "relaying the outbox" }).await;
        self.sink.ready(world, &process).await;
        world.nothing_is_owed().await;
        fixture::soon(async || world.outbox_rows().await == 0).await;
        assert!(process.terminate().await.success());
    }
}

impl Figures {
    fn take(rows: u64, started: Instant, costs: &Costs, process: &Process) -> Figures {
        let each = |seconds: f64| seconds * 1e6 / rows as f64;
        Figures {
            rows,
            rate: rows as f64 / started.elapsed().as_secs_f64(),
            own: each(processor_seconds(process.id())),
            servers: costs.spent().map(|(_, seconds)| each(seconds)).collect(),
            megabytes: peak_megabytes(process).unwrap(),
        }
    }

    fn print(&self, name: &str, base: &Figures) {
        let Figures { rows, rate, own, servers, megabytes } = self;
        let [mysql, broker, redis, search] = servers[..] else { panic!("there are four servers") };
        print!("  {name:<28}{rows:>8}{rate:>9.0}{:>8.2}", rate / base.rate);
        println!("{own:>9.1}{mysql:>8.1}{broker:>9.1}{redis:>8.1}{search:>8.1}{megabytes:>6.0}");
    }
}

/// A case takes about a second, so this looks more often than `fixture::soon`.
async fn poll(mut condition: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(300), wait).await.expect("the work has stalled");
}

//! One of Canal's clients drains the same binlog from Rowrelay and from a real Canal server.

use serde_json::json;

use crate::canal::{self, Canal, Place, connect};
use crate::figures::{ROUNDS, Rounds, peak_megabytes_of, processor_seconds, quiet, single};
use crate::fixture;
use crate::peer::{Driven, Peer, SMALL_HEAP};
use crate::support::port::Port;
use crate::support::world::World;

/// As in Canal's example of a client.
const BATCH_SIZE: u32 = 1000;
/// A drain that takes longer is cut off, and its rate is that of the rows so far.
const MOST_SECONDS: u32 = 60;
/// The same for the stock client, which Canal keeps waiting for most of each request.
const MOST_STOCK_SECONDS: u32 = 5;
/// A client that is busy for this much of a drain could hardly go faster with any server.
const LIMITING_PERCENT: f64 = 85.0;

/// What one server achieved with one kind of client.
#[derive(Default)]
struct Side {
    rate: Rounds,
    cost: Rounds,
    /// The part of the drain, in percent, for which the client's one thread was on a processor.
    client_busy: Rounds,
}

/// The log, and the client that stays warm from one drain to the next.
struct Course {
    world: World,
    rows: u64,
    start: Place,
    client: Driven,
    drains: u32,
}

pub async fn run(rows: u64) {
    println!(
        "canal: one client drains {rows} inserted hotels, from Rowrelay and from Canal {}",
        canal::VERSION
    );
    let world = fixture::hotels(0).await;
    let mut canal = Canal::start(&world, &SMALL_HEAP).await;
    let start = Place::now(&world).await;
    fixture::write_log(&world, rows).await;
    let client =
        Peer::install("client", "1.1.8").await.java(&[&SMALL_HEAP[..], &["Drain"]].concat());
    let mut course = Course { world, rows, start, client, drains: 0 };

    // This round warms both JVMs and MySQL's cache, and does not count.
    course.drain_canal(&mut canal, true, &mut Side::default()).await;
    course.drain_rowrelay(true, &mut Side::default()).await;
    let mut our_peak = 0.0_f64;
    for (kind, nodelay) in [("the stock client", false), ("the client with TCP_NODELAY", true)] {
        let [mut ours, mut theirs] = <[Side; 2]>::default();
        println!(" {kind}");
        for _ in 0..ROUNDS {
            course.drain_canal(&mut canal, nodelay, &mut theirs).await;
            our_peak = our_peak.max(course.drain_rowrelay(nodelay, &mut ours).await);
        }
        ours.rate.report("Rowrelay", "rows/s");
        theirs.rate.report("Canal", "rows/s");
        ours.rate.times(&theirs.rate).report("Rowrelay is faster by", "times; the target is 2");
        ours.cost.report("Rowrelay's processor time", "µs a row");
        theirs.cost.report("Canal's processor time", "µs a row");
        for (server, side) in [("Rowrelay", &ours), ("Canal", &theirs)] {
            let is = if side.client_busy.median() >= LIMITING_PERCENT { "is" } else { "is not" };
            let verdict = format!("% of the time, so it {is} the limit");
            side.client_busy.report(&format!("with {server}, the client is busy"), &verdict);
        }
    }
    let their_peak = peak_megabytes_of(canal.server.child.id().unwrap()).unwrap();
    println!(" over all rounds");
    single("Rowrelay's peak memory", our_peak, "MB");
    single("Canal's peak memory", their_peak, "MB");
    single("Canal's is larger by", their_peak / our_peak, "times; the target is 6");
    course.world.sql("DROP USER {name}").await;
}

impl Course {
    async fn drain_canal(&mut self, canal: &mut Canal, nodelay: bool, side: &mut Side) {
        let (name, filter) = self.next_destination().await;
        let pid = canal.server.child.id().unwrap();
        let before = processor_seconds(pid);
        canal.server.call(json!(["start", name, filter, self.start.spellings(false).0])).await;
        let rows = self.drain(&canal.port, &name, nodelay, side).await;
        side.cost.push((processor_seconds(pid) - before) * 1e6 / rows);
        canal.server.call(json!(["stop", name])).await;
    }

    /// Returns the peak memory of the process, which is a new one each time.
    async fn drain_rowrelay(&mut self, nodelay: bool, side: &mut Side) -> f64 {
        let ((name, filter), port) = (self.next_destination().await, Port::reserve());
        let (listen, start) = (format!("127.0.0.1:{port}"), self.start.spellings(false).1);
        let destination = name.as_str();
        let config = toml::toml! {
            name = "{name}"
            [canal]
            listen = listen
            [[canal.destination]]
            name = destination
            match = filter
            start = start
        };
        self.world.write_config(&config.to_string());
        let mut rowrelay = self.world.run();
        fixture::logged(&rowrelay, "serving Canal clients").await;
        let rows = self.drain(&port, &name, nodelay, side).await;
        side.cost.push(processor_seconds(rowrelay.id()) * 1e6 / rows);
        let peak = peak_megabytes_of(rowrelay.id()).unwrap();
        assert!(rowrelay.terminate().await.success());
        peak
    }

    /// A name that has no cursor yet, and its filter.
    async fn next_destination(&mut self) -> (String, String) {
        quiet().await;
        self.drains += 1;
        (format!("drain{}", self.drains), self.world.fill(r"{name}\.tb_hotel"))
    }

    /// Returns how many rows came.
    async fn drain(&mut self, port: &Port, name: &str, nodelay: bool, side: &mut Side) -> f64 {
        self.client.call(connect(port, name, ["", ""])).await;
        if nodelay {
            self.client.call(json!(["nodelay"])).await;
        }
        self.client.call(json!(["subscribe", ""])).await;
        let most_seconds = if nodelay { MOST_SECONDS } else { MOST_STOCK_SECONDS };
        let drained = self.client.call(json!(["drain", self.rows, BATCH_SIZE, most_seconds])).await;
        self.client.call(json!(["disconnect"])).await;
        let [rows, seconds, busy] =
            ["rows", "seconds", "busy"].map(|key| drained[key].as_f64().unwrap());
        if drained["rows"] != self.rows {
            assert!(seconds >= most_seconds.into(), "{drained}");
            println!("  {name} was cut off after {seconds:.0} s and {rows} rows");
        }
        side.rate.push(rows / seconds);
        side.client_busy.push(busy / seconds * 100.0);
        rows
    }
}

//! What it costs to check a row: by digests, beside reading every document.

use crate::figures::{Costs, ROUNDS, Rounds, peak_megabytes, processor_seconds, quiet, single};
use crate::support::servers::Server;
use crate::support::world::World;
use crate::{backfill, fixture};

const SPENDERS: [&str; 3] = ["the search server", "MySQL", "Rowrelay"];
/// Under writes, one row in this many changes before each sweep.
const CHANGED_ONE_IN: u64 = 100;
/// By then every sheet of digests has worn out and been made anew, so the mean includes that.
const BUSY_SWEEPS: u64 = 7;

pub async fn run(rows: u64) {
    println!("sweep: {rows} hotels, checked by digests and in full; processor time for each row");
    let world = fixture::hotels(rows).await;
    backfill::load(&world, rows).await;
    // Each kind runs once unmeasured, which warms the server up.
    check(&world, rows, &[]).await;
    let first = check(&world, rows, &["--quick"]).await;
    check(&world, rows, &["--quick"]).await;
    let [mut full, mut quick] = <[[Rounds; 3]; 2]>::default();
    for _ in 0..ROUNDS {
        for (rounds, options) in [(&mut full, &[][..]), (&mut quick, &["--quick"])] {
            let costs = check(&world, rows, options).await;
            rounds.iter_mut().zip(costs).for_each(|(rounds, cost)| rounds.push(cost));
        }
    }
    let mut busy = 0.0;
    for sweep in 0..BUSY_SWEEPS {
        change(&world, sweep).await;
        busy += check(&world, rows, &["--quick"]).await[0] / BUSY_SWEEPS as f64;
    }
    for (at, spender) in SPENDERS.into_iter().enumerate() {
        full[at].report(&format!("{spender}, in full"), "µs");
        quick[at].report(&format!("{spender}, by digests"), "µs");
    }
    single("the search server, with no digests yet", first[0], "µs");
    single("the search server, with 1% of rows changed", busy, "µs");
    let share = quick[0].percent_of(&full[0]);
    share.report_beside_limit("the search server, by digests beside in full", "%", 20.0);
}

/// The microseconds that each of [`SPENDERS`] takes for a row.
async fn check(world: &World, rows: u64, options: &[&str]) -> [f64; 3] {
    quiet().await;
    let costs = Costs::start();
    let mut process = world.rowrelay(&[&["verify", "tb_hotel"], options].concat()).spawn();
    // A process that has ended has no memory figures, but keeps its times until it is waited for.
    fixture::soon(async || peak_megabytes(&process).is_none()).await;
    let spent = |wanted| costs.spent().find(|&(server, _)| server == wanted).unwrap().1;
    let seconds = [spent(Server::Search), spent(Server::Mysql), processor_seconds(process.id())];
    assert!(process.exited().await.success());
    let log = process.log();
    assert!(log.contains(&format!("clean. {rows} rows")), "{log}");
    assert_eq!(log.contains("compared by digests"), !options.is_empty());
    seconds.map(|seconds| seconds * 1e6 / rows as f64)
}

/// Changes rows all over the table, and has Rowrelay write them to the index.
async fn change(world: &World, sweep: u64) {
    let chosen = format!("id % {CHANGED_ONE_IN} = {sweep}");
    let changed = world.number(&format!("SELECT COUNT(*) FROM tb_hotel WHERE {chosen}")).await;
    let before = fixture::writes(world, "{name}").await;
    world
        .commit(&format!(
            "UPDATE tb_hotel SET price = price + 1 WHERE {chosen};
             INSERT INTO rowrelay_outbox (table_name, row_key)
             SELECT 'tb_hotel', id FROM tb_hotel WHERE {chosen};"
        ))
        .await;
    let mut process = world.role("relay,sinks").spawn();
    fixture::indexed(world, "{name}", before + changed.cast_unsigned()).await;
    assert!(process.terminate().await.success());
}

//! Writes through the hotel API, beside the same transactions with no API in front.

pub mod batch;

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use futures::future::join_all;
use rowrelay_outbox::Outbox;
use sqlx::{Connection, MySqlConnection};

use crate::figures::{Costs, ROUNDS, Rounds, quiet};
use crate::fixture;
use crate::support::world::World;

const CLIENTS: usize = 32;

pub async fn run(rows: u64) {
    println!("api: {rows} new hotels from {CLIENTS} clients, to the api role alone");
    let world = fixture::hotels(0).await;
    fixture::serve_api(&world);
    let outbox = Outbox::new("tb_hotel".parse().unwrap());
    let straight = async |connection: &mut MySqlConnection, id: u64| {
        let mut transaction = connection.begin().await.unwrap();
        fixture::insert_hotels(&mut transaction, id..=id).await;
        outbox.record_insert(&mut transaction, &id.cast_signed().into()).await.unwrap();
        transaction.commit().await.unwrap();
    };

    let [mut ours, mut theirs, mut warm_up] = <[Rounds; 3]>::default();
    warm_up.push(through_api(&world, rows / 4).await);
    for _ in 0..ROUNDS {
        let connections = join_all((0..CLIENTS).map(|_| world.connect())).await;
        theirs.push(rate(&world, (rows, 1), connections, straight).await);
        ours.push(through_api(&world, rows).await);
    }
    ours.report("through the API", "writes/s");
    theirs.report("straight through sqlx", "writes/s");
    ours.percent_of(&theirs).report("the API beside sqlx", "%");
}

async fn through_api(world: &World, rows: u64) -> f64 {
    let process = world.role("api").spawn();
    let (api, costs) = (process.api().await, Costs::start());
    let post = async |_: &mut (), id| fixture::post_hotel(world, &api, id).await;
    let rate = rate(world, (rows, 1), vec![(); CLIENTS], post).await;
    costs.report(&process, rows);
    rate
}

/// Hotels a second. Each client starts its next write as soon as the last has been committed.
/// The writes are numbered from 1.
async fn rate<C>(
    world: &World,
    (writes, hotels_each): (u64, u64),
    clients: Vec<C>,
    write: impl AsyncFn(&mut C, u64),
) -> f64 {
    world.sql("TRUNCATE tb_hotel; TRUNCATE rowrelay_outbox").await;
    quiet().await;
    let (next, started) = (AtomicU64::new(1), Instant::now());
    let work = async |mut client| {
        while let number = next.fetch_add(1, Ordering::Relaxed)
            && number <= writes
        {
            write(&mut client, number).await;
        }
    };
    join_all(clients.into_iter().map(work)).await;
    let rows = writes * hotels_each;
    let rate = rows as f64 / started.elapsed().as_secs_f64();
    let written = (world.number("SELECT COUNT(*) FROM tb_hotel").await, world.outbox_rows().await);
    assert_eq!(written, (rows.cast_signed(), rows.cast_signed()));
    rate
}

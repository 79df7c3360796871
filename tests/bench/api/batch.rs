//! `POST /hotel/batch`, beside one multi-row INSERT of the same hotels and one of their outbox rows.

use std::cell::RefCell;

use futures::future::join_all;
use rowrelay_change::{Payload, Row};
use rowrelay_hotel::{Hotel, sample};
use serde_json::json;
use sqlx::mysql::MySqlArguments;
use sqlx::query::Query;
use sqlx::{AssertSqlSafe, Connection, MySql, MySqlConnection};
use url::Url;

use super::rate;
use crate::figures::{ROUNDS, Rounds, beside_limit, peak_megabytes};
use crate::fixture::{self, COLUMNS};
use crate::support::world::World;

const BATCH: u64 = 1000;
const CLIENTS: [usize; 2] = [1, 4];

type Statement = Query<'static, MySql, MySqlArguments>;

pub async fn run(rows: u64) {
    let batch = |number: u64| Vec::from_iter((1..=BATCH).map(|nth| sample(number * BATCH + nth)));
    let batches = Vec::from_iter((0..rows.div_ceil(BATCH)).map(batch));
    let rows = batches.len() as u64 * BATCH;
    println!("batch: {rows} new hotels, {BATCH} a request, to the api role alone");
    let world = fixture::hotels(0).await;
    fixture::serve_api(&world);
    let process = world.role("api").spawn();
    let url = process.api().await.join("hotel/batch").unwrap();

    straight(&world, &batches, 1).await;
    let written = checksum(&world).await;
    through_api(&world, &url, &batches, 1).await;
    assert_eq!(checksum(&world).await, written, "the two sides write different rows");

    for clients in CLIENTS {
        println!("  with {clients} in flight:");
        let [mut ours, mut limit] = <[Rounds; 2]>::default();
        for _ in 0..ROUNDS {
            limit.push(straight(&world, &batches, clients).await);
            ours.push(through_api(&world, &url, &batches, clients).await);
        }
        ours.report("through the API", "hotels/s");
        limit.report("two multi-row INSERTs", "hotels/s");
        ours.percent_of_best(&limit).report("the API beside their best round", "%");
    }
    beside_limit("Rowrelay's peak memory", peak_megabytes(&process).unwrap(), "MB", 100.0);
}

async fn through_api(world: &World, url: &Url, batches: &[Vec<Hotel>], clients: usize) -> f64 {
    let bodies = Vec::from_iter(batches.iter().map(|hotels| serde_json::to_vec(hotels).unwrap()));
    let bodies = RefCell::new(bodies.into_iter());
    let post = async |_: &mut (), _: u64| {
        let body = bodies.borrow_mut().next().unwrap();
        let request = world.http.post(url.clone()).header("content-type", "application/json");
        let response = request.body(body).send().await.unwrap();
        response.error_for_status().unwrap().bytes().await.unwrap();
    };
    rate(world, (batches.len() as u64, BATCH), vec![(); clients], post).await
}

/// The values are encoded beforehand, and each connection prepares the two statements once.
async fn straight(world: &World, batches: &[Vec<Hotel>], clients: usize) -> f64 {
    let statements = Vec::from_iter(batches.iter().map(|hotels| statements(hotels)));
    let statements = RefCell::new(statements.into_iter());
    let write = async |connection: &mut MySqlConnection, _: u64| {
        let (hotels, changes) = statements.borrow_mut().next().unwrap();
        let mut transaction = connection.begin().await.unwrap();
        hotels.execute(&mut *transaction).await.unwrap();
        changes.execute(&mut *transaction).await.unwrap();
        transaction.commit().await.unwrap();
    };
    let connections = join_all((0..clients).map(|_| world.connect())).await;
    rate(world, (batches.len() as u64, BATCH), connections, write).await
}

fn statements(hotels: &[Hotel]) -> (Statement, Statement) {
    let insert = |into: &str, row: &str| -> Statement {
        let rows = vec![row; hotels.len()].join(", ");
        sqlx::query(AssertSqlSafe(format!("INSERT INTO {into} VALUES {rows}")))
    };
    let mut rows = insert(&format!("tb_hotel ({COLUMNS})"), "(?,?,?,?,?,?,?,?,?,?,?,?,?)");
    let mut changes = insert("rowrelay_outbox (table_name, row_key, op, payload)", "(?,?,?,?)");
    for hotel in hotels {
        rows = rows.bind(hotel.id).bind(&hotel.name).bind(&hotel.address).bind(hotel.price);
        rows = rows.bind(hotel.score).bind(&hotel.brand).bind(&hotel.city).bind(&hotel.star_name);
        rows = rows.bind(&hotel.business).bind(&hotel.latitude).bind(&hotel.longitude);
        rows = rows.bind(&hotel.pic).bind(hotel.is_ad);
        changes = changes.bind("tb_hotel").bind(hotel.id.to_string());
        changes = changes.bind("insert").bind(payload(hotel));
    }
    (rows, changes)
}

fn payload(hotel: &Hotel) -> Vec<u8> {
    let mut fields = json!(hotel);
    fields["star_name"] = json!(hotel.star_name);
    fields["is_ad"] = u8::from(hotel.is_ad).into();
    let row = Row::from_iter(COLUMNS.split(", ").map(|column| (column, fields[column].take())));
    serde_json::to_vec(&Payload::new(row, None)).unwrap()
}

async fn checksum(world: &World) -> (i64, i64) {
    let sum = |columns, table| {
        format!("SELECT CAST(SUM(CRC32(CONCAT_WS('|', {columns}))) AS SIGNED) FROM {table}")
    };
    let changes = sum("table_name, row_key, op, payload", "rowrelay_outbox");
    (world.number(&sum(COLUMNS, "tb_hotel")).await, world.number(&changes).await)
}

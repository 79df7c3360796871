//! Random histories of rows that trade a few names, delivered out of order and more than once.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use super::JSON_BY_NAME;
use super::members::{Members, Source};
use crate::support::cache::CACHE;
use crate::support::wait::until_eq;

const SEEDS: u64 = 60;
const STEPS: u64 = 24;
const MESSAGES: usize = 30;
const FIRST_VERSION: u64 = 1000;

/// The rows that are present, by id.
#[derive(Default)]
struct Model(BTreeMap<u64, Value>);

impl Model {
    /// Each seed has its own four ids and five names, so a wrong entry names its seed.
    fn history(&mut self, seed: u64) -> Vec<Value> {
        let mut random = Rng::with_seed(seed);
        let step = |step| {
            let id = seed * 100 + random.u64(..4);
            let username = format!("{seed}-{}", random.u8(..5));
            let city = random.choice([None, Some("Oslo"), Some("Rome")]).unwrap();
            let before = self.0.remove(&id);
            // A row that draws another's name is deleted.
            if !self.0.values().any(|row| row["username"] == username) {
                let row = json!({ "id": id, "username": username, "city": city, "visits": step });
                self.0.insert(id, row);
            }
            let version = FIRST_VERSION + seed * STEPS + step;
            match self.0.get(&id) {
                Some(row) => change(id, version, "update", Some(row)),
                None => change(id, version, "delete", before.as_ref().filter(|_| random.bool())),
            }
        };
        (0..STEPS).map(step).collect()
    }
}

fn change(id: u64, version: u64, op: &str, row: Option<&Value>) -> Value {
    json!({
        "id": uuid::Uuid::new_v4(),
        "key": id.to_string(),
        "op": op,
        "version": version,
        "written_at": chrono::Utc::now().timestamp_micros(),
        "row": row,
    })
}

/// Sends a message, and waits until it has been applied, so that the next is a batch of its own.
async fn deliver(members: &Members, round: u64, mut changes: Vec<Value>) {
    let mark = json!({ "id": 1, "username": "ann", "city": "Oslo", "visits": round });
    changes.push(change(1, FIRST_VERSION + round, "update", Some(&mark)));
    let message = json!({ "format": 1, "table": "members", "changes": changes });
    members.publish_body(CACHE, message.to_string().as_bytes()).await;
    until_eq("the message is applied", mark, async || {
        let text: String = members.redis_call(&["GET", "{name}-member:ann"]).await;
        text.parse::<Value>().unwrap()
    })
    .await;
}

#[tokio::test]
async fn each_name_ends_with_the_row_that_had_it_last() {
    let members = Members::new(Source::Payloads, JSON_BY_NAME).await;
    members.set_transport("rabbitmq");
    let _rowrelay = members.start().await;
    members
        .commit(
            "INSERT INTO rowrelay_outbox (id, table_name, row_key) VALUES (10000, '', '');
             DELETE FROM rowrelay_outbox WHERE id = 10000",
        )
        .await;

    let (mut model, mut random) = (Model::default(), Rng::with_seed(0));
    let mut messages = vec![Vec::new(); MESSAGES];
    for change in (1..=SEEDS).flat_map(|seed| model.history(seed)) {
        for _ in 0..random.u8(1..=2) {
            messages[random.usize(..MESSAGES)].push(change.clone());
        }
    }
    // A change that comes after its name was given up is read again, so MySQL needs the last rows.
    let values = |row: &Value| {
        format!("({}, {}, {}, {})", row["id"], row["username"], row["city"], row["visits"])
    };
    let rows = Vec::from_iter(model.0.values().map(values)).join(", ").replace('"', "'");
    let last_mark = format!("UPDATE members SET visits = {MESSAGES} WHERE id = 1");
    members.commit_unseen(&format!("INSERT INTO members VALUES {rows}; {last_mark}")).await;

    let reconciles = members.reconciles().await;
    for (round, mut changes) in (1..).zip(messages) {
        random.shuffle(&mut changes);
        deliver(&members, round, changes).await;
    }
    members.agrees().await;
    members.verify(0).await;
    assert_eq!((members.parked_keys().await, members.reconciles().await), (vec![], reconciles));
}

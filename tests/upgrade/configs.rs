//! Every config that the released commit shows still starts, on what the released build made of it.

use toml::{Table, Value};

use crate::certificates::Authority;
use crate::released;
use crate::support::private_mysql::PrivateMysql;
use crate::support::wait::{until, until_eq};
use crate::support::world::World;
use crate::witness::Witness;

/// The tables and columns that the docs' configs speak of.
const TABLES: &str = "
    CREATE TABLE orders (
        id BIGINT PRIMARY KEY, status ENUM('new', 'paid') DEFAULT 'new', price DECIMAL(8, 2) DEFAULT 150,
        vip TINYINT(1), card_number VARCHAR(19)
    );
    CREATE DATABASE shop; CREATE TABLE shop.user (id INT PRIMARY KEY, name TEXT);
    INSERT INTO orders (id) VALUES (1); INSERT INTO shop.user (id) VALUES (1)";
const SECOND_ROWS: &str =
    "INSERT INTO orders (id) VALUES (2); INSERT INTO shop.user (id) VALUES (2);";

/// Each block of TOML in the released commit's Markdown, with its file.
fn documented() -> Vec<(String, Table)> {
    let mut configs = Vec::new();
    for path in released::paths().into_iter().filter(|path| path.ends_with(".md")) {
        let page = released::file(&path);
        let blocks = page.split("```").skip(1).step_by(2);
        let blocks = blocks.filter_map(|block| block.strip_prefix("toml\n"));
        configs.extend(blocks.map(|block| (path.clone(), block.parse().unwrap())));
    }
    configs
}

fn sections<'a>(config: &'a mut Table, name: &str) -> impl Iterator<Item = &'a mut Value> {
    config.get_mut(name).and_then(Value::as_array_mut).into_iter().flatten()
}

/// The servers are shared, so the names on them must be the world's own. Returns the number of
/// stores, and the subscribers' queues.
fn localize(config: &mut Table) -> (usize, Vec<String>) {
    let own = |name: &str| format!("{{name}}-{name}");
    let rename = |name: &mut Value| *name = own(name.as_str().unwrap()).into();
    config.insert("name".into(), "{name}".into());
    let (mut stores, mut queues) = (0, Vec::new());
    for table in sections(config, "table") {
        for (store, key) in [("search", "index"), ("cache", "prefix")] {
            if let Some(store) = table.get_mut(store) {
                rename(&mut store[key]);
                stores += 1;
            }
        }
    }
    for subscription in sections(config, "subscription") {
        rename(&mut subscription["exchange"]);
        let named = subscription["queues"].as_table().unwrap().iter();
        let renamed: Table = named.map(|(queue, keys)| (own(queue), keys.clone())).collect();
        queues.extend(renamed.keys().cloned());
        subscription["queues"] = renamed.into();
    }
    (stores, queues)
}

/// Runs the released build on a config and then today's, which must take over its stores as they are.
async fn upgrades(world: &World, mut config: Table, write: &str) {
    let (stores, queues) = localize(&mut config);
    world.write_config(&config.to_string());
    let sinks = stores + sections(&mut config, "subscription").count();
    let rowrelay = world.run_released(sinks as i64).await;
    until("the released build has started", async || {
        world.released(&["status"]).finish().await.code == 0
    })
    .await;
    rowrelay.kill();
    let witness = Witness::of(world, |_| true).await;

    let mut rowrelay = world.upgrade().await;
    world.commit(write).await;
    world.outbox_drains().await;
    let rows = async || Witness::of(world, |_| true).await.rows();
    until_eq("each store has the new row", witness.rows() + stores, rows).await;
    if !queues.is_empty() {
        let (_connection, channel) = world.amqp().await;
        until("a subscriber has the new row", async || {
            let mut found = false;
            for queue in &queues {
                let message = channel.basic_get(world.fill(queue).into(), Default::default()).await;
                found |= message.unwrap().is_some();
            }
            found
        })
        .await;
    }
    world.is_well().await;
    witness.still_holds(world).await;
    assert!(rowrelay.terminate().await.success());
}

async fn world_with_tables() -> World {
    let mut world = World::new().await;
    world.use_private_mysql(PrivateMysql::start(&[]).await).await;
    world.sql(TABLES).await;
    world
}

/// The outbox row of an insert, as the released library writes it. Some of the configs read
/// `changed`, of which a key alone tells nothing.
fn payload(table: &str, key: u64, row: &str) -> String {
    format!(
        r#"INSERT INTO rowrelay_outbox (table_name, row_key, op, payload)
           VALUES ('{table}', {key}, 'insert', '{{"format": 1, "row": {row}}}')"#
    )
}

fn second_rows(config: &Table) -> String {
    let row = r#"{"id": 2, "status": "new", "price": "150.00", "vip": null, "card_number": null}"#;
    let by_binlog =
        config["table"][0].get("capture").is_some_and(|how| how.as_str() == Some("binlog"));
    format!("{SECOND_ROWS} {}", if by_binlog { String::new() } else { payload("orders", 2, row) })
}

#[tokio::test]
async fn every_config_in_the_released_docs_starts() {
    let mut whole = documented();
    whole.retain(|(_, config)| config.contains_key("table"));
    assert_eq!(whole.len(), 5, "the pages were not read as expected");
    for (path, config) in whole {
        println!("{path}:\n{config}");
        upgrades(&world_with_tables().await, config.clone(), &second_rows(&config)).await;
    }
}

#[tokio::test]
async fn the_keys_that_the_released_docs_show_alone_start_above_a_table() {
    let keys = documented().into_iter().filter(|(_, config)| !config.contains_key("table"));
    let keys: Table = keys.flat_map(|(_, config)| config).collect();
    let authority = Authority::new();
    let [certificate, key] = authority.identity();
    let mut world = World::new().await;
    let options = ["--ssl-cert", &certificate, "--ssl-key", &key];
    world.use_private_mysql(PrivateMysql::start(&options).await).await;
    world.sql(TABLES).await;
    let ca_file = world.directory.path().join(keys["ca_file"].as_str().unwrap());
    std::fs::copy(authority.file(), ca_file).unwrap();

    let mut config: Table = "[[table]]\nname = 'orders'\nsearch.index = 'orders'".parse().unwrap();
    config.extend(keys);
    upgrades(&world, config.clone(), &second_rows(&config)).await;
}

#[tokio::test]
async fn the_config_that_the_released_init_prints_starts() {
    let world = world_with_tables().await;
    let config: Table = world.released(&["init"]).finish().await.expect_code(0).parse().unwrap();
    upgrades(&world, config.clone(), &second_rows(&config)).await;
}

#[tokio::test]
async fn the_released_hotel_example_starts_with_its_subscription() {
    let example = released::file("crates/hotel/example.toml");
    let (config, commented) = example.split_once("\n#[[subscription]]").unwrap();
    let subscription = commented.replace("\n#", "\n");
    let world = World::new().await;
    world.configure_hotels_from(&format!("{config}\n[[subscription]]{subscription}"));
    let config = std::fs::read_to_string(world.config_path()).unwrap().parse().unwrap();
    let insert = "INSERT INTO tb_hotel VALUES (1, 'Inn', 'Quay', 1, 1, 'B', 'York', NULL, NULL, '1', '1', NULL, 0)";
    let row = r#"{"id": 1, "name": "Inn", "address": "Quay", "price": 1, "score": 1, "brand": "B", "city": "York",
        "star_name": null, "business": null, "latitude": "1", "longitude": "1", "pic": null, "is_ad": 0}"#;
    upgrades(&world, config, &format!("{insert}; {}", payload("tb_hotel", 1, row))).await;
}

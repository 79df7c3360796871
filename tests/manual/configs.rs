//! The binary accepts every block of TOML, once a fragment has been given the section that it is for.

use toml::{Table, Value};

use super::assert_none;
use super::page::Page;
use crate::support::world::World;

const TABLE: &str = "[[table]]\nname = 'orders'\n";
const VIEW: &str = "[[view]]\nname = 'orders'\nkey = 'id'\nquery = 'SELECT id FROM orders'\n";

fn completed(block: &str) -> String {
    let parsed = block.parse::<Table>().unwrap_or_default();
    let is_part_of = |section| parsed.get(section).is_some_and(Value::is_table);
    if is_part_of("table") {
        format!("{TABLE}{block}")
    } else if is_part_of("view") {
        format!("{VIEW}{block}")
    } else if parsed.contains_key("subscription") && !parsed.contains_key("table") {
        format!("{block}\n{TABLE}")
    } else {
        block.to_owned()
    }
}

/// `migrate` builds the tables, views and expressions of a config, and needs none of its tables.
/// The world's addresses override any that the config has.
async fn refusal(world: &World, block: &str) -> Option<String> {
    std::fs::write(world.config_path(), completed(block)).unwrap();
    // No CA has signed the shared MySQL's certificate, so a config that names one is only read.
    let command: &[_] =
        if block.contains("ca_file") { &["migrate", "--print"] } else { &["migrate"] };
    let finished = world.rowrelay(command).finish().await;
    (finished.code != 0).then_some(finished.stderr)
}

#[tokio::test]
async fn every_config_is_accepted() {
    let world = World::new().await;
    let (mut faults, mut tried) = (Vec::new(), 0);
    for page in Page::all() {
        for block in page.code("toml") {
            let refusal = refusal(&world, block).await;
            faults.extend(refusal.map(|error| format!("{}: {error}{block}\n", page.name)));
            tried += 1;
        }
    }
    assert_none(&faults);
    assert!(tried > 30, "only {tried} configs were found");

    for wrong in ["[table.cache]\nformt = 'json'", "[table.search]\nwhere = 'price | rond'"] {
        assert!(refusal(&world, wrong).await.is_some(), "{wrong}");
    }
}

//! Expressions and fields that could never work.

use crate::support::world::World;

const TABLE: &str = "name = '{name}'\n[[table]]\nname = 't'\n";
const SEARCH: &str = "search.index = '{name}'\n";
const SUBSCRIPTION: &str = "[[subscription]]\nname = 's'\nexchange = '{name}-s'\n";

/// Runs `doctor` on each setting, which follows its section, and wants this exit code and these words.
async fn assert_faults(world: &World, code: i32, cases: &[(&str, &str, &str)]) {
    let mut missed = Vec::new();
    for (section, setting, naming) in cases {
        world.write_config(&format!("{TABLE}{section}{setting}"));
        let finished = world.rowrelay(&["doctor"]).finish().await;
        let said = finished.stdout + &finished.stderr;
        if finished.code != code || !said.contains(naming) {
            missed
                .push(format!("{setting}: exit {}, and no {naming} in {said:.900}", finished.code));
        }
    }
    assert!(missed.is_empty(), "{}", missed.join("\n"));
}

async fn with_table(columns: &str) -> World {
    let world = World::new().await;
    world.sql(&format!("CREATE TABLE t (id INT PRIMARY KEY, {columns})")).await;
    world.write_config(TABLE);
    world.migrate().await;
    world
}

#[tokio::test]
async fn what_is_wrong_for_any_table_is_a_fault_of_the_file() {
    let world = with_table("price DECIMAL(8,2)").await;
    let cases = [
        (SEARCH, "search.fields.a = 'price | flaot'", "no filter `flaot`"),
        (SEARCH, "search.fields.a = \"[price] | map('flaot')\"", "no filter `flaot`"),
        (SEARCH, "search.fields.a = 'price is nul'", "no test `nul`"),
        (SEARCH, "search.fields.a = \"price | replace('.')\"", "lacks an argument"),
        (SEARCH, "search.fields.a = 'round(price)'", "no function `round`"),
        (SEARCH, "search.fields.a = 'price.round()'", "no methods"),
        ("", "search.index = 'order-{id}'", "braces stand for nothing"),
        ("", "core = 'price > 1'", "a column is `row.price`"),
        ("", "core = \"tier == 'core'\"", "`core` decides `tier`"),
        (SUBSCRIPTION, "where = \"op == 'UPDATE'\"", "`op` is never `UPDATE`"),
        (SUBSCRIPTION, "where = \"op not in ['insert', 'remove']\"", "`op` is never `remove`"),
        (SUBSCRIPTION, "where = \"'Core' == tier\"", "`tier` is never `Core`"),
        (SUBSCRIPTION, "routing_key = 'order.{table}'", "stand for nothing"),
        (SUBSCRIPTION, "routing_key = '{{ op | uper }}'", "no filter `uper`"),
        (
            SUBSCRIPTION,
            "routing_key = \"{% if op == 'DELETE' %}gone{% endif %}\"",
            "`op` is never `DELETE`",
        ),
    ];
    assert_faults(&world, 2, &cases).await;
}

#[tokio::test]
async fn doctor_names_a_column_that_an_expression_cannot_use() {
    let world = with_table("status ENUM('paid'), note TEXT").await;
    let cases = [
        (SUBSCRIPTION, "where = 'row.stauts == 1'", "`row.stauts` names no column"),
        (SUBSCRIPTION, "where = \"old['stauts'] == 1\"", "`old.stauts` names no column"),
        (SUBSCRIPTION, "where = \"'stauts' in changed\"", "`'stauts' in changed` names no column"),
        (SUBSCRIPTION, "where = \"row.status == 'PAID'\"", "spelled `paid`"),
        (SUBSCRIPTION, "routing_key = '{{ row.stauts[:1] }}'", "`row.stauts` names no column"),
        ("", "core = \"'stauts' not in changed\"", "`'stauts' in changed` names no column"),
        (SEARCH, "search.fields.a = 'ntoe[:1]'", "reads `ntoe`"),
        (SEARCH, "search.fields.a = 'note * 3'", "`*` needs numbers"),
    ];
    assert_faults(&world, 1, &cases).await;
}

#[tokio::test]
async fn doctor_names_a_column_that_cannot_be_a_field_and_fields_renames_it() {
    let world =
        with_table("price INT, `price.usd` INT, _tier INT, _primary_term INT, `a.` INT").await;
    let cases = [
        (SEARCH, "exclude = ['_tier', '_primary_term', 'a.']", "`price` and `price.usd`"),
        (SEARCH, "exclude = ['price', '_primary_term', 'a.']", "reserves the field name `_tier`"),
        (SEARCH, "exclude = ['price', '_tier', 'a.']", "reserves the field name `_primary_term`"),
        (SEARCH, "exclude = ['price', '_tier', '_primary_term']", "no field named `a.`"),
    ];
    assert_faults(&world, 1, &cases).await;

    let renamed = "search.fields = { price = 'price', usd = \"row['price.usd']\", tier = '_tier' }";
    let _rowrelay =
        crate::documents::indexed(&world, "INSERT INTO t VALUES (1, 2, 3, 4, 5, 6)", renamed).await;
    let document = &world.documents("{name}-row").await.unwrap()["1"];
    assert_eq!(*document, serde_json::json!({ "price": 2, "usd": 3, "tier": 4 }));
}

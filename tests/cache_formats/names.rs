//! How values are spelled in an entry's name.

use serde_json::json;

use super::members::{Entries, Entry};
use crate::support::world::World;

/// Two values, and the name that `{a}:{b}` makes of them.
const PAIRS: [(&str, &str, &str); 12] = [
    ("x:y", "z", "x%3Ay:z"),
    ("x", "y:z", "x:y:z"),
    ("x%3Ay", "z", "x%253Ay:z"),
    ("x", "100%", "x:100%"),
    ("", ":", "::"),
    (":", "", "%3A:"),
    ("", "", ":"),
    ("{b}", "{a}}", "{b}:{a}}"),
    ("上海：", "é😀", "上海：:é😀"),
    ("a b", "c\nd", "a b:c\nd"),
    ("*", "[?]", "*:[?]"),
    ("X", "y:z", "X:y:z"),
];

#[tokio::test]
async fn no_two_rows_get_one_name_whatever_their_values() {
    let world = World::new().await;
    world
        .sql(
            "CREATE TABLE pairs (
                id INT PRIMARY KEY, a VARCHAR(20) NOT NULL, b VARCHAR(20) NOT NULL,
                token BINARY(2) NOT NULL UNIQUE, UNIQUE (a, b)
            ) COLLATE utf8mb4_bin",
        )
        .await;
    world.write_config(
        "name = '{name}'\n[[table]]\nname = 'pairs'
         [[table.cache]]\nprefix = '{name}-pair'\nkey = '{name}-pair:{a}:{b}'
         format = 'json'\nfields = { id = 'id' }
         [[table.cache]]\nprefix = '{name}-token'\nkey = '{name}-{table}:{{{token}}}:id'
         format = 'json'\nfields = { id = 'id' }",
    );
    world.set_transport("direct");
    world.migrate().await;
    let _rowrelay = world.run();
    world.cache_counts("pair", 0).await;
    world.cache_counts("token", 0).await;
    world.nothing_is_owed().await;

    let (mut rows, mut wanted) = (Vec::new(), Entries::new());
    for (id, (a, b, name)) in PAIRS.into_iter().enumerate() {
        rows.push(format!("({id}, '{a}', '{b}', x'ff{id:02x}')"));
        for name in [format!("pair:{name}"), format!("pairs:{{ff{id:02x}}}:id")] {
            wanted.insert(name, Entry::Json(json!({ "id": id })));
        }
    }
    let name_all =
        "INSERT INTO rowrelay_outbox (table_name, row_key) SELECT 'pairs', id FROM pairs";
    world.commit(&format!("INSERT INTO pairs VALUES {}; {name_all}", rows.join(", "))).await;
    world.holds(&wanted).await;
    let report = world.rowrelay(&["verify"]).finish().await.expect_code(0);
    assert_eq!(report.matches("clean. 12 rows").count(), 2, "{report}");

    world.commit(&format!("{name_all}; DELETE FROM pairs")).await;
    world.holds(&Entries::new()).await;
}

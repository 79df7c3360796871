//! `format = "json"`, and entries that `fields`, `extra` and `where` shape.

use serde_json::{Value, json};

use super::JSON;
use super::members::Source::{KeysOnly, Payloads};
use super::members::{Entries, Entry, Members, delete, insert, relocate};
use crate::support::servers::Server;
use crate::support::wait::until_eq;
use crate::support::world::World;

/// What a config from before there were formats needed, which JSON must not add to.
const RIGHTS_FOR_HASHES: &str = "+info +select +scan +evalsha +script|load +get +set +del +unlink \
    +exists +type +ttl +persist +hget +hmget +hgetall +hkeys +hvals +hexists +hset +hincrby +hdel \
    +zadd +zscore +zrange +zcard +zpopmin";

/// A column's type, a value in SQL, and that value in JSON.
const KINDS: [(&str, &str, &str); 17] = [
    ("BIGINT", "-9223372036854775808", "-9223372036854775808"),
    ("BIGINT UNSIGNED", "18446744073709551615", "18446744073709551615"),
    ("BOOLEAN", "TRUE", "1"),
    ("BIT(9)", "257", "257"),
    ("DOUBLE", "0.1", "0.1"),
    ("DECIMAL(30, 2)", "1234567890123456789012345678.90", r#""1234567890123456789012345678.90""#),
    ("VARCHAR(20)", r#"'上海 "a"\\/\n\0😀'"#, r#""上海 \"a\"\\/\n\u0000😀""#),
    ("VARCHAR(20)", "''", r#""""#),
    ("VARCHAR(20)", "'[1]'", r#""[1]""#),
    ("VARCHAR(20)", "NULL", "null"),
    ("ENUM('new', 'paid')", "'paid'", r#""paid""#),
    ("SET('a', 'b', 'c')", "'a,c'", r#"["a", "c"]"#),
    ("DATE", "'2026-01-31'", r#""2026-01-31""#),
    ("DATETIME", "'2026-01-31 08:30:00'", r#""2026-01-31T08:30:00""#),
    ("TIME", "'-838:59:59'", r#""-838:59:59""#),
    ("BLOB", "x'00ff10'", r#""AP8Q""#),
    ("JSON", r#"'{"a": [1, null, {}], "b": []}'"#, r#"{"a": [1, null, {}], "b": []}"#),
];

fn entries<const N: usize>(rows: [(u64, Value); N], entry: fn(&Value) -> Entry) -> Entries {
    rows.iter().map(|(id, row)| (format!("row:{id}"), entry(row))).collect()
}

fn as_json(row: &Value) -> Entry {
    Entry::Json(row.clone())
}

#[tokio::test]
async fn each_kind_of_value_is_the_same_json_from_a_load_and_from_the_binlog() {
    let world = World::on_private_mysql(&[]).await;
    let kinds = || KINDS.iter().enumerate();
    let columns = String::from_iter(kinds().map(|(n, (kind, ..))| format!(", c{n} {kind}")));
    let values = String::from_iter(kinds().map(|(_, (_, sql, _))| format!(", {sql}")));
    let members = String::from_iter(kinds().map(|(n, (.., json))| format!(r#", "c{n}": {json}"#)));
    let row = |id: u64| (id, format!(r#"{{"id": {id}{members}}}"#).parse().unwrap());
    world.sql(&format!("CREATE TABLE kinds (id INT PRIMARY KEY{columns}) CHARSET utf8mb4")).await;
    world.sql(&format!("INSERT INTO kinds VALUES (1{values})")).await;
    world.write_config(
        "name = '{name}'\n[[table]]\nname = 'kinds'\ncapture = 'binlog'
         cache = { prefix = '{name}-row', format = 'json' }",
    );
    world.set_transport("direct");
    world.migrate().await;
    let _rowrelay = world.run();
    world.cache_counts("row", 1).await;
    world.nothing_is_owed().await;

    world.sql(&format!("INSERT INTO kinds VALUES (2{values})")).await;
    world.holds(&entries([row(1), row(2)], as_json)).await;
    world.rowrelay(&["verify"]).finish().await.expect_code(0);
}

#[tokio::test]
async fn extra_and_where_shape_json_and_a_failing_field_parks_only_its_row() {
    let shape = "where = \"city != 'Oslo'\"
        extra = { city = 'city | upper', tags = '[username, visits + 1]', zip = \"(city | int) if visits else none\" }";
    let members = Members::new(KeysOnly, &format!("{JSON}\n{shape}")).await;
    let _rowrelay = members.start().await;
    let row = |id: u64, username: &str, city: Option<&str>| {
        let row = json!({
            "id": id, "username": username, "city": city, "visits": 0, "tags": [username, 1], "zip": null,
        });
        (id, row)
    };
    members.holds(&entries([row(3, "cat", Some("ROME")), row(4, "dan", None)], as_json)).await;

    let failing = "UPDATE members SET visits = 1 WHERE id = 3;";
    members.commit(&[failing, &relocate(1, "Bern"), &relocate(4, "Oslo")].concat()).await;
    until_eq("one row is parked", vec![Some("3".into())], async || members.parked_keys().await)
        .await;
    let (ann, cat) = (row(1, "ann", Some("BERN")), row(3, "cat", Some("ROME")));
    members.holds(&entries([ann.clone(), cat], as_json)).await;
    let letters = members.rowrelay(&["dead-letters", "list"]).finish().await.expect_code(1);
    assert!(letters.contains("zip"), "{letters}");

    members.commit(&relocate(3, "8001")).await;
    let cat = json!({
        "id": 3, "username": "cat", "city": "8001", "visits": 1, "tags": ["cat", 2], "zip": 8001,
    });
    members.holds(&entries([ann, (3, cat)], as_json)).await;
    until_eq("nothing is parked", vec![], async || members.parked_keys().await).await;
    // The counts go by the column, and not by the field that takes its name.
    let counted = [json!({ "id": 1, "city": "Bern" }), json!({ "id": 3, "city": "8001" })];
    members.counts_are_of(&counted).await;
    members.verify(0).await;
}

#[tokio::test]
async fn fields_replace_the_columns_and_an_update_to_an_unused_one_costs_no_write() {
    for (format, entry) in [("json", as_json as fn(&Value) -> Entry), ("hash", Entry::hash_of)] {
        let cache = format!("format = '{format}'\nfields = {{ who = 'username | upper' }}");
        let members = Members::new(Payloads, &cache).await;
        let _rowrelay = members.start().await;
        let row = |id: u64, who: &str| (id, json!({ "who": who }));
        let rows = [row(1, "ANN"), row(2, "BOB"), row(3, "CAT"), row(4, "DAN")];
        members.holds(&entries(rows, entry)).await;

        // A write would bring the entry back.
        members.redis_call::<()>(&["DEL", "{name}-row:1"]).await;
        let unused = "UPDATE members SET visits = 7 WHERE id = 1;";
        members
            .commit(&[unused, &relocate(2, "Bern"), &delete(3), &insert(5, "eve")].concat())
            .await;
        members.outbox_drains().await;
        members.holds(&entries([row(2, "BOB"), row(4, "DAN"), row(5, "EVE")], entry)).await;
        members.counts_agree().await;
    }
}

#[tokio::test]
async fn with_the_rights_for_hashes_verify_names_what_differs_and_a_repair_mends_it() {
    let mut members = Members::new(Payloads, JSON).await;
    members.use_private_redis(&[]).await;
    let user =
        format!("ACL SETUSER relay on >secret ~{{name}}:* ~{{name}}-row:* {RIGHTS_FOR_HASHES}");
    members.redis_call::<()>(&Vec::from_iter(user.split_whitespace())).await;
    let url = members.url(Server::Redis).as_str().replace("//", "//relay:secret@");
    let limited = |arguments: &[&str]| members.rowrelay(arguments).env("REDIS_URL", &url);
    limited(&["doctor"]).finish().await.expect_code(0);
    let _rowrelay = members.resume(limited(&["run"])).await;
    limited(&["backfill", "members"]).finish().await.expect_code(0);
    members
        .commit(&[insert(5, "eve"), insert(6, "fay"), insert(7, "gus"), delete(7)].concat())
        .await;
    members.agrees().await;

    for (id, text) in [
        (1, r#"{"id":1,"username":"ann","city":"Bern","visits":0}"#),
        (2, "not JSON"),
        (3, r#"{"id":3,"username":"cat","city":"Rome","visits":0,"more":1}"#),
        (4, r#"{"id":4,"username":"dan","visits":0}"#),
        (5, "[5]"),
    ] {
        members.redis_call::<()>(&["SET", &format!("{{name}}-row:{id}"), text]).await;
    }
    members.redis_call::<()>(&["DEL", "{name}-row:6"]).await;
    let report = limited(&["verify", "members"]).finish().await.expect_code(1);
    for line in
        ["1 missing, 5 stale", "stale   1  city\n", "stale   3  more\n", "stale   4  city\n"]
    {
        assert!(report.contains(line), "`{line}` is not in: {report}");
    }
    limited(&["verify", "members", "--repair"]).finish().await.expect_code(0);
    members.agrees().await;

    // Bytes that are not even UTF-8 must not stop the comparison.
    let mut spoil = redis::Cmd::set(members.fill("{name}-row:1"), &b"\xff\xfe"[..]);
    spoil.arg("XX").exec_async(&mut members.redis().await).await.unwrap();
    limited(&["verify", "members", "--repair"]).finish().await.expect_code(0);
    members.agrees().await;
}

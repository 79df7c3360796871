//! The same arithmetic in Rowrelay and in MySQL, on generated rows.

use lapin::options::BasicGetOptions;
use serde_json::Value;
use sqlx::Row;

use crate::documents::indexed;
use crate::support::wait::until;
use crate::support::world::World;

const TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY, a DECIMAL(8,2), b DECIMAL(12,5), c DECIMAL(30,12), w DECIMAL(20,0), n INT);";

/// Each reads the same in both languages.
const SHARED: &str = "a + b; a - c; a * b; a * 3; a * 1.10; a * n - b; -a; b * c; c * c * c; w + 1; w * a; \
    a / b; b / a; c / a; a / c; a / 3; w / 7; n / a; a / n * n; a / b / c; a / 7 + b / 9; n / 3 * a; \
    (a + b) * (a - b) / 1.5; a % b; w % 10; n % 7; c % n; n + 1; n * n";
/// Rowrelay's spelling, then MySQL's.
const TRANSLATED: [(&str, &str); 10] = [
    ("b | round(2)", "ROUND(b, 2)"),
    ("a | round", "ROUND(a)"),
    ("a | round(-1)", "ROUND(a, -1)"),
    ("(a / b) | round(3)", "ROUND(a / b, 3)"),
    ("b | abs", "ABS(b)"),
    ("b | int", "TRUNCATE(b, 0)"),
    ("a | default(b)", "COALESCE(a, b)"),
    ("a if n > 0 else 1", "IF(n > 0, a, 1.00)"),
    ("a ~ '/' ~ (b * 2)", "CONCAT(a, '/', b * 2)"),
    ("(a * 3 > b + n) | int", "(a * 3 > b + n) IS TRUE"),
];

/// NULL, zero, or up to this many digits on each side of the point.
fn number(random: &mut fastrand::Rng, whole: usize, places: usize) -> String {
    let mut digits =
        |most: usize| String::from_iter((0..random.usize(..=most)).map(|_| random.digit(10)));
    let unsigned = format!("0{}.{}0", digits(whole), digits(places));
    match random.u8(..12) {
        0 => "NULL".to_owned(),
        1 => "0".to_owned(),
        2..6 => format!("-{unsigned}"),
        _ => unsigned,
    }
}

fn insert(rows: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let row = |id| {
        let digits = [(6, 2), (7, 5), (10, 12), (20, 0), (5, 0)];
        format!(
            "({id}, {})",
            digits.map(|(whole, places)| number(&mut random, whole, places)).join(", ")
        )
    };
    format!("INSERT INTO t VALUES {};", Vec::from_iter((0..rows).map(row)).join(", "))
}

/// MySQL keeps the sign of some zeros, until it stores them.
fn without_minus_zero(text: &str) -> &str {
    text.strip_prefix('-')
        .filter(|digits| digits.bytes().all(|c| b"0.".contains(&c)))
        .unwrap_or(text)
}

#[tokio::test]
async fn fields_compute_what_mysql_computes() {
    let world = World::new().await;
    let mut cases: Vec<_> = SHARED.split("; ").map(|both| (both, both)).chain(TRANSLATED).collect();
    // MariaDB gives a product up to 38 places, where MySQL stops at 30.
    if world.is_mariadb().await {
        cases.retain(|(ours, _)| *ours != "c * c * c");
    }
    // MySQL 9 rounds a quotient before it goes on with it, and Rowrelay does as MySQL 8 does.
    if world.number("SELECT CAST(1 / 3 * 3 AS CHAR) = '0.9999'").await == 1 {
        let chained = ["a / n * n", "a / b / c", "a / 7 + b / 9", "n / 3 * a"];
        cases.retain(|(ours, _)| !chained.contains(ours));
    }
    let field =
        |(at, (ours, _)): (usize, &(&str, &str))| format!("search.fields.f{at} = \"{ours}\"\n");
    // The wide whole numbers are mapped here, so that the server needs no analysis module.
    let mapped = |at| format!("search.mapping.properties.f{at}.type = 'keyword'\n");
    let config =
        String::from_iter(cases.iter().enumerate().map(field).chain((0..cases.len()).map(mapped)));
    let _rowrelay = indexed(&world, &format!("{TABLE}{}", insert(500)), &config).await;

    let documents = world.documents("{name}-row").await.unwrap();
    let columns =
        String::from_iter(cases.iter().map(|(_, theirs)| format!(", CAST({theirs} AS CHAR)")));
    let answers = world.rows(&format!("SELECT CAST(id AS CHAR){columns} FROM t")).await;
    assert_eq!((answers.len(), documents.len()), (500, 500));
    let mut wrong = Vec::new();
    for (at, (ours, _)) in cases.iter().enumerate() {
        wrong.extend(answers.iter().find_map(|answer| {
            let wanted = answer.get_unchecked::<Option<&str>, _>(at + 1).map(without_minus_zero);
            let id: &str = answer.get_unchecked(0);
            let seen = match &documents[id][format!("f{at}")] {
                Value::Null => None,
                other => Some(other.as_str().map_or_else(|| other.to_string(), String::from)),
            };
            (seen.as_deref() != wanted)
                .then(|| format!("{ours} in row {id}: {seen:?}, but MySQL has {wanted:?}"))
        }));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[tokio::test]
async fn where_core_and_the_routing_key_compute_what_mysql_computes() {
    let world = World::new().await;
    world.sql(TABLE).await;
    world.write_config(
        r##"name = "{name}"
        [[table]]
        name = "t"
        core = "row.w + 1 > row.w and row.a * 3 == row.a + row.a + row.a"
        [[subscription]]
        name = "s"
        exchange = "{name}-s"
        where = "row.a * 2 > row.b + 0.1 or row.id == 200"
        routing_key = "{{ key }} {{ tier }} {{ row.a * row.n }}"
        queues = { "{name}-s" = ["#"] }"##,
    );
    world.migrate().await;
    let rowrelay = world.run();
    rowrelay.logged("consuming sink=subscription.s.").await;
    let fed = "SELECT COUNT(*) FROM rowrelay_sinks WHERE served > 0";
    until("the subscription is fed", async || world.number(fed).await == 1).await;
    let announce = "INSERT INTO rowrelay_outbox (table_name, row_key) SELECT 't', id FROM t";
    world.commit(&format!("{}{announce}", insert(200))).await;
    world.outbox_drains().await;
    world
        .commit(&format!("INSERT INTO t VALUES (200, 1, 1, 1, 1, 1); {announce} WHERE id = 200"))
        .await;

    let ((_connection, channel), name) = (world.amqp().await, world.fill("{name}-s"));
    let mut seen = Vec::<String>::new();
    until("the last row has arrived", async || {
        let get = || channel.basic_get(name.as_str().into(), BasicGetOptions { no_ack: true });
        while let Some(message) = get().await.unwrap() {
            seen.push(message.delivery.routing_key.as_str().replace("%2E", "."));
        }
        seen.iter().any(|key| key.starts_with("200 "))
    })
    .await;
    rowrelay.kill();
    channel.queue_delete(name.as_str().into(), Default::default()).await.unwrap();
    channel.exchange_delete(name.as_str().into(), Default::default()).await.unwrap();

    let select = "SELECT CONCAT(id, IF(w + 1 > w AND a * 3 = a + a + a, ' core ', ' common '), COALESCE(a * n + 0, ''))
        FROM t WHERE a * 2 > b + 0.1 OR id = 200";
    let mut wanted: Vec<String> =
        world.rows(select).await.iter().map(|row| row.get_unchecked(0)).collect();
    wanted.sort();
    seen.sort();
    assert!(wanted.len() > 50);
    assert_eq!(seen, wanted);
}

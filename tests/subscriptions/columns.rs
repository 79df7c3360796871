//! A subscription's `columns`.

use super::*;

const TABLE: &str = r#"
name = "{name}"

[[table]]
name = "orders"
capture = "binlog"
exclude = ["card"]
core = "row.address != ''"
"#;

/// A subscription to the queue of its own name. More keys may follow.
fn subscription(name: &str) -> String {
    format!(
        "[[subscription]]
         name = '{name}'
         exchange = '{{name}}-{name}'
         queues = {{ '{{name}}-{name}' = ['#'] }}\n"
    )
}

async fn shop(subscriptions: &str) -> World {
    let world = World::new().await;
    world
        .sql(
            "CREATE TABLE orders (id INT PRIMARY KEY, status TEXT, address MEDIUMTEXT, card TEXT,
                 address_since DATETIME DEFAULT '2001-02-03 04:05:06')",
        )
        .await;
    world.write_config(&format!("time_zone = '+08:00'{TABLE}{subscriptions}"));
    world.migrate().await;
    world
}

/// The next messages, of which no part may tell of an address.
async fn discreet(world: &World, queue: &str, count: usize) -> Vec<Delivery> {
    let messages = take(world, queue, count).await;
    assert_eq!(messages.len(), count);
    for message in &messages {
        let body = String::from_utf8_lossy(&message.data);
        let whole = format!("{body} {} {:?}", message.routing_key, message.properties);
        for secret in ["address", "Road", "2001-02"] {
            assert!(!whole.contains(secret), "`{secret}` is in: {whole:.2000}");
        }
    }
    messages
}

#[tokio::test]
async fn no_other_column_leaves_by_any_way() {
    let listed = "columns = ['id', 'STATUS']\n";
    let world = shop(&format!(
        "{}{listed}where = \"row.address != 'Hidden Road'\"
         routing_key = \"{{{{ tier }}}}.{{{{ changed | join('+') }}}}.{{{{ row | join('+') }}}}.{{{{ old.status }}}}\"
         {}{listed}format = 'canal'
         {}",
        subscription("events"),
        subscription("flat"),
        subscription("whole")
    ))
    .await;
    let rowrelay = start(&world).await;
    world
        .sql(
            "INSERT INTO orders (id, status, address) VALUES (1, 'new', 'Harbour Road'), (2, 'new', 'Hidden Road');
             UPDATE orders SET status = 'paid', address = 'Mill Road' WHERE id = 1;
             UPDATE orders SET address = 'Kiln Road' WHERE id = 1;
             UPDATE orders SET id = 3, address = 'Quay Road' WHERE id = 1;
             DELETE FROM orders WHERE id = 3;
             ALTER TABLE orders ADD second_address TEXT COMMENT 'such as Mill Road'",
        )
        .await;

    let seen = discreet(&world, "events", 6).await.into_iter().map(|message| {
        let data = &body(&message)["data"];
        json!([message.routing_key.as_str(), data["op"], data["row"], data["old"]])
    });
    let row = |id, status| json!({ "id": id, "status": status });
    let expected = [
        json!(["core.id+status.id+status.new", "insert", row(1, "new"), null]),
        json!(["core.status.id+status.new", "update", row(1, "paid"), { "status": "new" }]),
        json!(["core..id+status.paid", "update", row(1, "paid"), {}]),
        json!(["core.id+status.id+status.paid", "delete", row(1, "paid"), null]),
        json!(["core.id+status.id+status.paid", "insert", row(3, "paid"), null]),
        json!(["core.id+status.id+status.paid", "delete", row(3, "paid"), null]),
    ];
    assert_eq!(Vec::from_iter(seen), expected);

    let flat = Vec::from_iter(discreet(&world, "flat", 7).await.iter().map(body));
    assert_eq!(flat[2]["data"], json!([{ "id": "1", "status": "paid" }]));
    assert_eq!(flat[2]["old"], json!([{ "status": "new" }]));
    let int = if world.is_mariadb().await { "int(11)" } else { "int" };
    assert_eq!(flat[2]["mysqlType"], json!({ "id": int, "status": "text" }));
    assert_eq!(flat[4]["old"], json!([{ "id": "1" }]));
    assert_eq!((&flat[6]["type"], &flat[6]["sql"]), (&json!("ALTER"), &json!("")));
    assert_eq!(events(&world, "whole", 7).await[0]["data"]["row"]["address"], "Harbour Road");

    // These rows are read from MySQL: one too large to travel, a backfill's and a dead letter's.
    let next_row = async || body(&discreet(&world, "events", 1).await[0])["data"]["row"].take();
    world
        .sql("INSERT INTO orders (id, status, address) VALUES (4, 'big', REPEAT('Road', 99999))")
        .await;
    assert_eq!(next_row().await, row(4, "big"));
    world
        .rowrelay(&["backfill", "orders", "--subscription", "events"])
        .finish()
        .await
        .expect_code(0);
    assert_eq!(next_row().await, row(4, "big"));
    world
        .sql("INSERT INTO orders (id, status, address) VALUES (5, REPEAT('x', 300), 'Long Road')")
        .await;
    until("its routing key is refused", async || world.parked_keys().await.len() == 1).await;
    world.sql("SET sql_log_bin = 0; UPDATE orders SET status = 'short' WHERE id = 5").await;
    world.rowrelay(&["dead-letters", "retry", "--all"]).finish().await.expect_code(0);
    assert_eq!(next_row().await, row(5, "short"));
    finish(&world, rowrelay).await;
}

#[tokio::test]
async fn a_list_that_does_not_fit_holds_up_only_its_subscription_and_loses_nothing() {
    let faults = [
        ("typo", "columns = ['id', 'statsu']", "`columns` lists `statsu`, which is not a column"),
        ("keyless", "columns = ['status']", "`columns` must list `id`"),
        ("empty", "columns = []", "`columns` must list `id`"),
        ("kept", "columns = ['id', 'card']", "`columns` lists `card`, which is not among"),
        (
            "routed",
            "columns = ['id']\nrouting_key = '{{ row.address }}'",
            "subscribers see the `routing_key`",
        ),
    ];
    let mut config = format!("{}columns = ['id', 'status']\n", subscription("feed"));
    for (name, keys, _) in faults {
        config += &format!(
            "[[subscription]]\nname = '{name}'\nexchange = '{{name}}-feed'\nqueues = {{}}\n{keys}\n"
        );
    }
    let world = shop(&config).await;
    let report = world.rowrelay(&["doctor"]).finish().await.expect_code(1);
    let rowrelay = world.run();
    for (name, _, cause) in faults {
        let fault = format!("subscription `{name}`, table `orders`: {cause}");
        assert!(report.contains(&fault), "`{fault}` is not in: {report}");
        rowrelay.logged(&fault).await;
    }
    rowrelay.logged("reading the binlog").await;
    rowrelay.logged("consuming sink=subscription.feed.").await;
    world.sql("INSERT INTO orders (id, status, address) VALUES (1, 'new', 'Mill Road')").await;
    assert_eq!(summary(&body(&discreet(&world, "feed", 1).await[0])), "insert 1");

    world
        .sql("ALTER TABLE orders RENAME COLUMN status TO state; UPDATE orders SET state = 'paid'")
        .await;
    let renamed =
        "subscription `feed`, table `orders`: `columns` lists `status`, which is not a column";
    world.reports("failing", renamed).await;
    world.doctor_faults(renamed).await;
    rowrelay.kill();

    let corrected = format!("{}columns = ['id', 'state']", subscription("feed"));
    world.write_config(&format!("{TABLE}{corrected}"));
    let rowrelay = world.run();
    // The insert may come again, though it was logged with the column's former name.
    let mut last = Value::Null;
    while last["op"] != "update" {
        for event in events(&world, "feed", 1).await {
            assert_eq!(event["data"]["row"], json!({ "id": 1, "state": "paid" }));
            last = event["data"].clone();
        }
    }
    finish(&world, rowrelay).await;
}

#[tokio::test]
async fn a_change_that_lacks_a_listed_column_is_sent_with_the_row_as_it_is() {
    let world = orders(&format!("{EVERYTHING}columns = ['id', 'price']")).await;
    let rowrelay = start(&world).await;
    let earlier = payload("insert", json!({ "id": 1, "cost": "1.00", "note": "a" }), None);
    world.commit(&format!("INSERT INTO orders VALUES (1, 1, 'a'); {earlier}")).await;
    let event = &events(&world, "all", 1).await[0];
    assert_eq!(event["data"]["row"], json!({ "id": 1, "price": "1.00" }));
    finish(&world, rowrelay).await;
}

//! Who gets which change.

use lapin::options::QueueDeclareOptions;
use lapin::types::{AMQPValue, FieldTable};

use super::*;

const SUBSCRIBERS: &str = r##"
[[subscription]]
name = "fanout"
exchange = "{name}-fanout"
kind = "fanout"
where = "row.price > 100"
queues = { "{name}-dear" = [], "{name}-dear-too" = ["ignored"] }

[[subscription]]
name = "direct"
exchange = "{name}-direct"
kind = "direct"
routing_key = "{{ tier }}"
queues = { "{name}-core" = ["core"], "{name}-common" = ["common"] }

[[subscription]]
name = "topic"
exchange = "{name}-topic"
[subscription.queues]
"{name}-everything" = ["#"]
"{name}-core-updates" = ["*.core.update"]
"{name}-comings-and-goings" = ["#.insert", "orders.*.delete", "*.*.insert"]
"{name}-nothing" = ["orders.*"]

[[subscription]]
name = "renamed"
exchange = "{name}-renamed"
where = "'note' in changed and old.note != row.note"
queues = { "{name}-renamed" = ["#"] }
"##;

#[tokio::test]
async fn each_queue_gets_exactly_its_share_from_every_kind_of_exchange() {
    let world = orders(SUBSCRIBERS).await;
    let rowrelay = start(&world).await;
    let changes = [
        // As text, "99.50" is greater than "100".
        payload("insert", order(1, "99.50", "a"), None),
        payload("update", order(2, "100.01", "a"), Some(json!({ "price": "7.00" }))),
        payload("update", order(3, "100.00", "b"), Some(json!({ "note": "a" }))),
        payload("delete", order(4, "5.00", "a"), None),
        // There is no such row, so this is a delete with no row.
        key_only(5),
    ];
    world.commit(&changes.concat()).await;

    let shares: [(&str, &[&str]); 9] = [
        ("dear", &["update 2", "delete 5"]),
        ("dear-too", &["update 2", "delete 5"]),
        ("core", &["insert 1", "update 2", "delete 4", "delete 5"]),
        ("common", &["update 3"]),
        ("everything", &["insert 1", "update 2", "update 3", "delete 4", "delete 5"]),
        ("core-updates", &["update 2"]),
        ("comings-and-goings", &["insert 1", "delete 4", "delete 5"]),
        ("nothing", &[]),
        ("renamed", &["update 3", "delete 5"]),
    ];
    // Each exchange's first queue gets the last change, so the others are complete when read.
    for (queue, share) in shares {
        let got: Vec<_> = events(&world, queue, share.len()).await.iter().map(summary).collect();
        assert_eq!(got, share, "{queue}");
    }
    finish(&world, rowrelay).await;
}

#[tokio::test]
async fn a_value_is_one_word_of_the_routing_key_and_one_too_long_stops_only_itself() {
    let world = orders(&format!("{EVERYTHING}routing_key = 'by.{{{{ row.note }}}}.end'")).await;
    let rowrelay = start(&world).await;
    let notes = ["a.b", "#", &"x".repeat(300), "*", "%2E"];
    let insert = |(id, note)| payload("insert", order(id, "1.00", note), None);
    world.commit(&((1..).zip(notes).map(insert).collect::<String>() + &key_only(9))).await;

    let messages = take(&world, "all", 5).await;
    let keys: Vec<_> = messages.iter().map(|message| message.routing_key.as_str()).collect();
    assert_eq!(keys, ["by.a%2Eb.end", "by.%23.end", "by.%2A.end", "by.%252E.end", "by..end"]);
    until("the row is parked", async || world.parked_keys().await == [Some("3".into())]).await;
    finish(&world, rowrelay).await;
}

#[tokio::test]
async fn a_null_is_not_less_than_a_number() {
    let world = orders(&format!("{EVERYTHING}where = 'row.price < 100'")).await;
    let rowrelay = start(&world).await;
    let unpriced = json!({ "id": 1, "price": null, "note": "a" });
    let inserts = [unpriced, order(2, "5.00", "a")].map(|row| payload("insert", row, None));
    world.commit(&inserts.concat()).await;
    assert_eq!(summary(&events(&world, "all", 1).await[0]), "insert 2");
    finish(&world, rowrelay).await;
}

#[tokio::test]
async fn a_retried_letter_goes_only_to_the_subscription_that_parked_it() {
    let other = EVERYTHING.replace("all", "other");
    let world = orders(&format!("{other}{EVERYTHING}routing_key = '{{{{ row.note }}}}'")).await;
    let rowrelay = start(&world).await;
    world
        .commit(&format!("INSERT INTO orders VALUES (1, 1, REPEAT('x', 300)); {}", key_only(1)))
        .await;
    until("the row is parked", async || world.parked_keys().await.len() == 1).await;
    take(&world, "other", 1).await;

    let retry = || world.rowrelay(&["dead-letters", "retry", "--all"]).finish();
    assert_eq!(retry().await.expect_code(1), "0 cleared, 1 still parked\n");
    world.sql("UPDATE orders SET note = 'short'").await;
    assert_eq!(retry().await.expect_code(0), "1 cleared, 0 still parked\n");
    assert_eq!(take(&world, "all", 1).await[0].routing_key.as_str(), "short");

    world.commit(&key_only(9)).await;
    assert_eq!(summary(&events(&world, "other", 1).await[0]), "delete 9");
    finish(&world, rowrelay).await;
}

#[tokio::test]
async fn a_name_that_no_change_has_is_a_fault() {
    let world = orders(EVERYTHING).await;
    world.write_config(&format!("{ORDERS}{EVERYTHING}where = 'row.prize > 1'"));
    world.doctor_faults("`row.prize` names no column").await;
    for (setting, naming) in [
        ("where = 'price > 1'", "a column is `row.price`"),
        ("routing_key = '{{ teir }}'", "`teir` is not one of"),
    ] {
        world.write_config(&format!("{ORDERS}{EVERYTHING}{setting}"));
        world.rowrelay(&["run"]).exits_naming(naming).await;
    }
}

#[tokio::test]
async fn a_queue_that_exists_keeps_its_arguments_and_messages() {
    let world = orders(EVERYTHING).await;
    let (_connection, channel) = world.amqp().await;
    let (queue, mut arguments) = (world.fill("{name}-all"), FieldTable::default());
    arguments.insert("x-max-length".into(), AMQPValue::LongInt(50));
    let durable = QueueDeclareOptions { durable: true, ..Default::default() };
    let declare = || channel.queue_declare(queue.as_str().into(), durable, arguments.clone());
    declare().await.unwrap();
    let (options, properties) = Default::default();
    let key = queue.as_str().into();
    channel.basic_publish("".into(), key, options, b"\"earlier\"", properties).await.unwrap();

    let rowrelay = start(&world).await;
    world.commit(&key_only(1)).await;
    let got = events(&world, "all", 2).await;
    assert_eq!((&got[0], summary(&got[1])), (&json!("earlier"), "delete 1".into()));
    // The broker refuses this if the arguments differ.
    declare().await.unwrap();
    finish(&world, rowrelay).await;
}

//! Settings under which a subscriber gets other messages than it expects, or none.

use std::collections::BTreeSet;

use lapin::ExchangeKind;
use lapin::options::ExchangeDeclareOptions;

use super::*;
use crate::support::faults::Policy;
use crate::support::wait::until_eq;

#[tokio::test]
async fn messages_that_reach_no_queue_are_counted_and_a_finding_only_if_none_ever_has() {
    let world = orders(&EVERYTHING.replace('#', "*.*.insert")).await;
    let rowrelay = start(&world).await;
    let change = |op, id| payload(op, order(id, "1.00", "a"), Some(json!({ "note": "b" })));
    let unroutable = async || world.status().await["sinks"][0]["unroutable"].take();

    world.commit(&(change("update", 1) + &change("update", 2))).await;
    world.reports("unroutable", "2 messages have reached no queue").await;
    world.commit(&(change("update", 3) + &change("insert", 3) + &change("update", 3))).await;
    assert_eq!(summary(&events(&world, "all", 1).await[0]), "insert 3");
    until_eq("each is counted", json!(4), unroutable).await;
    world.is_well().await;

    let wanted = ["unroutable", "applied", "unroutable"].map(Value::from).to_vec();
    until_eq("the trace tells them apart", wanted, async || {
        let traced = world.rowrelay(&["trace", "orders", "3", "--json"]).finish().await.json();
        let changes = traced["history"]["changes"].as_array().unwrap().iter();
        changes.map(|change| change["hops"][1]["outcome"].clone()).collect()
    })
    .await;
    finish(&world, rowrelay).await;
}

#[tokio::test]
async fn an_exchange_of_another_kind_is_a_fault_and_its_changes_wait() {
    let world = orders(EVERYTHING).await;
    let (_connection, channel) = world.amqp().await;
    let (exchange, durable) =
        (world.fill("{name}-all"), ExchangeDeclareOptions { durable: true, ..Default::default() });
    channel
        .exchange_declare(
            exchange.as_str().into(),
            ExchangeKind::Fanout,
            durable,
            Default::default(),
        )
        .await
        .unwrap();
    world.doctor_faults("is not of kind `topic`").await;

    let rowrelay = world.run();
    world.commit(&key_only(1)).await;
    world.reports("failing", "is not of kind `topic`").await;
    channel.exchange_delete(exchange.into(), Default::default()).await.unwrap();
    rowrelay.logged("consuming sink=subscription").await;
    assert_eq!(summary(&events(&world, "all", 1).await[0]), "delete 1");
    world.is_well().await;
    finish(&world, rowrelay).await;
}

#[tokio::test]
async fn a_full_queue_loses_nothing_and_gets_a_batch_that_is_longer_than_its_limit() {
    let world = orders(EVERYTHING).await;
    let limit = r#"{"max-length":5,"overflow":"reject-publish"}"#;
    let _policy = Policy::on(world.fill("{name}-all"), limit).await;
    let rowrelay = start(&world).await;
    let old = Some(json!({ "note": "" }));
    let update = |step: u64| payload("update", order(1, "1.00", &step.to_string()), old.clone());
    world.commit(&(0..30).map(update).collect::<String>()).await;
    world.reports("failing", "refused a message; is it full?").await;

    let mut notes = Vec::new();
    let every_note = Vec::from_iter(0..30);
    until_eq("the subscriber has had every change", every_note, async || {
        for event in events(&world, "all", 0).await {
            notes.push(event["data"]["row"]["note"].as_str().unwrap().parse::<u64>().unwrap());
        }
        Vec::from_iter(BTreeSet::from_iter(notes.clone()))
    })
    .await;
    world.is_well().await;
    finish(&world, rowrelay).await;
}

#[tokio::test]
async fn an_expression_over_old_values_that_key_only_rows_lack_is_pointed_out() {
    let world = orders(&format!("{EVERYTHING}where = 'old.note != row.note'")).await;
    world.edit_config(|config| drop(config["table"][0].as_table_mut().unwrap().remove("core")));
    world.doctor_advises("reads `old` or `changed`").await;

    let rowrelay = start(&world).await;
    world.commit(&payload("update", order(1, "1.00", "a"), Some(json!({ "note": "b" })))).await;
    events(&world, "all", 1).await;
    world.is_well().await;
    world.commit(&format!("INSERT INTO orders VALUES (1, 1, 'c'); {}", key_only(1))).await;
    world.reports("old_values_unknown", "`orders`").await;
    finish(&world, rowrelay).await;
}

#[tokio::test]
async fn the_content_type_can_be_chosen_or_left_out() {
    for (setting, sent) in [
        ("", Some("text/plain")),
        ("content_type = ''", None),
        ("content_type = 'application/json'", Some("application/json")),
    ] {
        let world = orders(&format!("{EVERYTHING}format = 'canal'\n{setting}")).await;
        let rowrelay = start(&world).await;
        world.commit(&key_only(1)).await;
        let message = take(&world, "all", 1).await.remove(0);
        assert_eq!(message.properties.content_type().as_ref().map(|kind| kind.as_str()), sent);
        finish(&world, rowrelay).await;
    }
}

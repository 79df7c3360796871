//! Staging beside production.

use url::Url;

use crate::cache::{BY_LABEL, with_cache};
use crate::subscriptions::{self, EVERYTHING, events, orders, summary};
use crate::support::dump::load;
use crate::support::faults::reported;
use crate::support::items::Outbox::Payload;
use crate::support::private_mysql::PrivateMysql;
use crate::support::process::{Launch, Process};
use crate::support::servers::Server;
use crate::support::wait::{eventually, until_eq};
use crate::support::world::World;

/// Twenty items in an index and a cache, with everything automatic.
async fn production() -> (World, Process) {
    let world = with_cache(World::new().await, BY_LABEL).await;
    world.set_automatic(true);
    world.commit(&Payload.put_all(1..=20, "production")).await;
    let rowrelay = world.run();
    is_in_step(&world).await;
    (world, rowrelay)
}

async fn is_in_step(world: &World) {
    world.items_agree().await;
    world.cache_agrees(&["label"]).await;
}

async fn copy_into(world: &World, url: &Url) {
    load(url, &world.dump(&["--loose-set-gtid-purged=OFF"]).await).await;
}

/// A copy under the same name on another server.
pub async fn copy_elsewhere(world: &World) -> (PrivateMysql, Url) {
    let mysql = PrivateMysql::start(&[]).await;
    mysql.sql(&world.fill("CREATE DATABASE {name}")).await;
    let url = mysql.url.join(&world.name).unwrap();
    copy_into(world, &url).await;
    (mysql, url)
}

/// The world's config, aimed at another database.
fn on(url: &Url, world: &World, arguments: &[&str]) -> Launch {
    world.rowrelay(arguments).env("DATABASE_URL", url)
}

#[tokio::test]
async fn a_second_name_on_one_database_is_refused_until_it_takes_over() {
    let (first, second) = (World::new().await.with_items().await, World::new().await);
    second.configure_items("").await;
    let (running, url) = (first.start_relay().await, first.url(Server::Mysql));

    let owner = first.fill("belongs to the Rowrelay named `{name}`");
    on(&url, &second, &["run"]).exits_naming(&owner).await;
    assert!(on(&url, &second, &["doctor"]).finish().await.expect_code(1).contains(&owner));
    reported(|| on(&url, &second, &["status", "--json"]), "wrong_installation", &owner).await;
    on(&url, &second, &["take-over", "--yes"]).finish().await.expect_error("stop it first");

    running.kill();
    let take_over = async || on(&url, &second, &["take-over", "--yes"]).finish().await.code;
    until_eq("the name is taken over", 0, take_over).await;
    let _running = on(&url, &second, &["run"]).spawn();
    first.commit(&Payload.put(1, "renamed")).await;
    second.item_shows(1, Some("renamed")).await;
    first.rowrelay(&["run"]).exits_naming(&second.name).await;
}

#[tokio::test]
async fn a_second_database_under_one_name_is_refused_and_reaches_no_subscriber() {
    let (world, staging) = (orders(EVERYTHING).await, orders(EVERYTHING).await);
    let rowrelay = subscriptions::start(&world).await;
    staging.commit(&subscriptions::key_only(7)).await;
    let url = staging.url(Server::Mysql);

    on(&url, &world, &["run"]).exits_naming("fed from another MySQL database").await;
    on(&url, &world, &["doctor"]).finish().await.expect_code(1);
    world.commit(&subscriptions::key_only(1)).await;
    assert_eq!(Vec::from_iter(events(&world, "all", 1).await.iter().map(summary)), ["delete 1"]);
    // The refusal has left the staging database free for its own config.
    subscriptions::finish(&staging, subscriptions::start(&staging).await).await;
    subscriptions::finish(&world, rowrelay).await;
}

#[tokio::test]
async fn a_copy_under_another_database_name_is_refused_until_it_takes_over() {
    let ((world, rowrelay), staging) = (production().await, World::new().await);
    let url = staging.url(Server::Mysql);
    copy_into(&world, &url).await;
    staging.commit(&(Payload.delete(1) + &Payload.put(2, "staging"))).await;

    let copy = world.fill("is a copy of `{name}`");
    on(&url, &world, &["run"]).exits_naming(&copy).await;
    for command in [&["backfill", "items"][..], &["verify", "items", "--repair"]] {
        on(&url, &world, command).finish().await.expect_error(&copy);
    }
    let listed = on(&url, &world, &["take-over"]).finish().await.expect_code(0);
    assert_eq!(listed.matches("1 of its 20 rows would be deleted").count(), 2, "{listed}");
    on(&url, &world, &["take-over", "--yes"]).finish().await.expect_error("still writes");
    is_in_step(&world).await;

    rowrelay.kill();
    on(&url, &world, &["take-over", "--yes"]).finish().await.expect_code(0);
    let _moved = on(&url, &world, &["run"]).spawn();
    world.item_shows(1, None).await;
    world.item_shows(2, Some("staging")).await;
    until_eq("the count follows", Some(19), async || world.cached_count().await).await;
    world.rowrelay(&["run"]).exits_naming("another MySQL database").await;
}

#[tokio::test]
async fn a_copy_on_another_server_is_refused_while_its_original_writes_the_stores() {
    let (world, _rowrelay) = production().await;
    let (mysql, url) = copy_elsewhere(&world).await;
    mysql.sql(&(world.fill("USE {name};") + &Payload.put(2, "staging"))).await;
    // With a broker that it cannot reach, only the stores can tell.
    let broker = world.proxy(Server::Rabbitmq).await;
    broker.set(crate::support::proxy::Link::Cut);
    on(&url, &world, &["run"]).via(&broker).exits_naming("this database is a copy").await;
    is_in_step(&world).await;
}

#[tokio::test]
async fn a_copy_on_another_server_is_refused_while_its_original_serves_the_queues() {
    let world = orders(EVERYTHING).await;
    let rowrelay = subscriptions::start(&world).await;
    let (_mysql, url) = copy_elsewhere(&world).await;
    on(&url, &world, &["run"]).exits_naming("this database is a copy").await;
    subscriptions::finish(&world, rowrelay).await;
}

#[tokio::test]
async fn after_a_change_of_server_a_large_delete_waits_for_an_operator() {
    let (world, rowrelay) = production().await;
    let (mysql, url) = copy_elsewhere(&world).await;
    rowrelay.kill();
    mysql.sql(&world.fill("DELETE FROM {name}.items WHERE id <= 3")).await;

    let _moved = on(&url, &world, &["run"]).spawn();
    let status = || on(&url, &world, &["status", "--json"]);
    reported(status, "failing", "lacks 3 of the 20 rows").await;
    for command in
        [&["backfill", "items"][..], &["verify", "items", "--repair"], &["reindex", "items"]]
    {
        on(&url, &world, command).finish().await.expect_error("Nothing was deleted");
    }
    assert_eq!(world.documents("{name}").await.unwrap().len(), 20);
    assert_eq!(world.cached_rows().await.len(), 20);

    on(&url, &world, &["take-over", "--yes"]).finish().await.expect_code(0);
    world.item_shows(3, None).await;
    until_eq("the count follows", Some(17), async || world.cached_count().await).await;
    until_eq("status has no finding", 0, async || status().finish().await.code).await;
    world.rowrelay(&["run"]).exits_naming("fed from another MySQL database").await;
}

#[tokio::test]
async fn a_copy_of_tables_that_have_no_record_yet_is_refused_while_its_original_runs() {
    let ((world, _rowrelay), staging) = (production().await, World::new().await);
    let url = staging.url(Server::Mysql);
    copy_into(&world, &url).await;
    // As the first release left them: with no record, and no mark on the broker.
    staging.sql("DELETE FROM rowrelay_identity").await;
    let (_connection, channel) = world.amqp().await;
    channel.exchange_delete(world.fill("{name}.owner").into(), Default::default()).await.unwrap();
    on(&url, &world, &["run"]).exits_naming("this database is a copy").await;
}

#[tokio::test]
async fn a_renamed_installation_keeps_its_stores_by_the_steps_that_it_is_told() {
    let ((world, rowrelay), other) = (production().await, World::new().await);
    rowrelay.kill();
    world.edit_config(|config| config["name"] = other.name.as_str().into());
    let take_over = || world.rowrelay(&["take-over", "--yes"]).finish();
    let told = eventually("the old name is free", async || {
        Some(take_over().await).filter(|told| told.code != 2).ok_or("in use")
    })
    .await;
    let told = told.expect_code(1);
    for step in ["reindex items --take-over", "backfill items --sink cache --take-over"] {
        assert!(told.contains(step), "`{step}` is not in: {told}");
        world.rowrelay(&Vec::from_iter(step.split(' '))).finish().await.expect_code(0);
    }
    let _rowrelay = world.run();
    world.commit(&Payload.put(1, "renamed")).await;
    world.items_agree().await;
    world.is_well().await;
    assert_eq!(world.hash("{name}-row:1").await["label"], "renamed");
}

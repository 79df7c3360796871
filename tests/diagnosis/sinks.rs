//! What `status` says of sinks that are slow, failing, or out of sight.

use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};

use super::endpoints::metrics_show;
use super::{findings, loaded};
use crate::search::gateway::{Fault, Gateway};
use crate::support::cache::CACHE_CONFIG;
use crate::support::items::Outbox::Payload;
use crate::support::proxy::Link;
use crate::support::servers::Server;
use crate::support::wait::{eventually, until, until_eq};
use crate::support::world::World;

const CONSOLE: &str = "\n[console]\nlisten = '127.0.0.1:0'\n";

/// Waits until `status` has this one finding, and returns the status.
async fn only_finding(world: &World, wanted: &str) -> Value {
    eventually(&format!("the only finding is {wanted}"), async || {
        let status = world.status().await;
        let is_it = findings(&status) == [world.fill(wanted)];
        if is_it { Ok(status) } else { Err(status["findings"].to_string()) }
    })
    .await
}

async fn stalled_writes_are_counted(transport: &str) {
    let world = World::new().await.with_items_and(CONSOLE).await;
    world.set_transport(transport);
    world.set_automatic(true);
    let gateway = Gateway::new(&world).await;
    let rowrelay = world.rowrelay(&["run"]).env("ELASTICSEARCH_URL", &gateway.url).spawn();
    world.commit(&Payload.put(1, "before")).await;
    world.items_agree().await;
    world.nothing_is_owed().await;

    gateway.inject(Fault::Stalled);
    world.commit(&Payload.put_all(1..=3200, "during")).await;
    let waiting = async || world.status().await["sinks"][0]["waiting"].take();
    until_eq("they all wait", json!(3200), async || waiting().await["changes"].take()).await;
    only_finding(&world, "slow at search.{name}").await;
    metrics_show(
        &world,
        &rowrelay,
        &[r#"rowrelay_health{hop="search.{name}",state="at_fault"} 1"#],
    )
    .await;
    if transport == "direct" {
        until_eq("changes pass it by, so their number is unknown", Value::Null, waiting).await;
    } else {
        let age = waiting().await["oldest_seconds"].as_f64().unwrap();
        assert!((9.0..300.0).contains(&age), "{age}");
        let text = world.rowrelay(&["status"]).finish().await.expect_code(1);
        assert!(text.contains("3200 changes wait, the oldest for "), "{text}");
        metrics_show(&world, &rowrelay, &[r#"rowrelay_waiting_changes{hop="search.{name}"} 3200"#])
            .await;
    }

    gateway.lift();
    world.items_agree().await;
    let over = [
        r#"rowrelay_waiting_changes{hop="search.{name}"} 0"#,
        r#"rowrelay_waiting_oldest_seconds{hop="search.{name}"} 0"#,
        r#"rowrelay_health{hop="search.{name}",state="fine"} 1"#,
    ];
    metrics_show(&world, &rowrelay, &over).await;
}

#[tokio::test]
async fn changes_that_a_slow_store_has_yet_to_take_are_counted_with_their_age() {
    tokio::join!(stalled_writes_are_counted("rabbitmq"), stalled_writes_are_counted("direct"));
}

#[tokio::test]
async fn a_queue_s_oldest_change_is_as_old_as_its_own_sending_and_late_after_half_a_minute() {
    let world = loaded(World::new().await.with_items().await).await;
    let _relay = world.start_relay().await;
    let sinks = world.role("sinks").spawn();
    world.commit(&Payload.put(1, "long ago")).await;
    world.items_agree().await;
    let waiting = async || world.status().await["sinks"][0]["waiting"].take();
    until_eq("nothing waits", json!({ "changes": 0, "oldest_seconds": null }), waiting).await;
    sinks.kill();
    let an_hour_passes = "UPDATE rowrelay_deliveries SET oldest_at = oldest_at - 3600000";
    world.sql(an_hour_passes).await;

    world.commit(&Payload.put_all(1..=7, "just now")).await;
    world.outbox_drains().await;
    let seen = waiting().await;
    assert!(seen["changes"] == 7 && seen["oldest_seconds"].as_f64().unwrap() < 3600.0, "{seen}");

    world.sql(an_hour_passes).await;
    let gateway = Gateway::new(&world).await;
    gateway.inject(Fault::Stalled);
    let _sinks = world.role("sinks").env("ELASTICSEARCH_URL", &gateway.url).spawn();
    world.reports("sink_late", "7 changes wait for it, the oldest for 36").await;
}

#[tokio::test]
async fn one_cause_is_one_finding_under_31_tables() {
    let world = World::new().await;
    world.add_cached_tables(&Vec::from_iter((0..31).map(|table| format!("t{table}")))).await;
    let (redis, broker) = (world.proxy(Server::Redis).await, world.proxy(Server::Rabbitmq).await);
    let _rowrelay = world.rowrelay(&["run"]).via(&redis).via(&broker).spawn();
    world.cache_shows("t30", 1, "loaded").await;
    world.is_well().await;
    for (proxy, wanted, held_up) in
        [(&redis, "store_down at redis", 31), (&broker, "broker_down at broker", 33)]
    {
        proxy.set(Link::Cut);
        world
            .commit("INSERT INTO rowrelay_outbox (table_name, row_key) VALUES ('t0', 1), ('t1', 1)")
            .await;
        // Rowrelay has met the fault itself by the time that `status` is asked.
        let errors = "SELECT COUNT(*) > 1 FROM rowrelay_activity WHERE error IS NOT NULL";
        until_eq("its jobs fail", 1, async || world.number(errors).await).await;
        let status = world.rowrelay(&["status", "--json"]).via(proxy).finish().await.json();
        assert_eq!(findings(&status), [wanted]);
        assert_eq!(status["findings"][0]["holds_up"].as_array().unwrap().len(), held_up);
        assert_eq!(status["hops"][0]["health"], "fine", "{}", status["hops"]);
        if proxy.server == Server::Redis {
            // It is also one finding if only Rowrelay's own way to Redis is cut.
            eventually("all caches share one finding", async || {
                let status = world.status().await;
                let shared = status["findings"][0]["holds_up"].as_array().map(Vec::len);
                (findings(&status).len() == 1 && shared == Some(30))
                    .then_some(())
                    .ok_or(findings(&status))
            })
            .await;
        }
        proxy.set(Link::Open);
        world.is_well().await;
    }
}

#[tokio::test]
async fn the_indices_behind_a_broken_link_share_one_finding_that_gives_the_address_once() {
    let world = World::new().await;
    world.create_table("t").await;
    world.write_config(
        "name = '{name}'\n[[table]]\nname = 't'\nsearch = [{ index = '{name}-a' }, { index = '{name}-b' }]",
    );
    world.migrate().await;
    let search = world.proxy(Server::Search).await;
    let _rowrelay = world.rowrelay(&["run"]).via(&search).spawn();
    world.is_well().await;
    search.set(Link::Cut);
    world.commit("INSERT INTO rowrelay_outbox (table_name, row_key) VALUES ('t', 1)").await;

    let finding = eventually("both indices share one finding", async || {
        let status = world.status().await;
        let finding = status["findings"][0].clone();
        let is_shared = finding["holds_up"] == json!([world.fill("search.{name}-b")]);
        (findings(&status).len() == 1 && is_shared).then_some(finding).ok_or(findings(&status))
    })
    .await;
    let address = search.url.origin().ascii_serialization();
    assert_eq!(finding["problem"].as_str().unwrap().matches(&address).count(), 1, "{finding}");
}

#[tokio::test]
async fn a_slow_server_explains_the_time_outs_that_the_jobs_have_recorded() {
    let world = World::new().await;
    world.add_cached_tables(&["t"]).await;
    let (stalled, slow) = (world.proxy(Server::Redis).await, world.proxy(Server::Redis).await);
    stalled.set(Link::LosingReplies);
    slow.set(Link::Slow(Duration::from_millis(600)));
    let _rowrelay = world.rowrelay(&["run"]).via(&stalled).spawn();
    let failing = world.fill("failing at cache.{name}-t");
    until("the cache fails", async || findings(&world.status().await).contains(&failing)).await;

    let status = world.rowrelay(&["status", "--json"]).via(&slow).finish().await.json();
    assert_eq!(findings(&status), ["slow at redis"], "{}", status["findings"]);
    let has_error = |job: &Value| job["error"].is_string();
    assert!(status["mysql"]["jobs"].as_array().unwrap().iter().any(has_error), "{status}");
}

#[tokio::test]
async fn a_sink_reports_its_own_error_with_the_step_that_ends_it() {
    let world = World::new().await.with_items_and(CACHE_CONFIG).await;
    world.sql("ALTER TABLE items ADD secret INT INVISIBLE").await;
    world.edit_config(|config| {
        let table = config["table"][0].as_table_mut().unwrap();
        table.insert("exclude".into(), vec!["secret"].into());
    });
    let world = loaded(world).await;
    let gateway = Gateway::new(&world).await;
    let _rowrelay = world.rowrelay(&["run"]).env("ELASTICSEARCH_URL", &gateway.url).spawn();
    let says = async |finding: &str, error: &str, step: &str| {
        let status = only_finding(&world, finding).await;
        let text = |pointer| status.pointer(pointer).unwrap().as_str().unwrap();
        assert!(text("/findings/0/problem").contains(error), "{status}");
        assert!(text("/findings/0/next_step").contains(step), "{status}");
        assert!(text("/sinks/0/last_error").contains(error), "{status}");
    };

    let block = |on: bool| {
        world.search_call(
            Method::PUT,
            "{name}/_settings",
            Some(json!({ "index.blocks.write": on })),
        )
    };
    block(true).await;
    world.commit(&Payload.put(1, "blocked")).await;
    says("store_down at search.{name}", "`index.blocks.write`", "Set that to false").await;
    // A slow server does not hide it.
    let slow = world.proxy(Server::Search).await;
    slow.set(Link::Slow(Duration::from_millis(600)));
    let status = world.rowrelay(&["status", "--json"]).via(&slow).finish().await.json();
    assert_eq!(
        findings(&status),
        ["slow at search".to_owned(), world.fill("store_down at search.{name}")]
    );
    block(false).await;
    world.items_agree().await;

    world.sql("ALTER TABLE items RENAME COLUMN secret TO hidden").await;
    says("store_down at search.{name}", "`exclude` lists `secret`", "was renamed, correct it")
        .await;
    world.sql("ALTER TABLE items RENAME COLUMN hidden TO secret").await;

    gateway.inject(Fault::Always(429));
    world.commit(&Payload.put(1, "rejected")).await;
    let finding = world.reports("failing", "it has answered 429").await;
    assert!(
        finding["next_step"].as_str().unwrap().starts_with("Give it more capacity"),
        "{finding}"
    );
    gateway.lift();
    world.items_agree().await;
}

#[tokio::test]
async fn without_mysql_the_sinks_are_unknown_and_the_other_servers_are_still_asked() {
    let world = World::new().await;
    world.create_table("items").await;
    let pattern = r"match = '{name}\.items'";
    world.write_config(&format!(
        "name = '{{name}}'{CONSOLE}[[table]]\n{pattern}\ncapture = 'binlog'\ncache.prefix = '{{name}}-{{table}}'"
    ));
    world.migrate().await;
    let (mysql, redis) = (world.proxy(Server::Mysql).await, world.proxy(Server::Redis).await);
    let rowrelay = world.rowrelay(&["run"]).via(&mysql).via(&redis).spawn();
    metrics_show(
        &world,
        &rowrelay,
        &[r#"rowrelay_health{hop="cache.{name}-items",state="fine"} 1"#],
    )
    .await;

    mysql.set(Link::Cut);
    redis.set(Link::Cut);
    let unknown = [
        r#"rowrelay_health{hop="cache.{name}-items",state="unknown"} 1"#,
        r#"rowrelay_health{hop="relay",state="unknown"} 1"#,
        r#"rowrelay_health{hop="redis",state="at_fault"} 1"#,
        r#"rowrelay_health{hop="broker",state="fine"} 1"#,
    ];
    let text = metrics_show(&world, &rowrelay, &unknown).await;
    assert!(
        !text.contains("rowrelay_dead_letters{") && !text.contains("rowrelay_waiting_changes{"),
        "{text}"
    );
    let status =
        world.rowrelay(&["status", "--json"]).via(&mysql).via(&redis).finish().await.json();
    assert_eq!(findings(&status), ["mysql_down at mysql", "store_down at redis"]);
    assert_eq!(status["tables_known"], false);
}

#[tokio::test]
async fn with_nothing_running_there_is_one_finding_and_each_sink_names_its_own_source() {
    let world = World::new().await;
    world.create_table("items").await;
    world.write_config("name = '{name}'\n[[table]]\nname = 'items'\ncapture = 'binlog'\ncache.prefix = '{name}-row'");
    world.migrate().await;
    let status = world.status().await;
    assert_eq!(findings(&status), ["no_relay at relay"]);
    assert_eq!(
        status["findings"][0]["problem"],
        "no process runs the roles `relay`, `binlog`, `sinks`"
    );
    assert_eq!(status["sinks"][0]["held_up_by"], "binlog");
}

//! The console's metrics, probes and guards.

use reqwest::RequestBuilder;
use serde_json::json;

use super::loaded;
use crate::support::items::Outbox::{Nothing, Payload};
use crate::support::items::{SEARCH, change};
use crate::support::process::Process;
use crate::support::proxy::Link;
use crate::support::servers::Server;
use crate::support::wait::{eventually, until_eq};
use crate::support::world::World;

/// Its index refuses a label that is not a number.
async fn with_console() -> World {
    let more = "mapping.properties.label.type = 'integer'\n[console]\nlisten = '127.0.0.1:0'";
    loaded(World::new().await.with_items_and(more).await).await
}

async fn base(console: &Process) -> String {
    let line = console.logged("console listening").await;
    format!("http://{}", line.rsplit_once("address=").unwrap().1)
}

async fn code(request: RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}

/// Waits for a scrape that has all of these lines, and returns it.
pub async fn metrics_show(world: &World, console: &Process, lines: &[&str]) -> String {
    let url = base(console).await + "/metrics";
    eventually("the metrics are right", async || {
        let text = world.http.get(&url).send().await.unwrap().text().await.unwrap();
        match lines.iter().find(|line| text.lines().all(|seen| seen != world.fill(line))) {
            Some(missing) => Err(format!("no `{missing}` in {text}")),
            None => Ok(text),
        }
    })
    .await
}

#[tokio::test]
async fn gauges_show_where_changes_wait() {
    let world = with_console().await;
    world.commit(&Payload.put_all(1..=3, "7")).await;
    world.sql("UPDATE rowrelay_outbox SET created_at = created_at - INTERVAL 1 HOUR").await;
    let console = world.role("console").spawn();
    let waiting = ["rowrelay_outbox_rows 3", r#"rowrelay_finding{kind="no_relay",hop="relay"} 1"#];
    let text = metrics_show(&world, &console, &waiting).await;
    let age = text.lines().find_map(|line| line.strip_prefix("rowrelay_outbox_oldest_seconds "));
    assert!((3600.0..7200.0).contains(&age.unwrap().parse::<f64>().unwrap()), "{text}");

    let _relay = world.start_relay().await;
    let queued = [
        "rowrelay_outbox_rows 0",
        "rowrelay_outbox_oldest_seconds 0",
        r#"rowrelay_queue_messages{sink="search.{name}"} 1"#,
    ];
    let text = metrics_show(&world, &console, &queued).await;
    assert!(!text.contains(r#"rowrelay_leader{role="relay"} 1"#), "{text}");
}

#[tokio::test]
async fn counters_show_what_became_of_each_change() {
    let world = with_console().await;
    world.set_automatic(true);
    let rowrelay = world.run();
    world.commit(&Payload.put_all(1..=3, "7")).await;
    world.items_agree().await;
    let (_, first) = world.search_call(reqwest::Method::GET, "{name}/_doc/1", None).await;
    let version = first["_version"].as_u64().unwrap();
    world.publish(SEARCH, &[change(1, version, Some("7")), change(2, version, Some("6"))]).await;
    world.commit(&Payload.put(4, "seven")).await;
    let counted = [
        r#"rowrelay_leader{role="relay"} 1"#,
        r#"rowrelay_published_total{table="items"} 4"#,
        r#"rowrelay_changes_total{sink="search.{name}",outcome="applied"} 3"#,
        r#"rowrelay_changes_total{sink="search.{name}",outcome="duplicate"} 2"#,
        r#"rowrelay_changes_total{sink="search.{name}",outcome="parked"} 1"#,
        r#"rowrelay_dead_letters{sink="search.{name}"} 1"#,
        r#"rowrelay_lag_seconds_bucket{sink="search.{name}",le="3600"} 6"#,
    ];
    metrics_show(&world, &rowrelay, &counted).await;

    world.commit(&Payload.delete(4)).await;
    until_eq("nothing is parked", 0, async || world.parked_keys().await.len()).await;
    world.commit(&Nothing.put(1, "8")).await;
    // An unreadable message sets off a comparison.
    world.publish_body(SEARCH, b"not a message").await;
    metrics_show(&world, &rowrelay, &[r#"rowrelay_repaired_total{sink="search.{name}"} 1"#]).await;
    world.items_agree().await;
}

#[tokio::test]
async fn probes_need_no_token_and_only_readiness_needs_mysql() {
    let world = with_console().await;
    let mysql = world.proxy(Server::Mysql).await;
    let console = world.role("console").env("ROWRELAY_TOKEN", "sesame").via(&mysql).spawn();
    let base = base(&console).await;
    let get = |path: &str| world.http.get(format!("{base}{path}"));
    for path in ["/healthz", "/readyz", "/"] {
        assert_eq!(code(get(path)).await, 200, "{path}");
    }
    for path in ["/metrics", "/api/overview", "/api/trace?table=items&key=1"] {
        assert_eq!(code(get(path)).await, 401, "{path}");
        assert_eq!(code(get(path).bearer_auth("barley")).await, 401, "{path}");
        assert_eq!(code(get(path).bearer_auth("sesame")).await, 200, "{path}");
    }
    let retry = world.http.post(format!("{base}/api/retry")).json(&json!({ "id": 1 }));
    assert_eq!(code(retry).await, 401);

    mysql.set(Link::Cut);
    assert_eq!((code(get("/readyz")).await, code(get("/healthz")).await), (503, 200));
}

#[tokio::test]
async fn a_retry_is_taken_from_the_console_itself_but_not_from_another_origin() {
    let world = with_console().await;
    let rowrelay = world.run();
    world.commit(&Payload.put(1, "seven")).await;
    until_eq("the row is parked", 1, async || world.parked_keys().await.len()).await;
    world.commit(&Nothing.put(1, "7")).await;
    let (base, id) = (base(&rowrelay).await, world.number("SELECT id FROM rowrelay_parked").await);
    let retry = |origin: &str| {
        let request = world.http.post(format!("{base}/api/retry"));
        request.header("origin", origin).json(&json!({ "id": id }))
    };
    assert_eq!(code(retry("https://elsewhere.example")).await, 403);
    assert_eq!(world.document(1).await, None);
    assert_eq!(code(retry(&base)).await, 200);
    assert_eq!(world.parked_keys().await, []);
    world.items_agree().await;
}

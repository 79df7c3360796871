//! What the binlog reader spares itself: a commit for each live change, and a write for each update of a backlog.

use reqwest::Method;

use super::{Capture, loaded, settled};
use crate::support::items::Outbox::Nothing;
use crate::support::meter::Meter;
use crate::support::wait::until;
use crate::support::world::World;

const CHANGES: i64 = 40;

/// Makes changes one at a time, and returns how many draws they took. Only a draw deletes by a join.
async fn draws_for_live_changes(world: &World) -> i64 {
    let mut meter = Meter::new(world).await;
    let before = meter.read("Com_delete_multi").await;
    for change in 0..CHANGES {
        let label = format!("live {change}");
        world.commit(&Nothing.put(1, &label)).await;
        world.item_shows(1, Some(&label)).await;
    }
    meter.read("Com_delete_multi").await - before
}

#[tokio::test]
async fn live_changes_wait_for_no_draw_and_still_beat_each_refresh() {
    let world = loaded(Capture::Binlog, 2).await;
    let _rowrelay = Capture::Binlog.start(world.rowrelay(&["run"])).await;
    let draws = draws_for_live_changes(&world).await;
    assert!((1..CHANGES / 2).contains(&draws), "{draws} draws");

    let version =
        async || world.search_call(Method::GET, "{name}/_doc/1", None).await.1["_version"].as_u64();
    for round in 0..3 {
        let before = version().await;
        world.sql("INSERT INTO rowrelay_outbox (table_name, row_key, op) VALUES ('items', 1, 'refresh')").await;
        until("the row is refreshed", async || version().await > before).await;
        world.outbox_drains().await;
        world.commit(&Nothing.put(1, &format!("after refresh {round}"))).await;
        settled(&world).await;
        // These leave versions that were drawn ahead, for the next refresh to pass.
        draws_for_live_changes(&world).await;
    }
}

#[tokio::test]
async fn each_change_waits_for_a_commit_where_a_replica_must_acknowledge_it() {
    let world = loaded(Capture::Binlog, 2).await;
    let switch_on = match world.is_mariadb().await {
        true => {
            "SET GLOBAL rpl_semi_sync_master_timeout = 1, GLOBAL rpl_semi_sync_master_enabled = ON"
        }
        false => {
            "INSTALL PLUGIN rpl_semi_sync_source SONAME 'semisync_source.so';
             SET GLOBAL rpl_semi_sync_source_timeout = 1, GLOBAL rpl_semi_sync_source_enabled = ON"
        }
    };
    world.sql(switch_on).await;
    let _rowrelay = Capture::Binlog.start(world.rowrelay(&["run"])).await;
    assert!(draws_for_live_changes(&world).await >= CHANGES);
}

#[tokio::test]
async fn a_backlog_of_updates_to_few_rows_costs_few_writes() {
    let (rows, rounds) = (4000, 15);
    let world = loaded(Capture::Binlog, rows).await;
    let writes = async || {
        let (_, statistics) = world.search_call(Method::GET, "{name}/_stats/indexing", None).await;
        statistics["_all"]["primaries"]["indexing"]["index_total"].as_u64().unwrap()
    };
    for round in 0..rounds {
        world.commit(&Nothing.put_all(1..=rows - round, &format!("round {round}"))).await;
        // The next round brings the first of these back.
        world.commit(&(Nothing.delete(round + 1) + &Nothing.delete(rows - round))).await;
    }
    let before = writes().await;
    let _rowrelay = Capture::Binlog.start(world.rowrelay(&["run"])).await;
    settled(&world).await;
    let written = writes().await - before;
    assert!(written < rows * rounds / 2, "{written} writes");
}

//! The order of a commit, the draw of a version and the read, on which a view's being right rests.

use super::shop::TABLES;
use super::story::{Source, Story};
use super::{field_shows, stored};
use crate::support::views::View;
use crate::support::wait::until;
use crate::support::world::World;

fn products() -> View {
    let query = "SELECT p.id, p.name, b.name AS brand, m.name AS maker
        FROM product p JOIN brand b ON b.id = p.brand_id JOIN maker m ON m.id = b.maker_id";
    View::new("products", &["id"], query)
}

#[tokio::test]
async fn a_binlog_event_is_not_handled_before_its_commit_is_visible() {
    let world = World::on_private_mysql(&["--plugin-load-add=semisync_source.so"]).await;
    let story = Story::begin_in(world, Source::Binlog, "rabbitmq", TABLES, vec![products()]).await;
    let world = &story.world;

    // With no replica to answer, MySQL sends a transaction out and commits it only after the timeout.
    let write = world.sql(
        "SET /*!80000 GLOBAL rpl_semi_sync_source_timeout = 3000, GLOBAL rpl_semi_sync_source_enabled = ON */
             /*M! GLOBAL rpl_semi_sync_master_timeout = 3000, GLOBAL rpl_semi_sync_master_enabled = ON,
                GLOBAL rpl_semi_sync_master_wait_point = AFTER_SYNC */;
         UPDATE brand SET name = 'Held back' WHERE id = 1",
    );
    let watch = async {
        let held =
            "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE STATE LIKE '%semi-sync%'
            AND INFO LIKE '%Held back%' AND ID <> CONNECTION_ID()";
        until("the write is logged, and waits", async || world.number(held).await > 0).await;
        assert_eq!(world.number("SELECT COUNT(*) FROM brand WHERE name = 'Held back'").await, 0);
    };
    tokio::join!(write, watch);

    world.views_agree(&story.views).await;
    world.assert_no_repair_since(&story.loaded).await;
}

#[tokio::test]
async fn a_row_is_read_after_its_version_is_drawn_and_an_older_reading_never_wins() {
    let (world, views) = (World::new().await, [products()]);
    world.sql(TABLES).await;
    world.add_views(&views);
    world.migrate().await;
    let (process, _) = world.run_views(&views).await;
    process.kill();
    world.set_automatic(false);
    let _relay = world.start_relay().await;
    // Only the first rename of each pair is announced, so no later message can mend the document.
    let rename = async |name: &str, is_announced: bool| {
        let announce = "INSERT INTO rowrelay_outbox (table_name, row_key) VALUES ('brand', 2)";
        let announce = if is_announced { announce } else { "DO 0" };
        world.commit(&format!("UPDATE brand SET name = '{name}' WHERE id = 2; {announce}")).await;
    };

    let sinks = world.role("sinks").freeze_at("refresh.after_draw", 0).spawn();
    rename("before the draw", true).await;
    sinks.struck().await;
    rename("after the draw", false).await;
    sinks.wake();
    field_shows(&world, &views[0], 3, "brand", "after the draw").await;
    world.stop_drained(&views[0].sinks()[0], sinks).await;

    let sinks = world.role("sinks").freeze_at("search.before_write", 0).spawn();
    rename("older", true).await;
    sinks.struck().await;
    rename("newer", false).await;
    world.rowrelay(&["backfill", "products"]).finish().await.expect_code(0);
    field_shows(&world, &views[0], 3, "brand", "newer").await;
    sinks.wake();
    world.stop_drained(&views[0].sinks()[0], sinks).await;
    assert_eq!(stored(&world, &views[0], 3).await["_source"]["brand"], "newer");
}

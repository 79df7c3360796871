//! A write takes several steps, and its writer dies or freezes between them.

use super::shop::{Cache, Shop, UNSEEN, every_change, further_change};
use super::{bookkeeping_slot, steady_cluster, world_on};

const STEPS: [&str; 2] = ["cache.before_entries", "cache.before_follow_up"];

/// Each cache has a world of its own, so that a failpoint strikes its writer and no other.
async fn shops(transport: &str) -> (Shop, Shop) {
    let cluster = steady_cluster().await;
    let shop = async |caches| Shop::new(world_on(&cluster).await, caches, transport, 8).await;
    (shop(&[Cache::Hashes]).await, shop(&[Cache::Json]).await)
}

async fn kill_at(shop: &Shop, step: &str) {
    let killed = shop.rowrelay(&["run"]).freeze_at(step, 0).spawn();
    killed.struck().await;
    killed.kill();
}

async fn kill_first_loads(shop: &Shop) {
    for step in STEPS {
        kill_at(shop, step).await;
        assert!(shop.redis_keys(&(shop.caches[0].count() + "*")).await.is_empty());
        // No change tells of these, so only the load can find what it had begun to write.
        shop.commit(&(UNSEEN.to_owned() + &every_change(&shop.next_block()))).await;
    }
    let _rowrelay = shop.start().await;
    shop.agrees("the load").await;
}

async fn kill_live_writers(shop: &Shop) {
    shop.set_automatic(false);
    let repairs = shop.repairs().await;
    for step in STEPS {
        let blocks = [shop.change_rows().await, shop.change_rows().await];
        kill_at(shop, step).await;
        // One block's changes are only repeated, and the other's are overtaken.
        shop.commit(&further_change(&blocks[1])).await;
        let _next = shop.run();
        shop.agrees(&format!("a kill at {step}")).await;
    }
    shop.assert_no_repair_since(&repairs).await;
}

#[tokio::test]
async fn the_next_writer_finishes_the_load_or_the_batch_that_a_killed_one_began() {
    let (hashes, json) = shops("direct").await;
    tokio::join!(kill_first_loads(&hashes), kill_first_loads(&json));
    tokio::join!(kill_live_writers(&hashes), kill_live_writers(&json));
}

/// A consumer freezes with a batch in hand. Its rows change again, which a backfill brings to the
/// cache, and only then does it wake. Nothing comes after it that could mend what it spoils.
async fn overtake(shop: &Shop, step: &str, meanwhile: impl Future<Output = ()>) {
    let block = shop.change_rows().await;
    let frozen = shop.role("sinks").freeze_at(step, 0).spawn();
    frozen.struck().await;
    meanwhile.await;
    shop.commit(&(UNSEEN.to_owned() + &further_change(&block))).await;
    shop.load().await;

    frozen.wake();
    shop.stays_right_once_drained(frozen, &format!("a writer woke at {step}")).await;
}

#[tokio::test]
async fn a_frozen_writer_that_wakes_undoes_no_later_change_even_if_its_versions_were_lost() {
    let (hashes, json) = shops("rabbitmq").await;
    let _relays = tokio::join!(hashes.relay_loaded(), json.relay_loaded());
    for step in STEPS {
        tokio::join!(overtake(&hashes, step, async {}), overtake(&json, step, async {}));
    }

    let slot = bookkeeping_slot(&json, Cache::Json);
    let keeper = json.deployment().unwrap().primary_of_slot(slot).await;
    // At the second, it has seen the servers before the flush and reads the bookkeeping after it.
    for step in ["cache.before_entries", "cache.before_meta"] {
        overtake(&json, step, keeper.call(&["FLUSHALL"])).await;
    }
}

use super::shop::{self, ALL, BASIC};
use super::{LOGIN, Secured, assert_no_password, denials, forget_denials, set_user};
use crate::support::deployment::{Kind, slot_of};

const CLUSTER_RIGHTS: &str = "+zrem +hscan +cluster|slots";

#[tokio::test]
async fn the_least_rights_serve_each_format_through_a_failover_and_a_migration() {
    let it = Secured::start(Kind::Cluster, CLUSTER_RIGHTS).await;
    let (world, url, nodes) = (&it.world, it.url(LOGIN), it.redis.nodes());
    it.succeeds(&url, &["doctor"]).await;
    let rowrelay = it.rowrelay(&url, &["run"]).spawn();
    shop::change_all(world, &BASIC, 1).await;
    assert_no_password(&rowrelay.log());
    rowrelay.kill();
    assert_eq!(denials(&nodes).await, [""; 0]);

    shop::follow_all(world);
    it.doctor_faults(&url, &["PEXPIRE"]).await;
    set_user(&nodes, "relay", "+pexpire").await;
    forget_denials(&nodes).await;
    it.succeeds(&url, &["doctor"]).await;
    let rowrelay = it.rowrelay(&url, &["run"]).spawn();
    shop::change_all(world, &ALL, 2).await;

    let count = world.fill("{name}:{name}-plain:count");
    let promoted = it.redis.switch_over(&it.redis.primary_of(&count).await).await;
    shop::change_all(world, &ALL, 3).await;
    let other = it.redis.primaries().await.into_iter().find(|node| *node != promoted).unwrap();
    it.redis.move_slots([slot_of(&count)], &other).await;
    shop::change_all(world, &ALL, 4).await;

    for table in ALL {
        it.succeeds(&url, &["backfill", table]).await;
        it.succeeds(&url, &["verify", table]).await;
    }
    it.succeeds(&url, &["count", "plain", "--by", "label"]).await;
    assert_no_password(&rowrelay.log());
    assert_eq!(denials(&nodes).await, [""; 0]);
}

#[tokio::test]
async fn doctor_names_the_one_primary_that_lacks_a_right_and_no_refusal_shows_a_password() {
    let it = Secured::start(Kind::Cluster, CLUSTER_RIGHTS).await;
    let (url, primaries) = (it.url(LOGIN), it.redis.primaries().await);
    for (index, taken, given, naming) in [
        (0, "-hset", "+hset", "HSET"),
        (1, "-zrem", "+zrem", "ZREM"),
        (2, "-evalsha", "+evalsha", "EVALSHA"),
        (2, "-scan", "+scan", "SCAN"),
        (1, "resetkeys ~{name}:*", "~{name}-*", "-plain:"),
        (2, "off", "on", "password"),
    ] {
        let lacking = &primaries[index..=index];
        set_user(lacking, "relay", &it.world.fill(taken)).await;
        let fault = it.doctor_faults(&url, &[naming, &lacking[0].address()]).await;
        let named = primaries.iter().filter(|node| fault.contains(&node.address()));
        assert_eq!(named.count(), 1, "{fault}");
        set_user(lacking, "relay", &it.world.fill(given)).await;
    }
    set_user(&it.redis.nodes(), "relay", "-cluster|slots").await;
    it.doctor_faults(&url, &["cluster|slots"]).await;
    set_user(&it.redis.nodes(), "relay", "+cluster|slots").await;
    it.succeeds(&url, &["doctor"]).await;
    assert_eq!(it.world.redis_keys("*").await, [""; 0]);

    it.check_refusals().await;
}

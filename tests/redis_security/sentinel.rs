use super::shop::{self, ALL, BASIC};
use super::{LOGIN, PASSWORD, Secured, assert_no_password, denials, forget_denials, set_user};
use crate::support::deployment::Kind;

const SENTINEL_RIGHTS: &str = "+sentinel|get-master-addr-by-name";
const OWN_PASSWORD: &str = "hunter2&own+=hunter2";
const OWN_PARAMETER: &str = "sentinel_password=hunter2%26own%2B%3Dhunter2";

#[tokio::test]
async fn the_least_rights_serve_each_format_through_a_failover() {
    let it = Secured::start(Kind::Sentinel, "").await;
    let (world, nodes, sentinels) = (&it.world, it.redis.nodes(), it.redis.sentinels());
    set_user(&sentinels, "watcher", &format!("on >{OWN_PASSWORD} {SENTINEL_RIGHTS}")).await;
    set_user(&sentinels, "default", "off").await;
    let url = format!("{}?sentinel_username=watcher&{OWN_PARAMETER}", it.url(LOGIN));
    it.succeeds(&url, &["doctor"]).await;
    let rowrelay = it.rowrelay(&url, &["run"]).spawn();
    shop::change_all(world, &BASIC, 1).await;
    assert_no_password(&rowrelay.log());
    rowrelay.kill();
    assert_eq!(denials(&nodes).await, [""; 0]);

    shop::follow_all(world);
    set_user(&it.redis.data_nodes(), "relay", "+pexpire").await;
    it.doctor_faults(&url, &["HSCAN"]).await;
    set_user(&it.redis.data_nodes(), "relay", "+zrem +hscan").await;
    forget_denials(&nodes).await;
    it.succeeds(&url, &["doctor"]).await;
    let rowrelay = it.rowrelay(&url, &["run"]).spawn();
    shop::change_all(world, &ALL, 2).await;

    it.redis.switch_over(&it.redis.primary().await).await;
    shop::change_all(world, &ALL, 3).await;
    for table in ALL {
        it.succeeds(&url, &["backfill", table]).await;
        it.succeeds(&url, &["verify", table]).await;
    }
    assert_no_password(&rowrelay.log());
    assert_eq!(denials(&nodes).await, [""; 0]);
}

#[tokio::test]
async fn sentinels_take_no_login_or_the_urls_or_their_own_and_no_refusal_shows_a_password() {
    let it = Secured::start(Kind::Sentinel, "").await;
    let (url, sentinels) = (it.url(LOGIN), it.redis.sentinels());
    // Sentinels that ask for no password are not sent the primary's, which they would refuse.
    it.succeeds(&url, &["doctor"]).await;
    assert_eq!(denials(&sentinels).await, [""; 0]);
    it.check_refusals().await;

    set_user(&sentinels, "default", "off").await;
    it.doctor_faults(&url, &["sentinel", "password"]).await;
    set_user(&sentinels, "relay", &format!("on >{PASSWORD}")).await;
    it.doctor_faults(&url, &["get-master-addr-by-name"]).await;
    set_user(&sentinels, "relay", SENTINEL_RIGHTS).await;
    it.succeeds(&url, &["doctor"]).await;

    // Their own login takes the place of the URL's, although that would do.
    let wrong = format!("{url}?sentinel_username=relay&sentinel_password=hunter2-wrong");
    it.doctor_faults(&wrong, &["sentinel", "password"]).await;

    // This is what `requirepass` makes of a sentinel.
    set_user(&sentinels, "default", &format!("on resetpass >{OWN_PASSWORD}")).await;
    set_user(&sentinels, "relay", "off").await;
    it.succeeds(&format!("{url}?{OWN_PARAMETER}"), &["doctor"]).await;
}

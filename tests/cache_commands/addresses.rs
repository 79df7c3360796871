//! The forms of `REDIS_URL`, and what is said of those that are wrong.

use super::{command, members};
use crate::support::port::Port;

#[tokio::test]
async fn a_wrong_url_is_explained_and_no_password_is_shown() {
    let world = members("[[table]]\nname = 'member'\ncache.prefix = '{name}-m'").await;
    world.migrate().await;
    command(&world, "doctor").await.expect_code(0);
    let port = Port::reserve();
    let at = format!("app:hunter2@127.0.0.1:{port}");
    let own = "sentinel_username=watch&sentinel_password=hunter2";
    let unreachable = &format!("127.0.0.1:{port}");
    for (url, naming) in [
        (format!("redis+cluster://{at}"), unreachable.as_str()),
        (format!("redis+sentinel://{at}/main?{own}"), unreachable),
        (format!("redis+sentinel://{at}/main?sentinelPassword=hunter2"), unreachable),
        (format!("redis+sentinel://{at}?{own}"), "MASTER"),
        (format!("redis+sentinel://{at}/main?{own}&hunter2"), "`%26`"),
        (format!("redis+sentinel://{at}/main?{own}@"), "percent-encode"),
        (format!("redis+sentinel://{at}/main?password=hunter2"), "sentinel_password"),
        (format!("redis+cluster://{at}?{own}"), "`sentinel_username`"),
        (format!("redis://{at},127.0.0.1:{port}"), "+cluster://"),
        (format!("redis://{at},redis://{at}"), "is one URL"),
    ] {
        for command in [&["doctor"][..], &["status", "--json"], &["count", "member"]] {
            let finished = world.rowrelay(command).env("REDIS_URL", &url).finish().await;
            let said = format!("{command:?}: {}{}", finished.stdout, finished.stderr);
            assert!(said.contains(naming) && !said.contains("hunter2"), "{url}: {said}");
            assert_ne!(finished.code, 0, "{url}: {said}");
        }
    }
}

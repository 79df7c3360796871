//! A `where` that is wrong for the file, for the table, or for one row.

use super::members::Members;
use super::{ALIVE, both_hold, filtered};
use crate::support::wait::{eventually, until_eq};

#[tokio::test]
async fn a_condition_that_does_not_fit_stops_only_its_sink_which_loses_nothing() {
    let members = Members::new("outbox").await;
    let world = &members.world;
    members.configure(&filtered("deleted = 0"));
    world.rowrelay(&["doctor"]).finish().await.expect_error("write `==` for `=`");

    world.sql("ALTER TABLE members MODIFY city ENUM('Oslo', 'Rome')").await;
    members.configure(&filtered("city == 'oslo'"));
    let report = world.rowrelay(&["doctor"]).finish().await.expect_code(1);
    assert!(report.contains("its label is spelled `Oslo`"), "{report}");

    members.configure(
        "search = { index = '{name}', where = 'not deleted' }
         cache = { prefix = '{name}-row', where = 'not gone' }",
    );
    let fault = "`where` does not fit `members`: it reads `gone`, which is not a column";
    let report = world.rowrelay(&["doctor"]).finish().await.expect_code(1);
    assert!(report.contains(fault), "{report}");
    let _rowrelay = members.start().await;
    members.update(1, "deleted = 1").await;
    members.index_holds("{name}", "*", ALIVE).await;
    let status = world.status().await;
    let mut findings = status["findings"].as_array().unwrap().iter();
    let hop = findings.find(|it| it.to_string().contains(fault)).map(|it| &it["hop"]);
    assert_eq!(hop, Some(&world.fill("cache.{name}-row").into()), "{status}");
    assert_eq!(world.redis_keys("{name}*").await, [""; 0]);

    // The queued change lacks the new column, so its row is read again and not parked.
    world.sql("ALTER TABLE members ADD gone INT AS (id > 6) STORED").await;
    members.cache_counts("{name}-row", "id <= 6", &[]).await;
    let waiting = async || world.queue("cache.{name}-row").await.message_count();
    until_eq("the queue is empty", 0, waiting).await;
    members.update(2, "name = 'later'").await;
    let name = async || world.hash("{name}-row:2").await.remove("name");
    until_eq("the cache follows", Some("later".to_owned()), name).await;
    assert_eq!(
        world.number("SELECT COUNT(*) FROM rowrelay_parked WHERE cause = 'refused'").await,
        0
    );
}

#[tokio::test]
async fn a_row_on_which_the_condition_fails_is_parked_until_it_is_mended() {
    let members = Members::new("outbox").await;
    let world = &members.world;
    world.sql("UPDATE members SET name = 'one' WHERE id = 1").await;
    members.configure(&filtered("name | int < 7"));
    let report = world.rowrelay(&["doctor"]).finish().await.expect_code(0);
    assert!(report.contains("would be parked: `where` fails on them"), "{report}");
    let _rowrelay = members.run().await;
    both_hold(&members, "id BETWEEN 2 AND 6").await;

    members.update(2, "name = 'two'").await;
    eventually("both rows are parked in both sinks", async || {
        let letters = world.rowrelay(&["dead-letters", "list"]).finish().await.expect_code(1);
        (letters.matches("`where` fails on this row").count() == 4).then_some(()).ok_or(letters)
    })
    .await;
    assert_eq!(world.document(2).await.unwrap()["name"], "2");

    members.update(1, "name = '1'").await;
    members.update(2, "name = '20'").await;
    both_hold(&members, "id <= 6 AND id <> 2").await;
    until_eq("nothing is parked", 0, async || world.parked_keys().await.len()).await;
}

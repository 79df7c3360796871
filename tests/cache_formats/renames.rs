//! An entry follows the columns of its `key`.

use serde_json::Value;

use super::members::{Members, Source, delete, insert, relocate, rename};
use super::{HASH_BY_NAME, JSON_BY_NAME};
use crate::support::wait::until_eq;

async fn entries_follow_their_names(source: Source, cache: &str) {
    let members = Members::new(source, cache).await;
    let _rowrelay = members.start().await;
    members.agrees().await;
    let reconciles = members.reconciles().await;

    for (transaction, names) in [
        (vec![rename(1, "amy"), relocate(2, "Bern")], "amy bob cat dan"),
        // MySQL holds these two names to be equal, and Redis does not.
        (vec![rename(1, "Amy")], "Amy bob cat dan"),
        (vec![rename(1, "spare"), rename(2, "Amy"), rename(1, "bob")], "Amy bob cat dan"),
        (
            vec![rename(1, "spare"), rename(3, "bob"), rename(4, "cat"), rename(1, "dan")],
            "Amy bob cat dan",
        ),
        (vec![delete(4), insert(5, "cat")], "Amy bob cat dan"),
        (
            vec![rename(5, "eve"), insert(4, "cat"), rename(2, "spare"), delete(2)],
            "bob cat dan eve",
        ),
        (vec!["UPDATE members SET id = 9 - id WHERE id IN (1, 3);".into()], "bob cat dan eve"),
        (vec![rename(5, "spare"), rename(5, "eve"), delete(8), delete(6)], "cat eve"),
    ] {
        members.commit(&transaction.concat()).await;
        members.agrees().await;
        let names = Vec::from_iter(names.split(' ').map(|name| format!("member:{name}")));
        assert_eq!(members.entry_names().await, names);
    }
    let report = members.verify(0).await;
    assert!(report.contains("clean") && !report.contains("leftover"), "{report}");
    assert_eq!((members.parked_keys().await, members.reconciles().await), (vec![], reconciles));

    members.commit_unseen(&[rename(4, "spare"), rename(5, "cat"), rename(4, "fay")].concat()).await;
    members.verify(1).await;
    members.repair().await;
    members.agrees().await;
}

#[tokio::test]
async fn with_payloads() {
    entries_follow_their_names(Source::Payloads, JSON_BY_NAME).await;
}

#[tokio::test]
async fn with_key_only_outbox_rows() {
    entries_follow_their_names(Source::KeysOnly, HASH_BY_NAME).await;
}

#[tokio::test]
async fn with_the_binlog() {
    entries_follow_their_names(Source::Binlog, JSON_BY_NAME).await;
}

#[tokio::test]
async fn in_a_view() {
    entries_follow_their_names(Source::View, JSON_BY_NAME).await;
}

#[tokio::test]
async fn a_rename_is_written_though_no_field_has_the_name_and_where_takes_the_entry_away() {
    let cache = format!("{JSON_BY_NAME}\nfields = {{ id = 'id' }}\nwhere = 'visits == 0'");
    let members = Members::new(Source::Payloads, &cache).await;
    let _rowrelay = members.start().await;
    let hide = "UPDATE members SET username = 'ben', visits = 1 WHERE id = 2;";
    members.commit(&[&rename(1, "amy"), hide, &rename(3, "bob")].concat()).await;
    members.outbox_drains().await;
    assert_eq!(members.entry_names().await, ["member:amy", "member:bob", "member:dan"]);
    assert_eq!(members.redis_call::<String>(&["GET", "{name}-member:bob"]).await, r#"{"id":3}"#);
}

#[tokio::test]
async fn a_name_goes_to_a_row_that_has_changed_less_often_than_the_one_that_had_it() {
    let members = Members::new(Source::Binlog, JSON_BY_NAME).await;
    members.sql("ALTER TABLE members ADD biography MEDIUMTEXT").await;
    assert!(members.start().await.terminate().await.success());
    // The reader takes all of this as one batch, and the cache as two.
    let filler = "INSERT INTO members (id, username, biography)
        SELECT id + 10, id, REPEAT('x', 200000) FROM members UNION ALL
        SELECT id + 20, -id, REPEAT('x', 200000) FROM members WHERE id < 4;";
    // Updates would be folded into one.
    let (delete, insert) = (
        "DELETE FROM members WHERE id = 1;",
        "INSERT INTO members (id, username) VALUES (1, 'shared');",
    );
    members.commit(&[delete, insert, filler, delete, &rename(2, "shared")].concat()).await;

    let _rowrelay = members.resume(members.rowrelay(&["run"])).await;
    let holder = async || {
        let entry: Option<String> = members.redis_call(&["GET", "{name}-member:shared"]).await;
        entry.map(|json| serde_json::from_str::<Value>(&json).unwrap()["id"].clone())
    };
    until_eq("the name is the second row's", Some(2.into()), holder).await;
}

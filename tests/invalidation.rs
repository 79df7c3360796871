//! `format = "invalidate"`: the application fills its keys, and Rowrelay only deletes them.

mod changes;
mod gaps;
mod second_delete;

use crate::cache_formats::members::{Members, Source};
use crate::support::process::Process;
use crate::support::wait::until_eq;

const INVALIDATE: &str = "format = 'invalidate'\nkey = '{name}-member:{username}'";

/// Runs Rowrelay until the deletes of the first load are over.
async fn started(source: Source) -> (Members, Process) {
    let members = Members::new(source, INVALIDATE).await;
    let rowrelay = members.start().await;
    deletes_end(&members).await;
    (members, rowrelay)
}

/// Waits until no second delete is on record.
async fn deletes_end(members: &Members) {
    members.outbox_drains().await;
    let waiting = async || members.redis_keys("{name}:*invalidating:*").await;
    until_eq("no delete is due", vec![], waiting).await;
}

/// Fills the keys of these usernames, as the application does after a miss.
async fn fill(members: &Members, usernames: &str) {
    for username in usernames.split(' ') {
        members.redis_call::<()>(&["SET", &format!("{{name}}-member:{username}"), "read"]).await;
    }
}

async fn filled(members: &Members) -> String {
    members.entry_names().await.join(" ").replace("member:", "")
}

/// Waits until only the keys of these usernames are left, and checks that no later delete takes one.
async fn only_these_stay(members: &Members, usernames: &str) {
    let what = format!("the right keys are left with {:?}", members.source);
    until_eq(&what, usernames.to_owned(), async || filled(members).await).await;
    deletes_end(members).await;
    assert_eq!(filled(members).await, usernames);
}

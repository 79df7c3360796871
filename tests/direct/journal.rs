//! The table that holds the trace when there is no broker.

use super::{Capture, loaded};
use crate::support::items::Outbox::Payload;
use crate::support::tables::numbers;
use crate::support::wait::until_eq;

#[tokio::test]
async fn a_journal_is_trimmed_to_its_newest_four_mebibytes() {
    let world = loaded(Capture::Outbox, 2).await;
    let fill = format!(
        "INSERT INTO rowrelay_journal (journal, id, format, bytes, written_at, body)
         SELECT 'trace', 1000 + n, 1, 1000000, UTC_TIMESTAMP(), '' FROM {}",
        numbers(10)
    );
    world.sql(&fill).await;
    let _rowrelay = Capture::Outbox.start(world.rowrelay(&["run"])).await;
    world.commit(&Payload.put(1, "traced")).await;
    let oldest = "SELECT CAST(MIN(id) AS SIGNED) FROM rowrelay_journal WHERE journal = 'trace'";
    until_eq("four of the ten are left", 1007, async || world.number(oldest).await).await;
}

//! What both stores keep and give back, apart from the rows themselves.

mod pages;
mod sharing;
mod spellings;

use crate::support::world::World;
use crate::tables::section;

/// The table `words`, loaded into the index and the cache `{name}-words`. Nothing runs, and no
/// automatic reconcile can hide a lost change.
async fn load_words(world: &World, rows: &[String]) {
    world.sql("CREATE TABLE words (k VARCHAR(20) COLLATE utf8mb4_general_ci PRIMARY KEY, body LONGTEXT)").await;
    world.sql(&format!("INSERT INTO words VALUES {}", rows.join(", "))).await;
    world.write_config(&format!("name = '{{name}}'\n{}", section("words", "words", "")));
    world.set_automatic(false);
    world.migrate().await;
    world.rowrelay(&["backfill", "words"]).finish().await.expect_code(0);
}

/// Rows with the keys `Word1` and so on.
fn words(count: usize) -> Vec<String> {
    (1..=count).map(|n| format!("('Word{n}', 'small')")).collect()
}

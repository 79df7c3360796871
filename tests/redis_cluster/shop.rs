//! `items (id, nick, label)` in a cache of hashes by id and one of JSON by nick, both counted by
//! label. Triggers write the outbox: a payload for an even id, and only the key for an odd one.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Deref;

use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Executor};

use crate::support::cache::Hash;
use crate::support::process::Process;
use crate::support::search::same;
use crate::support::tables::numbers;
use crate::support::wait::{eventually, until_eq};
use crate::support::world::World;

/// The table starts with whole blocks of so many rows, so that each step of a test can change its
/// own and cannot make up for the loss of another's changes.
const BLOCK: u64 = 80;
/// Starts statements that leave no outbox row.
pub const UNSEEN: &str = "SET @unseen = 1;";
pub const BOTH: &[Cache] = &[Cache::Hashes, Cache::Json];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cache {
    Hashes,
    Json,
}

impl Cache {
    pub fn prefix(self) -> &'static str {
        match self {
            Cache::Hashes => "{name}-row",
            Cache::Json => "{name}-json",
        }
    }

    pub fn sink(self) -> String {
        format!("cache.{}", self.prefix())
    }

    pub fn count(self) -> String {
        format!("{{name}}:{}:count", self.prefix())
    }

    fn section(self) -> String {
        let more = match self {
            Cache::Hashes => "",
            Cache::Json => "format = 'json'\nkey = '{name}-user:{nick}'\n",
        };
        format!("[[table.cache]]\nprefix = '{}'\ncount_by = ['label']\n{more}", self.prefix())
    }
}

pub struct Shop {
    world: World,
    pub caches: &'static [Cache],
    blocks_used: Cell<u64>,
}

impl Deref for Shop {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Shop {
    /// Filled, configured and migrated. Nothing runs yet.
    pub async fn new(world: World, caches: &'static [Cache], transport: &str, blocks: u64) -> Shop {
        let rows = numbers(blocks * BLOCK);
        world
            .sql(&format!(
                "CREATE TABLE items (id BIGINT PRIMARY KEY, nick VARCHAR(60) NOT NULL UNIQUE, label VARCHAR(20));
                 INSERT INTO items SELECT n, CONCAT('n', n), ELT(n % 3, 'red', 'green') FROM {rows}"
            ))
            .await;
        let sections = String::from_iter(caches.iter().map(|cache| cache.section()));
        world.write_config(&format!("name = '{{name}}'\n[[table]]\nname = 'items'\n{sections}"));
        world.set_transport(transport);
        world.migrate().await;
        for (op, row) in [("insert", "NEW"), ("update", "NEW"), ("delete", "OLD")] {
            let columns = format!("'id', {row}.id, 'nick', {row}.nick, 'label', {row}.label");
            let payload = format!("JSON_OBJECT('format', 1, 'row', JSON_OBJECT({columns}))");
            let trigger = format!(
                "CREATE TRIGGER items_{op} AFTER {op} ON items FOR EACH ROW
                 INSERT INTO rowrelay_outbox (table_name, row_key, op, payload)
                 SELECT 'items', {row}.id, IF({row}.id % 2, NULL, '{op}'), IF({row}.id % 2, NULL, {payload})
                 FROM DUAL WHERE @unseen IS NULL"
            );
            world.sql(&trigger).await;
        }
        Shop { world, caches, blocks_used: Cell::new(0) }
    }

    /// Runs every role with nothing automatic, so that no reconcile can hide a loss, and loads.
    pub async fn run_loaded(&self) -> Process {
        self.set_automatic(false);
        let rowrelay = self.start().await;
        self.load().await;
        rowrelay
    }

    /// The same with only the relay, so that changes wait in the queues.
    pub async fn relay_loaded(&self) -> Process {
        self.set_automatic(false);
        let relay = self.start_relay().await;
        self.load().await;
        relay
    }

    pub async fn load(&self) {
        self.rowrelay(&["backfill", "items"]).finish().await.expect_code(0);
        self.agrees("a backfill").await;
    }

    pub async fn start(&self) -> Process {
        let rowrelay = self.run();
        rowrelay.logged("relaying the outbox").await;
        rowrelay
    }

    /// The condition for a block of rows that no step has changed yet.
    pub fn next_block(&self) -> String {
        let before = self.blocks_used.replace(self.blocks_used.get() + 1) * BLOCK;
        format!("id % 10000 BETWEEN {} AND {}", before + 1, before + BLOCK)
    }

    /// Makes every kind of change to a new block, and returns the block.
    pub async fn change_rows(&self) -> String {
        let block = self.next_block();
        self.commit(&every_change(&block)).await;
        block
    }

    /// Keeps updating, renaming, deleting and inserting a new block's rows until `work` ends.
    pub async fn under_writes<T>(&self, work: impl Future<Output = T>) -> T {
        let (block, ended) = (self.next_block(), Cell::new(false));
        let write = async {
            let mut connection = self.connect().await;
            for step in (1..).take_while(|_| !ended.get()) {
                let [moved, renamed, replaced] =
                    [0, 13, 27].map(|by| format!("{block} AND id % 40 = {}", (step + by) % 40));
                // A row comes back under another id, so nothing later mends a delete that was lost.
                let statements = format!(
                    "BEGIN; UPDATE items SET label = 'step {step}' WHERE {moved};
                     UPDATE items SET nick = CONCAT('w', id, '.{step}') WHERE {renamed};
                     INSERT INTO items SELECT id + 10000, CONCAT('i', id), 'new' FROM items WHERE {replaced};
                     DELETE FROM items WHERE {replaced} ORDER BY id LIMIT 2; COMMIT; DO SLEEP(0.02)"
                );
                connection.execute(AssertSqlSafe(statements)).await.unwrap();
            }
        };
        let work = async {
            let outcome = work.await;
            ended.set(true);
            outcome
        };
        tokio::join!(work, write).0
    }

    /// Compares the entries with MySQL, once.
    pub async fn entries_match(&self, cache: Cache) -> Result<(), String> {
        let rows = self.item_hashes().await;
        if cache == Cache::Hashes {
            return same(&rows, &self.cached_rows().await);
        }
        let by_nick = |row: &Hash| (row["nick"].clone(), document(row));
        same(&rows.values().map(by_nick).collect(), &self.strings("{name}-user:*").await)
    }

    /// Compares every cache's entries and counts with MySQL, once.
    pub async fn matches(&self) -> Result<(), String> {
        let rows = self.item_hashes().await;
        for &cache in self.caches {
            let counts = self.counts_at_match(&cache.count(), &rows, &["label"]).await;
            counts.map_err(|error| format!("the counts of {cache:?}: {error}"))?;
            self.entries_match(cache).await.map_err(|error| format!("{cache:?}: {error}"))?;
        }
        Ok(())
    }

    /// Waits until every cache equals MySQL, and checks that no row was parked on the way.
    pub async fn agrees(&self, after: &str) {
        self.outbox_drains().await;
        let what = format!("the caches equal the table after {after}");
        eventually(&what, async || self.matches().await).await;
        assert_eq!(self.parked_keys().await, [], "after {after}");
    }

    /// Lets the only consumer work through its queues, stops it, and compares what it has left.
    pub async fn stays_right_once_drained(&self, mut consumer: Process, after: &str) {
        self.change_rows().await;
        self.agrees(after).await;
        assert!(consumer.terminate().await.success());
        for cache in self.caches {
            let queue = async || self.queue(&cache.sink()).await;
            until_eq("the consumer is gone", 0, async || queue().await.consumer_count()).await;
            assert_eq!(queue().await.message_count(), 0, "after {after}");
        }
        assert_eq!(self.matches().await, Ok(()), "after {after}");
    }

    /// The JSON at each key, by what follows the key's first colon.
    async fn strings(&self, pattern: &str) -> BTreeMap<String, Value> {
        let (keys, mut reads) = (self.redis_keys(pattern).await, redis::pipe());
        if keys.is_empty() {
            return BTreeMap::new();
        }
        keys.iter().for_each(|key| _ = reads.get(key));
        let texts: Vec<Option<String>> =
            reads.query_async(&mut self.redis_client().await).await.unwrap();
        let entry = |(key, text): (&String, Option<String>)| {
            Some((key.split_once(':').unwrap().1.to_owned(), text?.parse().unwrap()))
        };
        keys.iter().zip(texts).filter_map(entry).collect()
    }
}

pub fn document(row: &Hash) -> Value {
    json!({ "id": row["id"].parse::<u64>().unwrap(), "nick": row["nick"], "label": row.get("label") })
}

/// By its id modulo 10, a row of the block is updated (0, 1), renamed (2, 3) or deleted (4, 5), or
/// swaps nicks with its neighbour (6, 7). Rows are inserted, and some take a nick that was freed.
pub fn every_change(block: &str) -> String {
    format!(
        "UPDATE items SET label = IF(label = 'red', NULL, 'blue') WHERE {block} AND id % 10 IN (0, 1);
         UPDATE items SET nick = CONCAT('r', id) WHERE {block} AND id % 10 IN (2, 3);
         DELETE FROM items WHERE {block} AND id % 10 IN (4, 5);
         UPDATE items SET nick = CONCAT('t', id) WHERE {block} AND id % 10 IN (6, 7);
         UPDATE items SET nick = CONCAT('n', id ^ 1) WHERE {block} AND id % 10 IN (6, 7);
         INSERT INTO items SELECT id + 10000, IF(id % 40 < 20, CONCAT('i', id), CONCAT('n', id - 5)), 'new'
         FROM items WHERE {block} AND id % 10 IN (8, 9);"
    )
}

/// Updates, renames or deletes each row of the block, whatever `every_change` did to it, and brings
/// back some that it deleted.
pub fn further_change(block: &str) -> String {
    format!(
        "UPDATE items SET label = 'later' WHERE {block} AND id DIV 10 % 3 = 0;
         UPDATE items SET nick = CONCAT('later', id) WHERE {block} AND id DIV 10 % 3 = 1;
         DELETE FROM items WHERE {block} AND id DIV 10 % 3 = 2;
         INSERT INTO items SELECT id + 4, CONCAT('back', id), 'back'
         FROM items WHERE {block} AND id < 10000 AND id % 20 IN (1, 10);"
    )
}

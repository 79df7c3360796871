//! Does what a page says, as a reader would: its SQL as MySQL's administrator, and its commands in
//! a shell. Each command must print what the page shows, and the stores must end equal to MySQL.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::page::{Block, Page};
use crate::support::process::{Launch, Process};
use crate::support::servers::{Server, servers};
use crate::support::views::View;
use crate::support::wait::{eventually, until_eq};
use crate::support::world::World;

const GETTING_STARTED: &str = "docs/getting-started.md";

struct Reader {
    /// It is stopped first, before the world removes its index.
    rowrelay: Option<Process>,
    /// The `export` lines so far.
    exports: String,
    /// A `PATH` that has `rowrelay`, `curl` and `redis-cli`.
    path: String,
    world: World,
}

impl Reader {
    /// On a MySQL and a Redis of its own, the page's databases, account and keys keep their names.
    async fn new() -> Reader {
        let mut world = World::on_private_mysql(&[]).await;
        world.use_private_redis(&[]).await;
        let built = Path::new(env!("CARGO_BIN_EXE_rowrelay")).parent().unwrap().display();
        let (redis, path) = (servers(&["redis-prefix"]).await, std::env::var("PATH").unwrap());
        let path = format!("{built}:{path}:{}/bin", redis.trim());
        Reader { rowrelay: None, exports: String::new(), path, world }
    }

    /// Puts in the world's addresses, and its own names for what is on the shared search server.
    fn localized(&self, code: &str) -> String {
        let url = |server| self.world.url(server);
        let address = |server| format!("127.0.0.1:{}", url(server).port().unwrap());
        let code = code
            .replace("localhost:3306", &address(Server::Mysql))
            .replace("localhost:6379", &address(Server::Redis))
            .replace("http://localhost:9200", url(Server::Search).as_str().trim_end_matches('/'))
            .replace(r#"name = "shop""#, r#"name = "{name}""#)
            .replace(" shop:", " {name}:")
            .replace(r#"index = ""#, r#"index = "{name}-"#)
            .replace("$ELASTICSEARCH_URL/", "$ELASTICSEARCH_URL/{name}-");
        assert!(!code.contains("localhost"), "this would reach another's server:\n{code}");
        self.world.fill(&code)
    }

    /// The shell knows only the addresses that the page has exported.
    fn shell(&self, line: &str) -> Launch {
        assert!(!line.contains("redis-cli") || line.contains("-u $REDIS_URL"), "{line}");
        let unset = Server::ALL.map(Server::variable).join(" ");
        let script = format!("unset {unset}\n{}{line}", self.exports);
        self.world.launch("/bin/sh", &["-ec", &script]).env("PATH", &self.path)
    }

    async fn follow(&mut self, block: &Block) {
        let code = self.localized(&block.code);
        match block.language.as_str() {
            "sql" => self.world.sql(&code).await,
            "toml" => self.world.write_config(&code),
            "sh" => {
                for line in code.lines() {
                    self.enter(line).await;
                }
            }
            "console" => {
                for exchange in format!("\n{code}").split("\n$ ").skip(1) {
                    let (line, shown) = exchange.split_once('\n').unwrap();
                    eventually(line, async || self.prints(line, shown).await).await;
                }
            }
            other => panic!("this test cannot follow a block of `{other}`"),
        }
    }

    async fn enter(&mut self, line: &str) {
        match Vec::from_iter(line.split_whitespace()).as_slice() {
            // These build and test Rowrelay, which is what has led here.
            ["cargo" | "make", ..] => {}
            ["export", ..] => self.exports.extend([line, "\n"]),
            ["rowrelay", "run", ..] => {
                let rowrelay = self.shell(&format!("exec {line}")).spawn();
                // What the page writes next must arrive as a change, and not by the first load.
                rowrelay.logged("loaded the table").await;
                self.rowrelay = Some(rowrelay);
            }
            _ => drop(self.shell(line).finish().await.expect_code(0)),
        }
    }

    /// JSON must be equal. Of other output, each line that is shown must be there, but for `...`.
    async fn prints(&self, line: &str, shown: &str) -> Result<(), String> {
        let finished = self.shell(line).finish().await;
        let printed = finished.stdout.replace(&self.world.fill("{name}-"), "");
        let is_printed = |line: &str| line == "..." || printed.lines().any(|it| it.trim() == line);
        let fits = match serde_json::from_str::<Value>(shown) {
            Ok(json) => serde_json::from_str(&printed).is_ok_and(|it: Value| it == json),
            Err(_) => shown.lines().map(str::trim).all(is_printed),
        };
        (finished.code == 0 && fits).then_some(()).ok_or(printed + &finished.stderr)
    }

    /// Waits until the index equals MySQL's own result of the config's query, which it returns.
    async fn index_equals_the_query(&self) -> BTreeMap<String, Value> {
        let config = std::fs::read_to_string(self.world.config_path()).unwrap();
        let config: toml::Table = config.parse().unwrap();
        let view = View::new("products", &["id"], config["view"][0]["query"].as_str().unwrap());
        self.world.views_agree(std::slice::from_ref(&view)).await;
        let rows = self.world.view_rows(&view).await;
        let products = self.world.number("SELECT COUNT(*) FROM shop.product").await;
        assert!((1..products).contains(&(rows.len() as i64)), "the filter keeps some products");
        rows
    }
}

#[tokio::test]
async fn the_readmes_first_screen_turns_a_query_into_a_live_index() {
    let mut reader = Reader::new().await;
    // The README refers to these steps for its tables and its account.
    for block in &Page::read(GETTING_STARTED).blocks {
        if block.section.starts_with(['1', '2']) {
            assert_eq!(block.language, "sql");
            reader.follow(block).await;
        }
    }
    for block in Page::read("README.md").blocks.iter().filter(|it| it.section == "Rowrelay") {
        reader.follow(block).await;
    }
    reader.index_equals_the_query().await;
}

#[tokio::test]
async fn getting_started_fills_an_index_and_a_json_cache_from_a_filtered_join() {
    let mut reader = Reader::new().await;
    let is_step = |block: &&Block| block.section.starts_with(|c: char| c.is_ascii_digit());
    for block in Page::read(GETTING_STARTED).blocks.iter().filter(is_step) {
        reader.follow(block).await;
    }
    let rows = reader.index_equals_the_query().await;
    let world = &reader.world;
    until_eq("the cache equals the query", rows, async || {
        let mut entries = BTreeMap::new();
        for key in world.redis_keys("product:*").await {
            let entry: String = world.redis_call(&["GET", &key]).await;
            entries.insert(key.replace("product:", ""), serde_json::from_str(&entry).unwrap());
        }
        entries
    })
    .await;
}

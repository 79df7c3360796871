//! Follows `docs/your-table.md`, taking the config, the SQL and the answers from the page.

use reqwest::Method;
use serde_json::Value;

use crate::support::wait::until_eq;
use crate::support::world::World;

const PAGE: &str = include_str!("../../docs/your-table.md");
const EXAMPLE: &str = include_str!("../../crates/outbox/examples/orders.rs");

fn blocks<const COUNT: usize>(language: &str) -> [&'static str; COUNT] {
    let fenced = PAGE.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    let chosen = fenced.filter(|(tag, _)| *tag == language).map(|(_, code)| code);
    chosen.collect::<Vec<_>>().try_into().unwrap()
}

#[tokio::test]
async fn the_walk_through_gives_the_answers_that_it_shows() {
    let ([create, write], [config, _], [console]) =
        (blocks("sql"), blocks("toml"), blocks("console"));
    let world = World::new().await;
    world.sql(create).await;
    // The servers are shared, so the names on them must be this test's own.
    world.write_config(
        &config
            .replace(r#"name = "rowrelay""#, r#"name = "{name}""#)
            .replace(r#"index = ""#, r#"index = "{name}-"#)
            .replace(r#"prefix = ""#, r#"prefix = "{name}-"#),
    );
    world.migrate().await;
    let _rowrelay = world.run();
    super::loaded(&world, 1).await;
    world.sql(write).await;

    for exchange in console.split("$ ").skip(1) {
        let (command, answer) = exchange.split_once('\n').unwrap();
        let answer: Value = serde_json::from_str(answer).unwrap();
        until_eq(command, answer, async || ask(&world, command).await).await;
    }
    let counts = world.rowrelay(&["count", "orders", "--by", "status"]).finish().await;
    assert!(counts.expect_code(0).contains("shipped"));
}

async fn ask(world: &World, command: &str) -> Value {
    match command.split_whitespace().collect::<Vec<_>>().as_slice() {
        ["curl", "-s", url] => {
            let path = url.replace("$ELASTICSEARCH_URL/", "{name}-");
            world.search_call(Method::GET, &path, None).await.1
        }
        ["redis-cli", verb, key, fields @ ..] => {
            let key = key.replace("rowrelay:", "{name}:").replace("order:", "{name}-order:");
            let mut call = redis::cmd(verb);
            call.arg(world.fill(&key)).arg(fields);
            call.query_async::<Option<String>>(&mut world.redis().await).await.unwrap().into()
        }
        _ => panic!("this test cannot run `{command}`"),
    }
}

#[test]
fn the_rust_on_the_page_is_from_the_compiled_example() {
    for line in blocks::<2>("rust").into_iter().flat_map(str::lines) {
        assert!(EXAMPLE.contains(line.trim()), "the example lacks `{line}`");
    }
}

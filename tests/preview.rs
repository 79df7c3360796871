//! `rowrelay preview`.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::process::Finished;
use crate::support::views::View;
use crate::support::world::World;
use crate::view_commands::{products, shop};

/// It is given no address but MySQL's.
async fn preview(world: &World, arguments: &[&str]) -> Finished {
    let launch = world.rowrelay(&[&["preview"], arguments].concat());
    launch.env("AMQP_URL", "").env("ELASTICSEARCH_URL", "").env("REDIS_URL", "").finish().await
}

#[tokio::test]
async fn a_preview_writes_nothing_and_shows_what_the_stores_then_get() {
    let (world, views) = (shop(3).await, [products().cached(&["brand"])]);
    world.add_views(&views);
    let shown = preview(&world, &["products", "--json"]).await.json();
    assert_eq!(shown["key"], "2", "the first product is deleted");
    let text = preview(&world, &["products", "2"]).await.expect_code(0);
    for part in [
        "document 2",
        r#""brand": "Acme""#,
        r#"id: {"type":"long"}"#,
        "hash {name}-products:2",
        "tag AS t: ",
        "product_id",
    ] {
        assert!(text.contains(&world.fill(part)), "`{part}` is not in: {text}");
    }
    let follows = shown["follows"].as_array().unwrap().iter();
    let mut tables = Vec::from_iter(follows.map(|followed| followed["table"].as_str().unwrap()));
    tables.sort_unstable();
    assert_eq!(tables, ["brand", "product", "tag"]);
    assert_eq!(world.rows("SHOW TABLES").await.len(), 3);

    world.migrate().await;
    let (_rowrelay, _) = world.run_views(&views).await;
    let (index, cache) = (&shown["stores"][0], &shown["stores"][1]);
    assert_eq!(index["document"], world.documents("{name}-products").await.unwrap()["2"]);
    assert_eq!(cache["fields"], json!(world.hash("{name}-products:2").await));
    let made = world.search_ok(Method::GET, "{name}-products/_mapping", Value::Null).await;
    let made = &made.as_object().unwrap().values().next().unwrap()["mappings"];
    for field in ["id", "name", "brand", "tags"] {
        let wanted = made["properties"][field]["type"].as_str().unwrap();
        assert_eq!(index["mappings"]["properties"][field]["type"], wanted, "{field}");
    }
}

#[tokio::test]
async fn a_preview_says_why_there_is_nothing_to_show() {
    let world = shop(3).await;
    world
        .sql("CREATE TABLE bare (id INT PRIMARY KEY); INSERT INTO tag VALUES (2, 2, 'blue')")
        .await;
    world.write_config(
        "name = '{name}'
         [[table]]\nname = 'product'\nsearch = { index = '{name}', where = 'not deleted' }
         [[table]]\nname = 'bare'\nsearch.index = '{name}-bare'
         [[table]]\nname = 'brand'\nexclude = ['contract']
         [[view]]\nname = 'draft'\nkey = ['id']\nquery = 'SELECT id, tag FROM tag'",
    );
    world.add_views(&[
        products(),
        View::new("random", &["id"], "SELECT id, RAND() AS luck FROM product"),
        View::new("leak", &["id"], "SELECT id, contract FROM brand"),
        View::new(
            "twice",
            &["id"],
            "SELECT p.id, t.tag FROM product p JOIN tag t ON t.product_id = p.id",
        ),
    ]);
    for (arguments, code, wanted) in [
        (&["product"][..], 0, "no document: `where` hides this row"),
        (&["product", "2"], 0, r#""name": "product 2""#),
        (&["product", "-7"], 1, "table `product` has no row with this key"),
        (&["products", "1"], 1, "view `products` has no row with this key"),
        (&["bare"], 0, "there are no rows yet"),
        (&["bare"], 0, "mapping"),
        (&["brand"], 0, "Acme"),
        (&["draft"], 0, r#""tag": "red""#),
        (&["random"], 2, "view `random` cannot be followed:"),
        (&["leak"], 2, "`contract`"),
        (&["twice"], 2, "more than one row"),
        (&["prodcts"], 2, "it has: product, bare"),
    ] {
        let finished = preview(&world, arguments).await;
        let said = format!("{}{}", finished.stdout, finished.stderr);
        assert!(said.contains(wanted) && !said.contains("secret terms"), "{arguments:?}: {said}");
        finished.expect_code(code);
    }

    world.write_config("");
    preview(&world, &["product"]).await.expect_error("`product`, nor any other table or view");
}

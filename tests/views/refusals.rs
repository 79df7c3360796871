//! Queries that cannot be followed are refused by name, and stop nothing else.

use super::shop::TABLES;
use super::story::play;
use crate::support::servers::Server;
use crate::support::views::View;
use crate::support::wait::eventually;
use crate::support::world::World;

const MORE: &str = "
    CREATE TABLE account (id INT PRIMARY KEY, name VARCHAR(20), password VARCHAR(20));
    CREATE TABLE badge (id INT PRIMARY KEY, label VARCHAR(40) CHARSET utf8mb4 COLLATE utf8mb4_bin);
    CREATE FUNCTION gross(price INT) RETURNS INT DETERMINISTIC RETURN price * 2;
    CREATE VIEW dated AS SELECT id, CURDATE() AS today FROM product;
";
const ACCOUNTS: &str = "name = '{name}'
    [[table]]\nname = 'account'\nexclude = ['password']\nsearch.index = '{name}'\n";

/// A query, a word of the refusal that names the construct, and one that belongs to the way round.
const REFUSED: &[(&str, &str, &str)] = &[
    ("SELECT p.id, b.name FROM product p JOIN brand b ON b.id > p.brand_id", "`brand`", "equal"),
    (
        "SELECT p.id, b.name FROM product p JOIN brand b ON b.id = p.brand_id OR b.id = p.id",
        "`brand`",
        "equal",
    ),
    (
        "SELECT p.id, b.name FROM product p JOIN brand b ON b.id = p.brand_id || p.hidden",
        "`brand`",
        "equal",
    ),
    (
        "SELECT p.id, b.name FROM product p JOIN brand b ON b.id = p.brand_id AND p.price > 1 XOR p.hidden",
        "`brand`",
        "equal",
    ),
    (
        "SELECT p.id, b.name FROM product p JOIN brand b ON b.id = p.brand_id + 1",
        "`brand`",
        "equal",
    ),
    ("SELECT id, (SELECT MAX(stars) FROM review) AS best FROM product", "`review`", "equal"),
    ("SELECT id FROM product WHERE price > (SELECT AVG(price) FROM product)", "`product`", "equal"),
    ("SELECT id, NOW() AS seen FROM product", "NOW", "search"),
    ("SELECT id FROM product WHERE note < CURRENT_TIMESTAMP", "CURRENT_TIMESTAMP", "search"),
    ("SELECT id, UNIX_TIMESTAMP() AS seen FROM product", "UNIX_TIMESTAMP", "search"),
    ("SELECT * FROM dated", "CURDATE", "search"),
    ("SELECT id, rand() AS lot FROM product", "RAND", "column"),
    ("SELECT id, @rate * price AS gross FROM product", "@rate", "value"),
    ("SELECT id, gross(price) AS gross FROM product", "gross", "query"),
    ("SELECT id FROM product ORDER BY price LIMIT 3", "LIMIT", "leave it out"),
    (
        "SELECT p.id FROM product p JOIN (SELECT id FROM brand ORDER BY name LIMIT 1) b ON b.id = p.brand_id",
        "LIMIT",
        "lateral",
    ),
    ("SELECT id, RANK() OVER (ORDER BY price) AS place FROM product", "window", "PARTITION BY"),
    (
        "SELECT id, COUNT(*) OVER (PARTITION BY brand_id) AS siblings FROM product",
        "window",
        "PARTITION BY",
    ),
    ("SELECT id FROM product UNION SELECT id FROM brand", "UNION", "view"),
    (
        "WITH RECURSIVE up AS (SELECT id FROM brand UNION ALL SELECT id + 1 FROM up WHERE id < 3) SELECT id FROM up",
        "recursive",
        "join",
    ),
    ("SELECT id FROM brand WHERE id NOT IN (SELECT brand_id FROM product)", "NOT IN", "NOT EXISTS"),
    (
        "SELECT product_id AS id, COUNT(*) AS n FROM review GROUP BY product_id WITH ROLLUP",
        "ROLLUP",
        "leave it out",
    ),
    ("SELECT id + 1 AS id FROM product", "key", "column"),
    ("SELECT id, name FROM product FOR UPDATE", "FOR UPDATE", "leave it out"),
    // In a HAVING, `stars` is the sum and not the column.
    (
        "SELECT product_id AS id, SUM(stars) AS stars FROM review GROUP BY product_id HAVING stars IN (SELECT id FROM brand)",
        "`brand`",
        "equal",
    ),
    // Labels that differ in case are one group, and only one of them equals the badge's.
    (
        "SELECT b.id, t.n FROM badge b LEFT JOIN (SELECT label, COUNT(*) AS n FROM tag GROUP BY label) t ON t.label = b.label",
        "`tag`",
        "collation",
    ),
    (
        "SELECT p.id, (SELECT stars FROM review WHERE product_id = p.id UNION SELECT 0 ORDER BY RAND() LIMIT 1) AS some_stars FROM product p",
        "RAND",
        "column",
    ),
    (
        "SELECT product_id AS id, GROUP_CONCAT(stars) FROM review GROUP BY product_id",
        "has no name",
        "with AS",
    ),
    ("SELECT id, name FROM product WHERE id > :sql_last_value", "parameter", "leave"),
    ("SELECT id, password FROM account", "password", "exclude"),
    ("SELECT id FROM account WHERE password = 'guess'", "password", "exclude"),
];

#[tokio::test]
async fn doctor_and_status_name_each_refused_construct_and_a_way_round_while_another_view_runs() {
    let world = World::new().await;
    let numbered = REFUSED.iter().enumerate();
    let refused = numbered.map(|(n, (query, ..))| View::new(&format!("v{n}"), &["id"], query));
    let (refused, sound) = (
        Vec::from_iter(refused),
        [View::new(
            "sound",
            &["id"],
            "SELECT id, name, UNIX_TIMESTAMP('2026-01-31') AS since FROM product",
        )],
    );
    world.sql(&format!("{TABLES}{MORE}")).await;
    world.write_config(ACCOUNTS);
    world.add_views(&refused);
    world.add_views(&sound);
    world.set_transport("direct");
    world.migrate().await;

    let report = world.rowrelay(&["doctor"]).finish().await.expect_code(1);
    let faults = report.lines().filter(|line| line.starts_with("FAULT"));
    assert_eq!(unexplained(&refused, &Vec::from_iter(faults)), Vec::<String>::new());

    let (_process, _) = world.run_views(&sound).await;
    let write = "BEGIN; UPDATE product SET name = 'urn' WHERE id = 5;
        INSERT INTO rowrelay_outbox (table_name, row_key) VALUES ('product', 5); COMMIT";
    assert_eq!(play(&world, &sound, &[write]).await.len(), 1);
    eventually("status has every refusal", async || {
        let status = world.status().await;
        let findings = status["findings"].as_array().unwrap().iter();
        let refusals = findings.filter(|finding| finding["kind"] == "view_refused");
        let said = Vec::from_iter(refusals.map(|finding| {
            ["problem", "next_step"].map(|part| finding[part].as_str().unwrap()).join(". ")
        }));
        let unexplained = unexplained(&refused, &Vec::from_iter(said.iter().map(String::as_str)));
        if unexplained.is_empty() { Ok(()) } else { Err(unexplained) }
    })
    .await;
    let written = world.documents("{name}-v*").await;
    assert_eq!(written, Ok(Default::default()));
}

/// The queries for which `said` has no refusal with both of its words.
fn unexplained(views: &[View], said: &[&str]) -> Vec<String> {
    let mut unexplained = Vec::new();
    for (view, (query, construct, way)) in views.iter().zip(REFUSED) {
        let start = format!("view `{}` cannot be followed:", view.name);
        let reason = said.iter().find_map(|text| Some(text.split_once(&start)?.1.to_lowercase()));
        let has =
            |word: &str| reason.as_ref().is_some_and(|text| text.contains(&word.to_lowercase()));
        if !(has(construct) && has(way)) {
            unexplained.push(format!("{query}: {reason:?}"));
        }
    }
    unexplained
}

#[tokio::test]
async fn anything_but_one_select_is_refused_and_never_run() {
    let world = World::new().await;
    world.sql(TABLES).await;
    world.write_config(&ACCOUNTS.replace("account", "brand").replace("password", "name"));
    world.migrate().await;
    let configure = |query| {
        world.write_config("name = '{name}'\n");
        world.add_views(&[View::new("wrong", &["id"], query)]);
    };
    for query in [
        " -- nothing\n",
        "DELETE FROM product",
        "SELECT id FROM product; DELETE FROM product",
        "CREATE VIEW listed AS SELECT id FROM product",
    ] {
        configure(query);
        world.rowrelay(&["run"]).exits_naming("SELECT").await;
    }
    for query in [
        "WITH doomed AS (SELECT id FROM brand) DELETE FROM product WHERE brand_id IN (SELECT id FROM doomed)",
        "SELECT id INTO @last FROM product",
    ] {
        configure(query);
        let doctor = world.rowrelay(&["doctor"]).finish().await;
        let said = doctor.stdout + &doctor.stderr;
        assert!(doctor.code != 0 && (said.contains("SELECT") || said.contains("INTO")), "{said}");
    }
    assert_eq!(world.number("SELECT COUNT(*) FROM product").await, 5);
}

#[tokio::test]
async fn a_cascade_from_a_table_that_the_account_cannot_see_is_refused_with_the_grant() {
    let world = World::new().await;
    world
        .sql(
            "CREATE TABLE blog (id INT PRIMARY KEY);
             CREATE TABLE post (id INT PRIMARY KEY, blog_id INT, FOREIGN KEY (blog_id) REFERENCES blog (id) ON DELETE CASCADE);
             CREATE USER {name}; GRANT SELECT ON post TO {name}",
        )
        .await;
    world.add_views(&[View::new("posts", &["id"], "SELECT id FROM post")]);
    let mut url = world.url(Server::Mysql);
    url.set_username(&world.name).unwrap();
    let preview =
        async || world.rowrelay(&["preview", "posts"]).env("DATABASE_URL", &url).finish().await;

    let refused = preview().await;
    world.sql("GRANT SELECT ON blog TO {name}").await;
    let granted = preview().await;
    world.sql("DROP USER {name}").await;
    assert!(
        refused.stderr.contains("GRANT SELECT ON") && refused.stderr.contains("`blog`"),
        "{}",
        refused.stderr
    );
    refused.expect_error("view `posts` cannot be followed:");
    granted.expect_code(0);
}

//! Caches that make the file wrong.

use super::{assert_says, command, configure, members, preview};

const MEMBER: &str = "[[table]]\nname = 'member'\n";

#[tokio::test]
async fn keys_that_do_not_go_together_and_names_that_could_coincide_are_refused() {
    let world = members("").await;
    let view = "[[view]]\nname = 'v'\nkey = 'id'\nquery = 'SELECT id FROM member'\n";
    let two = |one: &str, other: &str| {
        format!("{MEMBER}cache = {{ {one} }}\n{view}cache = {{ {other} }}")
    };
    for (config, naming) in [
        (two("format = 'invalidate', ttl = '1h'", ""), "the cache of table `member`"),
        (two("", "rows = false, format = 'json'"), "the cache of view `v`"),
        (
            "[[table]]\nmatch = 'a.b'\ncapture = 'binlog'\ncache = { rows = false, ttl = '1h' }"
                .to_owned(),
            "the cache of [[table]] number 1",
        ),
        (two("key = 'u:{id}'", "key = 'u:{id}'"), "`u:*`"),
        (two("key = 'u:{id}'", "key = 'u:x:{id}'"), "`u:x:*`"),
        (two("key = 'u:x:{id}'", "key = 'u{id}'"), "`u:x:*`"),
        (two("key = 'u:{id}'", "key = 'u:{id}:more'"), "`u:*:more`"),
        (two("key = 'v:{id}'", ""), "`v:*`"),
        (two("", "key = 'mem{id}'"), "`mem*`"),
        (
            format!(
                "{MEMBER}cache = [{{ prefix = 'a', key = 'u:{{id}}' }}, {{ key = 'u:{{username}}' }}]"
            ),
            "`u:*`",
        ),
        (two("key = '{name}:m:{id}'", ""), "bookkeeping"),
        (two("key = 't{id}'", ""), "bookkeeping"),
    ] {
        configure(&world, &config);
        let refused = preview(&world, &["member"]).await;
        assert_says(&world, &refused.stderr, &[naming]);
        refused.expect_code(2);
    }
    for config in [
        two("key = 'u:{id}:profile'", "key = 'u:{id}:settings'"),
        two("key = 'v:{id}'", "key = 'member:{id}'"),
        two("key = '{name}-m:{id}'", ""),
    ] {
        configure(&world, &config);
        preview(&world, &["member"]).await.expect_code(0);
    }
}

#[tokio::test]
async fn a_matched_table_whose_names_are_taken_is_skipped_and_reported() {
    let matched = |key: &str| {
        format!(
            "[[table]]\nmatch = '{{name}}\\.member.*'\ncapture = 'binlog'
             cache = {{ prefix = '{{name}}-{{table}}', key = '{{name}}-{key}' }}"
        )
    };
    let world = members(&matched("{table}:{id}")).await;
    world.sql("CREATE TABLE members LIKE member").await;
    world.migrate().await;
    assert!(!world.findings().await.contains(&"table_skipped".to_owned()));

    configure(&world, &matched("{table}{id}"));
    let status = command(&world, "status").await.expect_code(1);
    assert_says(&world, &status, &["`members` matches, but is not followed", "`{name}-member*`"]);
}

//! Configs that were pasted from a page, or written by someone who thinks in SQL.

use crate::support::items::Outbox::Nothing;
use crate::support::process::Finished;
use crate::support::world::World;

const TABLE: &str = "name = '{name}'\n[[table]]\nname = 'items'\n";

async fn preview(world: &World, config: &str) -> Finished {
    world.write_config(config);
    world.rowrelay(&["preview", "items"]).finish().await
}

#[tokio::test]
async fn a_pasted_character_is_named_with_its_line_and_is_kept_in_text() {
    let world = World::new().await.with_items().await;
    for (pasted, cause) in [
        ("exclude\u{a0}= ['label']", "line 4: it has a non-breaking space (U+00A0)"),
        ("\u{a0}\u{a0}exclude = ['label']", "line 4: it has a non-breaking space"),
        ("exclude =\u{3000}['label']", "line 4: it has an unusual space (U+3000)"),
        ("search.index = “items”", "line 4: it has a curly quote (U+201C); type `\"` instead"),
        ("search.index = \"items”", "line 4: it has a curly quote (U+201D)"),
        ("exclude = ['id'，'label']", "line 4: it has a full-width character (U+FF0C); type `,`"),
        ("\u{feff}search = {}", "line 4: it has an invisible character (U+FEFF); delete it"),
        ("```", "line 4: it is the fence of a Markdown block"),
        ("search.index = 'items\u{a0}'", "; it has a non-breaking space"),
        ("exclude = ['label\u{a0}']", r"`label\u{a0}`, which is not a column"),
        ("search.where = 'id\u{a0}> 1'", "line 4: bad expression: it has a non-breaking space"),
        ("search.where = 'label == ‘a’'", "line 4: bad expression: it has a curly quote (U+2018)"),
        (
            "[[view]]\nname = 'v'\nkey = ['id']\nquery = 'SELECT id FROM\u{a0}items'",
            "line 7: `query` is not SQL: it has a non-breaking",
        ),
        // The quotes in the text are not what is wrong.
        ("search.index = '“a”' x # “b”", "line 4: unexpected key or value"),
    ] {
        let refused = preview(&world, &format!("{TABLE}{pasted}")).await;
        assert!(refused.stderr.matches("(U+").count() <= 1, "{}", refused.stderr);
        refused.expect_error(cause);
    }

    world.commit(&Nothing.put(1, "one")).await;
    let clean =
        format!("{TABLE}# It’s\u{a0}fine.\nsearch.extra.quoted = \"'“' ~ label ~ '\u{a0}”'\"\n");
    for line_end in ["\n", "\r\n", "\r"] {
        let saved = format!("\u{feff}{}", clean.replace('\n', line_end));
        let shown = preview(&world, &saved).await.expect_code(0);
        assert!(shown.contains("“one\u{a0}”"), "{shown}");
    }
}

#[tokio::test]
async fn sql_in_an_expression_is_named_with_what_to_write() {
    let world = World::new().await.with_items().await;
    let subscription = "[[subscription]]\nname = 's'\nexchange = '{name}-s'\nwhere";
    for (key, expression, fixes) in [
        ("search.where", "id = 1", "`==` for `=`\n"),
        ("cache.where", "id > 1 AND label == 'a = b OR c'", "`and` for `AND`\n"),
        (subscription, "row.id = 1 AND op = 'insert'", "`==` for `=`, `and` for `AND`\n"),
        ("core", "NOT row.id <> 1", "`not` for `NOT`, `!=` for `<>`\n"),
        ("search.where", "label IS NOT NULL", "`is not none` for `IS NOT NULL`\n"),
        ("search.where", "label is null", "`is none` for `is null`\n"),
        ("search.where", "id IN (1, 2) || id >= 9", "`in [1, 2]` for `IN`, `or` for `||`\n"),
        ("search.where", "label LIKE '%a%'", "`'text' in column` for `LIKE '%a%'`\n"),
        ("search.where", "id | round(precision=1) > 1 Or id < 0", "`or` for `Or`\n"),
    ] {
        let refused = preview(&world, &format!("{TABLE}{key} = \"{expression}\"")).await;
        refused.expect_error(&format!("bad expression: it is not SQL; write {fixes}"));
    }
    let other = preview(&world, &format!("{TABLE}search.where = \"label == 'a = b' and\"")).await;
    assert!(!other.stderr.contains("SQL"), "{}", other.stderr);
    other.expect_error("syntax");
}

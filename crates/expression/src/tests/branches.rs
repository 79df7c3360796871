//! What `if`, `and` and `or` give.

use minijinja::{Environment, UndefinedBehavior};

use super::*;

#[test]
fn a_missing_else_is_empty_wherever_minijinja_makes_text_of_it() {
    let (schema, row) = table();
    let mut minijinja = Environment::new();
    minijinja.set_undefined_behavior(UndefinedBehavior::Strict);
    let sources = "name ~ (' (VIP)' if n); name ~ (' (VIP)' if qty); ('a' if n) ~ name; \
        name ~ ('a' if n else 'b' if n); name ~ (('a' if n) if qty else 'b'); name ~ (tn or ('a' if n)); \
        ('a' if n) | upper; name ~ (('a' if n) | trim); ('a' if n) | string; name | replace('8', 'a' if n); \
        [name, 'a' if n, 'b'] | join('-'); ['a' if n, 'b'] | map('upper') | join('-'); \
        [name, 'a' if n] | select | join('-'); name ~ (('a' if n) | default('b'))";
    for source in sources.split("; ") {
        let wanted = minijinja.compile_expression(source).unwrap().eval(&row);
        assert_values(&[(source, json!(wanted.expect(source).as_str().unwrap()))]);
    }
    assert_values(&[("name ~ (tn if qty)", Value::Null), ("qty + (1 if n)", Value::Null)]);
    assert!(!field("name ~ (' (VIP)' if qty)").was_miscomputed(&schema));
}

#[test]
fn a_missing_else_leaves_the_rest_of_a_routing_keys_word() {
    let (schema, row) = table();
    let change = Change::observed(Key::new("7"), Some(row), Version(1));
    let facts = Facts::new(&schema, "shop", &change, None).unwrap();
    for (source, wanted) in [
        ("{{ table ~ ('_vip' if row.n) }}", "t"),
        ("{% set end = '_vip' if row.n %}{{ table ~ end }}.{{ end | default('x') }}", "t.x"),
    ] {
        assert_eq!(facts.render(&source.to_owned().try_into().unwrap()).unwrap(), wanted);
    }
}

#[test]
fn only_an_integer_that_is_declared_as_a_flag_becomes_true_or_false() {
    let schema = schema(&[
        ("id", "int"),
        ("qty", "int"),
        ("few", "tinyint"),
        ("vip", "tinyint(1)"),
        ("sold", "bit(1)"),
    ]);
    let row = [("id", 1), ("qty", 7), ("few", 2), ("vip", 1), ("sold", 1)];
    let row: Row = row.into_iter().map(|(name, number)| (name, json!(number))).collect();
    for (source, wanted) in [
        ("id == 1 and qty or few", json!(7)),
        ("id == 2 and qty or few", json!(2)),
        ("id > 0 and qty", json!(7)),
        ("id > 1 and qty", json!(0)),
        ("few or id > 1", json!(2)),
        ("id > 0 and vip + vip", json!(2)),
        ("id > 0 and vip", json!(true)),
        ("sold or id > 1", json!(true)),
    ] {
        assert_eq!(field(source).evaluate(&schema, &row).unwrap(), wanted, "{source}");
    }
    assert!(!field("id == 1 and qty or few").was_miscomputed(&schema));
}

#[test]
fn a_result_follows_a_change_of_its_columns_type() {
    let (field, row) = (field("dn or 0"), Row::from_iter([("dn", Value::Null)]));
    for (declared, wanted) in
        [("decimal(8,2)", json!("0.00")), ("decimal(8,1)", json!("0.0")), ("int", json!(0))]
    {
        assert_eq!(field.evaluate(&schema(&[("dn", declared)]), &row).unwrap(), wanted);
    }
}

#[test]
fn a_truth_value_beside_a_fraction_is_written_as_a_number() {
    let (schema, row) = (schema(&[("n", "int")]), Row::from_iter([("n", json!(1))]));
    for (source, wanted) in [("n > 1 and 2.5", 0.0), ("n > 0 or 2.5", 1.0), ("n > 0 and 2.5", 2.5)]
    {
        assert_eq!(
            field(source).evaluate(&schema, &row).unwrap().as_f64(),
            Some(wanted),
            "{source}"
        );
    }
}

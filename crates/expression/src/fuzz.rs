use proptest::prelude::*;
use proptest::sample::select;
use rowrelay_change::Row;
use rowrelay_fuzz::{check, joined, json, mutated_text, text};
use serde_json::{Value, json};

use super::*;
use crate::tests::schema;

/// Two are also the names of minijinja's own functions.
const COLUMNS: [&str; 4] = ["name", "tags_2", "namespace", "range"];
const TYPES: [&str; 4] = ["text", "json", "decimal(8,2)", "int"];
#[rustfmt::skip]
const FORMS: &[&str] = &[
    "(@ ~ $)", "(@ if $ else none)", "(@ or $)", "[@, $]", "{'k': @}", "@[:2]", "@[0]", "(@ in $)", "(@ == $)",
    "(@ | default($))", "(@ | pinyin)", "(@ | split('/') | list)", "([@, $] | completions)", "(@ is none)",
    "(@ + $)", "(@ * $)", "(@ / $)", "(@ % $)", "(@ // $)", "(@ < $)", "(-@)", "@[::-1]", "([@, $] | sort)",
    "([@, $] | max)", "([@, $] | sum)", "(@ | round(1))", "(@ | number)", "(@ | fromjson)", "(@ and $)",
];

fn source() -> impl Strategy<Value = String> {
    let leaf =
        prop_oneof![4 => select(&COLUMNS[..]), 1 => select(&["'a/b'", "1", "2.50", "none"][..])];
    leaf.prop_map(String::from).prop_recursive(3, 8, 2, |inner| {
        (select(FORMS), inner.clone(), inner)
            .prop_map(|(form, one, other)| form.replace('@', &one).replace('$', &other))
    })
}

fn row() -> impl Strategy<Value = Row> {
    (text(), json(), r"-?[0-9]{1,6}\.[0-9]{2}", any::<Option<i16>>()).prop_map(|(a, b, c, d)| {
        COLUMNS.into_iter().zip([a.into(), b, c.into(), d.into()]).collect()
    })
}

fn evaluate(source: &str, text: &str) -> Value {
    let row = Row::from_iter([("text", json!(text))]);
    Field::try_from(source.to_owned())
        .unwrap()
        .evaluate(&schema(&[("text", "text")]), &row)
        .unwrap()
}

fn render(source: &str, row: &Row) -> Option<String> {
    let template = Template::try_from(source.to_owned()).ok()?;
    template.render(&|_| Some(minijinja::Value::from_serialize(row))).ok()
}

#[test]
fn a_value_is_of_the_type_that_was_inferred_for_it() {
    let schema = schema(&Vec::from_iter(COLUMNS.into_iter().zip(TYPES)));
    check((prop_oneof![source(), mutated_text(source())], row()), |(source, row)| {
        let Ok(field) = Field::try_from(source) else { return };
        field.was_miscomputed(&schema);
        let (Ok(kind), Ok(value)) = (field.check(&schema), field.evaluate(&schema, &row)) else {
            return;
        };
        let places =
            |digits: &str| digits.split_once('.').map_or(0, |(_, places)| places.len() as i64);
        let fits = match kind {
            Type::Boolean => value.is_boolean(),
            Type::Integer { .. } => value.is_i64() || value.is_u64(),
            Type::Decimal { scale, .. } => value.as_str().map(places) == Some(scale),
            Type::Fraction { .. } => value.is_number(),
            _ => true,
        };
        assert!(fits || value.is_null(), "{field:?} is {kind:?}, but gave {value}");
    });
}

#[test]
fn a_value_is_always_one_word_of_a_routing_key() {
    let forms =
        select(&["row.v", "row.v | safe", "row.v ~ '.'", "[row.v]", "row.v | string | pinyin"][..]);
    check((forms, json()), |(form, v)| {
        let key = render(&format!("a.{{{{ {form} }}}}.z"), &Row::from_iter([("v", v)])).unwrap();
        assert!(key.split('.').count() == 3 && !key.contains(['*', '#']), "{key}");
    });
}

#[test]
fn a_damaged_template_is_refused_or_adds_no_wildcard_of_a_value() {
    let sample =
        Just("{{ row.name }}.{% if row.range %}{{ row.name[:2] | lower }}{% else %}x{% endif %}");
    check((mutated_text(sample), row()), |(source, row)| {
        let key = render(&source, &row).unwrap_or_default();
        assert!(['*', '#'].iter().all(|&c| source.contains(c) || !key.contains(c)), "{key}");
    });
}

#[test]
fn the_spellings_of_a_text_agree_and_each_completes_to_it() {
    check(
        joined(&["重", "庆", "长", "绿", "成都", "市", "A", "8", " ", "\t", "'"], 8),
        |text| {
            let letters = |source| evaluate(source, &text).as_str().unwrap().replace(' ', "");
            assert_eq!(letters("text | pinyin"), letters("text | pinyin('spaced')"));
            for entry in evaluate("[text] | completions", &text).as_array().unwrap() {
                assert_eq!(entry.as_str().unwrap().split_once('\t').unwrap().1, text.trim());
            }
        },
    );
}

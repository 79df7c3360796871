use proptest::prelude::*;
use rowrelay_fuzz::{check, joined, text};

use super::*;
use crate::{SinkKind, SinkName};

fn part() -> impl Strategy<Value = String> {
    prop_oneof![text(), joined(&["a", ".", "`", " "], 6)]
        .prop_filter("a name", |name| !name.is_empty())
}

/// Messages carry the name as text, and a consumer drops those of any other table.
#[test]
fn any_table_is_read_back_from_its_text() {
    check((proptest::option::of(part()), part()), |(schema, table)| {
        let name = TableName { schema, table };
        assert_eq!(name.to_string().parse::<TableName>().unwrap(), name);
    });
}

#[test]
fn a_name_quoted_as_in_sql_is_read_as_mysql_reads_it() {
    check((part(), part()), |(schema, table)| {
        let quoted = |name: &str| format!("`{}`", name.replace('`', "``"));
        let parsed = format!("{} . {}", quoted(&schema), quoted(&table)).parse::<TableName>();
        assert_eq!(parsed.unwrap(), TableName { schema: Some(schema), table });
    });
}

#[test]
fn whatever_is_typed_has_one_spelling() {
    check(part(), |typed| {
        let Ok(name) = typed.parse::<TableName>() else { return };
        assert_eq!(name.to_string().parse::<TableName>().unwrap(), name);
    });
}

#[test]
fn sinks_of_different_targets_differ_and_hold_no_wildcard() {
    let target = || joined(&["*", "#", "%", "%2A", "%23", "%25"], 2);
    check((target(), target()), |(one, other)| {
        let name = SinkName::new(SinkKind::Cache, &one);
        assert!(!name.as_str().contains(['*', '#']));
        assert_eq!(name == SinkName::new(SinkKind::Cache, &other), one == other);
    });
}

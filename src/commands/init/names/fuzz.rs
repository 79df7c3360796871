use proptest::collection::vec;
use proptest::prelude::*;
use rowrelay_fuzz::{check, text};
use serde_json::{from_value, json};

use super::*;

#[test]
fn any_tables_get_distinct_names_that_the_config_takes() {
    check(vec(prop_oneof![text(), "订{17,22}", "(?i)own", r"\PC{1,8}"], 1..5), |tables| {
        let (mut targets, mut taken) = (Targets::beside("own"), HashSet::from(["own".to_owned()]));
        for table in tables {
            let name = targets.claim(&table);
            from_value::<rowrelay_search::Settings>(json!({ "index": name })).unwrap();
            from_value::<rowrelay_cache::Settings>(json!({ "prefix": name })).unwrap();
            assert!(taken.insert(name));
        }
    });
}

#[test]
fn any_database_gets_a_name_that_the_config_takes() {
    check(prop_oneof![text(), "[0-9_A-Z$]{1,64}"], |database| {
        let name = installation(&database, "0123abcd");
        let plain = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '_' | '-');
        assert!(name.starts_with(char::is_lowercase) && name.chars().all(plain), "{name}");
        assert!(name.len() <= 48 && name.ends_with("-0123abcd"), "{name}");
    });
}

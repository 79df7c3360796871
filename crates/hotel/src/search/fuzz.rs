use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use rowrelay_fuzz::{check, json, mutated_text, text};
use serde_json::{Map, json};

use super::*;

fn body() -> impl Strategy<Value = Map<String, Value>> {
    let numbers = prop_oneof![-2..1100i64, any::<i64>()].prop_map(Value::from);
    let near = |sample| mutated_text(Just(sample)).prop_map(Value::from);
    let field = prop_oneof![
        (select(&["key", "brand", "city", "starName"][..]), text().prop_map(Value::from)),
        (select(&["page", "size", "minPrice", "maxPrice"][..]), numbers),
        (Just("location"), near("89.9, -179.9")),
        (Just("sortBy"), near("Price")),
        (select(&["key", "city", "page", "location"][..]), json()),
    ];
    vec(field.prop_map(|(name, value)| (name.to_owned(), value)), 0..5).prop_map(Map::from_iter)
}

/// The path to each scalar, without array positions.
fn paths(value: &Value, at: &str) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().flat_map(|item| paths(item, at)).collect(),
        Value::Null => Vec::new(),
        Value::Object(members) => {
            members.iter().flat_map(|(name, inner)| paths(inner, &format!("{at}/{name}"))).collect()
        }
        _ => vec![at.to_owned()],
    }
}

fn requests(body: Map<String, Value>) -> Option<Value> {
    let criteria = Criteria::read(&Input(body)).ok()?;
    let (window, fit) = (criteria.window().ok()?, Fit::AtLeast(1));
    let best_fit = criteria.key.as_ref().map(query::best_fit);
    Some(json!([query::hotels(&criteria, fit, window), query::facets(&criteria, fit), best_fit]))
}

#[test]
fn a_search_stays_within_the_servers_limits_and_its_text_adds_no_clause() {
    let usual = ["default", "score", "price"].into_iter().flat_map(|order| {
        let body = json!({
            "key": "words 7天", "id": 1, "brand": "b", "city": "c", "starName": "s", "minPrice": 1, "maxPrice": 2,
            "location": "1, 2", "sortBy": order,
        });
        paths(&requests(serde_json::from_value(body).unwrap()).unwrap(), "")
    });
    let usual: Vec<_> = usual.collect();
    check(body(), |body| {
        let Some(requests) = requests(body) else { return };
        assert!(paths(&requests, "").iter().all(|path| usual.contains(path)));
        let [from, size] = ["from", "size"].map(|name| requests[0][name].as_u64().unwrap());
        assert!(size >= 1 && from + size <= 10_000);
        let place = &requests[0]["sort"][0]["_geo_distance"]["location"];
        let [lat, lon] = ["lat", "lon"].map(|name| place[name].as_f64().unwrap_or_default());
        assert!(lat.abs() <= 90.0 && lon.abs() <= 180.0);
    });
}

#[test]
fn a_prefix_is_literal_in_lucenes_patterns() {
    check(text(), |prefix| {
        let pattern = suggestion::literal(&prefix);
        let (mut pattern, mut literal) = (pattern.chars(), String::new());
        while let Some(c) = pattern.next() {
            assert!(!".?+*|{}[]()\"#@&<>~".contains(c));
            // An escaped letter would be a class of characters.
            literal.extend(if c == '\\' {
                pattern.next().filter(|c| !c.is_alphabetic())
            } else {
                Some(c)
            });
        }
        assert_eq!(literal, prefix);
    });
}

#[test]
fn each_half_of_a_place_is_a_json_number_within_range() {
    check(prop_oneof![mutated_text(Just("031.20, -121.5")), text()], |stored| {
        let Some(place) = found::plain_place(&stored) else { return };
        let (latitude, longitude) = place.split_once(", ").unwrap();
        let degrees = |half| serde_json::from_str::<f64>(half).unwrap().abs();
        assert!(degrees(latitude) <= 90.0 && degrees(longitude) <= 180.0, "{place}");
    });
}

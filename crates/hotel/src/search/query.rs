//! The requests to the search server. Users' text is only ever a value in them, and never syntax.

use serde_json::{Value, json};

use super::criteria::{Criteria, FACETS, Order};
use super::key::{Clue, Key, Term};

const FACET_VALUES: usize = 100;
const ADVERT_WEIGHT: u32 = 10;

/// How well a hotel must match the key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fit {
    /// It matches every term, and pinyin is taken as finished: `xian` does not find `xiang`.
    Whole,
    /// It matches this many terms, and pinyin may be unfinished.
    AtLeast(usize),
}

pub(super) fn hotels(criteria: &Criteria, fit: Fit, (from, size): (i64, i64)) -> Value {
    let nearest = criteria.near.map(|(lat, lon)| {
        let location = json!({ "lat": lat, "lon": lon });
        json!({ "_geo_distance": { "location": location, "unit": "km" } })
    });
    let order = match criteria.order {
        Order::Relevance => json!({ "_score": "desc" }),
        Order::Score => json!({ "score": "desc" }),
        Order::Price => json!({ "price": "asc" }),
    };
    let adverts = json!([{ "filter": { "term": { "isAD": true } }, "weight": ADVERT_WEIGHT }]);
    let in_name = criteria.key.as_ref().map(in_name);
    let ranked =
        json!({ "bool": { "must": matching(criteria, fit), "should": in_name.as_slice() } });
    let mut search = json!({
        "from": from, "size": size, "track_total_hits": true,
        "query": { "function_score": { "query": ranked, "functions": adverts } },
        // The id settles ties, so that no hotel is on two pages.
        "sort": Vec::from_iter(nearest.into_iter().chain([order, json!({ "id": "asc" })])),
    });
    if let Some(in_name) = in_name {
        let name = json!({ "number_of_fragments": 0, "highlight_query": in_name });
        search["highlight"] = json!({ "encoder": "html", "fields": { "name": name } });
    }
    search
}

pub(super) fn facets(criteria: &Criteria, fit: Fit) -> Value {
    let terms = |facet| {
        (facet, json!({ "terms": { "field": facet, "size": FACET_VALUES, "exclude": [""] } }))
    };
    let aggregations = Value::from_iter(FACETS.map(terms));
    json!({ "size": 0, "query": matching(criteria, fit), "aggs": aggregations })
}

/// Counts the whole matches among all hotels. The best score is the most terms that one matches.
pub(super) fn best_fit(key: &Key) -> Value {
    let point = |term| json!({ "constant_score": { "filter": any_clue(term, Fit::AtLeast(1)) } });
    json!({
        "size": 1, "_source": false,
        "query": { "bool": { "should": Vec::from_iter(key.terms.iter().map(point)) } },
        "aggs": { "whole": { "filter": fitting(key, Fit::Whole) } },
    })
}

fn matching(criteria: &Criteria, fit: Fit) -> Value {
    let mut filters: Vec<_> =
        criteria.exact.iter().map(|(field, value)| json!({ "term": { *field: value } })).collect();
    for (bound, price) in [("gte", criteria.min_price), ("lte", criteria.max_price)] {
        filters.extend(price.map(|price| json!({ "range": { "price": { bound: price } } })));
    }
    let words = criteria.key.as_ref().map_or(json!({ "match_all": {} }), |key| fitting(key, fit));
    json!({ "bool": { "must": words, "filter": filters } })
}

fn fitting(key: &Key, fit: Fit) -> Value {
    if key.terms.is_empty() {
        return json!({ "match_none": {} });
    }
    let needed = match fit {
        Fit::Whole => key.terms.len(),
        Fit::AtLeast(count) => count,
    };
    let terms = Vec::from_iter(key.terms.iter().map(|term| any_clue(term, fit)));
    json!({ "bool": { "should": terms, "minimum_should_match": needed } })
}

fn any_clue(term: &Term, fit: Fit) -> Value {
    let clause = |clue: &Clue| match clue {
        Clue::Text(text) => Some(json!({ "match": { "all": all_of(text) } })),
        Clue::Start(text) => Some(json!({ "match_bool_prefix": { "all": all_of(text) } })),
        Clue::Sound(sound) => Some(json!({ "term": { "pinyin": sound } })),
        Clue::SoundStart(_) if fit == Fit::Whole => None,
        Clue::SoundStart(sound) => Some(json!({ "prefix": { "pinyin": sound } })),
    };
    json!({ "bool": { "should": Vec::from_iter(term.iter().filter_map(clause)) } })
}

fn in_name(key: &Key) -> Value {
    let mut clauses = vec![json!({ "match": { "name": key.name } })];
    for clue in key.terms.iter().flatten() {
        if let Clue::Start(text) = clue {
            clauses.push(json!({ "match_bool_prefix": { "name": all_of(text) } }));
        }
    }
    clauses.dedup();
    json!({ "bool": { "should": clauses } })
}

fn all_of(text: &str) -> Value {
    json!({ "query": text, "operator": "and" })
}

use axum::http::HeaderValue;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use rowrelay_fuzz::{check, mutated};

use super::*;

fn passes(lines: &[Vec<u8>]) -> Option<bool> {
    let mut headers = HeaderMap::new();
    for line in lines {
        headers.append(header::IF_MATCH, HeaderValue::from_bytes(line).ok()?);
    }
    Some(
        WriteOptions { wait: false, headers, place: None }
            .check_if_match(&Hotel::default())
            .is_ok(),
    )
}

fn hash() -> String {
    Hotel::default().etag().replace('"', "")
}

#[test]
fn the_current_tag_is_found_anywhere_in_a_list() {
    let others = || vec("(W/)?\"[0-9a-f]{0,32}\"", 0..3);
    let forms = select(&["\"_\"", "W/\"_\"", "_", "*"][..]);
    check((others(), forms, others(), " {0,2}, {0,2}"), |(before, form, after, comma)| {
        let tags = [before, vec![form.replace('_', &hash())], after].concat();
        assert_eq!(passes(&[tags.join(&comma).into()]), Some(true));
        assert_eq!(passes(&Vec::from_iter(tags.into_iter().map(Vec::from))), Some(true));
    });
}

#[test]
fn nothing_passes_without_the_whole_hash_or_a_star() {
    check(vec(mutated(Just(Hotel::default().etag())), 1..3), |lines| {
        let text = String::from_utf8_lossy(&lines.join(&b',')).into_owned();
        assert!(passes(&lines) != Some(true) || text.contains(&hash()) || text.contains('*'));
    });
}

use proptest::collection::vec;
use proptest::sample::select;
use rowrelay_fuzz::check;

use super::*;

#[test]
fn a_pattern_matches_as_a_topic_exchange_would() {
    let words = |words: &'static [&'static str], most| vec(select(words), 0..=most);
    check((words(&["a", "b", "*", "#"], 5), words(&["a", "b", "#"], 3)), |(pattern, topic)| {
        // How many words the pattern so far can have used up.
        let mut used = vec![0];
        for &wanted in &pattern {
            let fits =
                |at: &usize| topic.get(*at).is_some_and(|word| ["*", word].contains(&wanted));
            used = match (wanted, used.first()) {
                ("#", Some(&fewest)) => (fewest..=topic.len()).collect(),
                _ => used.into_iter().filter(fits).map(|at| at + 1).collect(),
            };
        }
        assert_eq!(matches(&pattern, &topic), used.contains(&topic.len()));
    });
}

//! The members in brackets, which a cache reads back beside an entry's fields or in their place.

const COUNTS: &str = "(counts)";
pub(crate) const NAME: &str = "(key)";
pub(crate) const DIGEST: &str = "(digest)";
pub(crate) const EXPIRED: &str = "(expired)";
pub(crate) const TEXT: &str = "(text)";

/// What it means that each of them differs.
const MEANINGS: [(&str, &str); 6] = [
    (COUNTS, "the row is counted in other groups than its own"),
    (NAME, "the name on record is not the one that the row gives"),
    (DIGEST, "the row has changed since its key was last invalidated"),
    ("(expiry)", "the entry's expiry is not what the config asks for"),
    ("(type)", "the entry has the Redis type of another format"),
    (TEXT, "the entry is not a JSON object"),
];

/// What it means that this field differs, if it is a marker.
pub(crate) fn meaning(field: &str) -> Option<&'static str> {
    MEANINGS.into_iter().find_map(|(marker, meaning)| (marker == field).then_some(meaning))
}

/// A line for each marker among these fields that differ.
pub fn legend<'a>(
    fields: impl Iterator<Item = &'a String> + Clone,
) -> impl Iterator<Item = String> {
    let met = MEANINGS.into_iter().filter(move |(marker, _)| fields.clone().any(|it| it == marker));
    met.map(|(marker, meaning)| format!("{marker}: {meaning}"))
}

//! Divides many rows among a few statements.

/// This is far below any usual `max_allowed_packet`, and larger statements are no quicker.
const STATEMENT_BYTES: usize = 128 << 10;
/// Preparing a statement costs about as much as running it. With so few sizes, each is prepared
/// once for a connection, and leaves room for the application's own in the connection's cache.
const SIZES: [usize; 7] = [250, 100, 50, 20, 10, 5, 2];

/// Divides `rows`, in their order, into slices that each suit one multi-row statement.
///
/// A slice has at most 250 rows and 128 KiB, as `bytes` counts them, unless one row is larger.
pub fn in_statements<T>(mut rows: &[T], bytes: impl Fn(&T) -> usize) -> Vec<&[T]> {
    let fits = |rows: &&[T]| rows.iter().map(&bytes).sum::<usize>() <= STATEMENT_BYTES;
    let mut statements = Vec::new();
    while !rows.is_empty() {
        let largest = SIZES.iter().filter_map(|&size| rows.get(..size)).find(fits);
        let (statement, rest) = rows.split_at(largest.map_or(1, <[T]>::len));
        statements.push(statement);
        rows = rest;
    }
    statements
}

//! Keeps an answer small, however many tables there are.

use serde::Serialize;

/// How many of a list of [`Names`] are spelled out.
const NAMED: usize = 3;

/// One page of a list.
#[derive(Serialize)]
pub struct Page<T> {
    /// The place of its first item in the list.
    pub from: usize,
    pub size: usize,
    pub total: usize,
    pub items: Vec<T>,
}

/// The first few of many names.
#[derive(Serialize)]
pub struct Names<'a> {
    total: usize,
    items: &'a [String],
}

impl<T> Page<T> {
    /// Lists shrink while they are looked at, so a place past the end gives the last page.
    pub fn empty(wanted: usize, size: usize, total: usize) -> Page<T> {
        let from = wanted.min(total.saturating_sub(1)) / size * size;
        Page { from, size, total, items: Vec::new() }
    }

    pub fn of<'a, S>(list: &'a [S], wanted: usize, size: usize, item: impl Fn(&'a S) -> T) -> Self {
        let page = Page::empty(wanted, size, list.len());
        Page { items: list.iter().skip(page.from).take(size).map(item).collect(), ..page }
    }
}

impl Names<'_> {
    pub fn of(names: &[String]) -> Names<'_> {
        Names { total: names.len(), items: &names[..names.len().min(NAMED)] }
    }
}

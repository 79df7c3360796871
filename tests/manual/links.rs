//! Every relative link leads to a file, and every anchor to a heading.

use super::assert_none;
use super::page::{Page, captured};

fn links(page: &Page) -> Vec<&str> {
    let mut links = captured(r"\]\(([^)\s]+)\)", &page.prose);
    links.retain(|link| !link.contains("://"));
    links
}

/// The anchor that GitHub gives each heading.
fn anchors(page: &Page) -> Vec<String> {
    let is_kept = |c: &char| c.is_alphanumeric() || ['-', '_'].contains(c);
    let anchor =
        |heading: &str| heading.to_lowercase().replace(' ', "-").chars().filter(is_kept).collect();
    captured(r"(?m)^#+ (.+)$", &page.prose).into_iter().map(anchor).collect()
}

fn resolves(pages: &[Page], from: &Page, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let path = if file.is_empty() { from.path() } else { from.path().with_file_name(file) };
    let Ok(path) = path.canonicalize() else { return false };
    let target = pages.iter().find(|page| page.path().canonicalize().unwrap() == path);
    anchor.is_empty() || target.is_some_and(|page| anchors(page).iter().any(|it| it == anchor))
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let pages = Page::all();
    let mut faults = Vec::new();
    for page in &pages {
        let broken = links(page).into_iter().filter(|link| !resolves(&pages, page, link));
        faults.extend(broken.map(|link| format!("{}: {link} leads nowhere", page.name)));
    }
    assert_none(&faults);

    let readme = Page::read("README.md");
    assert!(resolves(&pages, &readme, "docs/glossary.md#reconcile"));
    assert!(!resolves(&pages, &readme, "docs/glossary.md#no-such-word"));
    assert!(!resolves(&pages, &readme, "docs/no-such-page.md"));
}

#[test]
fn the_readme_leads_to_every_page() {
    let readme = Page::read("README.md");
    let listed = links(&readme);
    let names = Page::all().into_iter().map(|page| page.name);
    let unlisted = names.filter(|name| *name != readme.name && !listed.contains(&name.as_str()));
    assert_none(&Vec::from_iter(unlisted.map(|name| format!("the README does not list {name}"))));
}

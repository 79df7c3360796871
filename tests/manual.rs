//! Holds the manual to the binary. The pages are read when the tests run, so an edit needs no build.

mod commands;
mod configs;
mod links;
mod page;
mod walk_through;

/// Fails with all of the faults, so that one run shows everything that is to be mended.
#[track_caller]
fn assert_none(faults: &[String]) {
    assert!(faults.is_empty(), "{} faults in the manual:\n{}", faults.len(), faults.join("\n"));
}

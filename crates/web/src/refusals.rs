//! A browser hides from a page why its call was refused, so the log has to say it.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

/// Callers choose the names, so they must not be able to fill the log or the memory.
const MOST_NAMES: usize = 32;
const NAME_BYTES: usize = 300;

/// The origins and hosts whose refusal has been logged.
#[derive(Default)]
pub(crate) struct Refusals(Mutex<HashSet<String>>);

impl Refusals {
    pub(crate) fn log_origin(&self, origin: &[u8]) {
        if let Some(origin) = self.first_time(origin) {
            tracing::warn!(
                origin,
                "a page from another origin may not call here: add it to `allowed_origins` if you \
                 trust it"
            );
        }
    }

    pub(crate) fn log_host(&self, host: &[u8]) {
        if let Some(host) = self.first_time(host) {
            tracing::warn!(
                host,
                "refused a request for an unknown host: if that is your proxy, set ROWRELAY_TOKEN, \
                 or add its origin to `allowed_origins`"
            );
        }
    }

    /// Remembers the name, and returns it in a form that is safe to log if it is new.
    fn first_time(&self, name: &[u8]) -> Option<String> {
        let name = name[..name.len().min(NAME_BYTES)].escape_ascii().to_string();
        let mut logged = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if logged.len() > MOST_NAMES || !logged.insert(name.clone()) {
            return None;
        }
        if logged.len() > MOST_NAMES {
            tracing::warn!("{MOST_NAMES} origins and hosts were refused; no more will be logged");
            return None;
        }
        Some(name)
    }
}

//! Something that many callers share, and that is opened when the first of them needs it.

use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Error, Result};
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, TryFutureExt};
use rowrelay_runtime::explain;

/// The error is kept as text, since every caller needs a copy.
type Attempt<T> = Shared<BoxFuture<'static, Result<T, String>>>;

/// Holds something that many callers share, and that one of them opens for all.
pub struct Slot<T>(Mutex<Option<Attempt<T>>>);

impl<T> Default for Slot<T> {
    fn default() -> Slot<T> {
        Slot(Mutex::new(None))
    }
}

impl<T: Clone + Send + Sync + 'static> Slot<T> {
    /// Returns the value, after replacing one that is missing or not usable. Callers that come
    /// during an attempt share its outcome, so that they do not each wait for a time limit in turn.
    pub async fn get<F>(&self, is_usable: fn(&T) -> bool, open: impl FnOnce() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let attempt = {
            let mut latest = lock(&self.0);
            let is_current = |attempt: &&Attempt<T>| {
                attempt.peek().is_none_or(|outcome| outcome.as_ref().is_ok_and(is_usable))
            };
            match latest.as_ref().filter(is_current) {
                Some(attempt) => attempt.clone(),
                None => {
                    let attempt = open().map_err(|error| explain(&error)).boxed().shared();
                    // It ends even if its callers give up, or the next would get a stale outcome.
                    tokio::spawn(attempt.clone());
                    latest.insert(attempt).clone()
                }
            }
        };
        attempt.await.map_err(Error::msg)
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use anyhow::bail;
    use futures::future::join_all;

    use super::*;

    #[tokio::test]
    async fn callers_share_one_attempt_and_only_a_usable_value_is_kept() {
        let (slot, attempts) = (Slot::<u8>::default(), std::cell::Cell::new(0));
        let fail = || {
            attempts.set(attempts.get() + 1);
            async {
                tokio::time::sleep(std::time::Duration::from_millis(10)).await;
                bail!("no answer")
            }
        };
        for outcome in join_all((0..20).map(|_| slot.get(|_| true, fail))).await {
            assert_eq!(outcome.unwrap_err().to_string(), "no answer");
        }
        assert_eq!(attempts.get(), 1);

        assert_eq!(slot.get(|_| true, || async { Ok(1) }).await.unwrap(), 1);
        assert_eq!(slot.get(|_| true, || async { Ok(2) }).await.unwrap(), 1);
        assert_eq!(slot.get(|_| false, || async { Ok(3) }).await.unwrap(), 3);
    }
}

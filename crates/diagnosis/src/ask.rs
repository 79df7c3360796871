//! Asks servers that may be down or silent.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::{StreamExt, stream};
use rowrelay_runtime::{Failure, within};
use serde::Serialize;

pub(crate) const ANSWER_LIMIT: Duration = Duration::from_secs(8);
/// This is well below the size of MySQL's pool, so that no question waits for a connection.
const AT_ONCE: usize = 8;
/// A failure that took this long was a time-out, and not the server's answer.
const SLOW: Duration = Duration::from_millis(1500);

/// What a server said, or why it could not be asked.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Seen<T> {
    Up(T),
    Down { error: Failure },
}

impl<T> Seen<T> {
    pub(crate) async fn ask(server: &str, question: impl Future<Output = Result<T>>) -> Seen<T> {
        within(ANSWER_LIMIT, server, question).await.into()
    }
}

impl<T> From<Result<T>> for Seen<T> {
    fn from(answer: Result<T>) -> Seen<T> {
        answer.map_or_else(|error| Seen::Down { error: Failure::of(&error) }, Seen::Up)
    }
}

/// Puts the questions numbered `0..count` to one server, a few at a time, and keeps their order.
///
/// A question's `limit` starts when it is asked, so that waiting for its turn is no fault. If one
/// times out and no other was answered meanwhile, the server is silent. The remaining questions
/// then fail at once, or a thousand of them would take a quarter of an hour.
pub async fn ask_each<T, F: Future<Output = Result<T>>>(
    server: &str,
    limit: Duration,
    count: usize,
    question: impl Fn(usize) -> F,
) -> Vec<Result<T>> {
    let (answered, silence) = (&AtomicUsize::new(0), &OnceLock::<Failure>::new());
    let asked = stream::iter(0..count).map(|index| {
        let question = Box::pin(question(index));
        async move {
            if let Some(error) = silence.get() {
                return (index, Err(error.clone().into()));
            }
            let (started, before) = (Instant::now(), answered.load(Relaxed));
            let answer = within(limit, server, question).await;
            match &answer {
                Err(error) if started.elapsed() >= SLOW => {
                    if answered.load(Relaxed) == before {
                        silence.get_or_init(|| Failure::of(error));
                    }
                }
                _ => _ = answered.fetch_add(1, Relaxed),
            }
            (index, answer)
        }
    });
    let mut answers: Vec<_> = asked.buffer_unordered(AT_ONCE).collect().await;
    answers.sort_unstable_by_key(|(index, _)| *index);
    answers.into_iter().map(|(_, answer)| answer).collect()
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use super::*;

    #[tokio::test]
    async fn waiting_for_a_turn_or_behind_a_silent_question_is_no_fault() {
        let question = |index: usize| async move {
            if index == 0 {
                pending::<()>().await;
            }
            tokio::time::sleep(SLOW / 30).await;
            Ok(index)
        };
        let answers = ask_each("it", SLOW, 40 * AT_ONCE, question).await;
        let answers: Vec<_> = answers.into_iter().map(Result::ok).collect();
        assert_eq!(answers, Vec::from_iter((0..40 * AT_ONCE).map(|at| (at > 0).then_some(at))));
    }

    #[tokio::test]
    async fn a_silent_server_is_not_asked_a_thousand_times() {
        let asked = &AtomicUsize::new(0);
        let question = |_| async move {
            asked.fetch_add(1, Relaxed);
            pending::<Result<()>>().await
        };
        for answer in ask_each("it", SLOW, 1000, question).await {
            assert!(answer.unwrap_err().to_string().contains("it did not answer"));
        }
        assert_eq!(asked.load(Relaxed), AT_ONCE);
    }
}

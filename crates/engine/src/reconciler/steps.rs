use std::sync::Arc;

use anyhow::Result;
use futures::channel::mpsc::unbounded;
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, Stream, StreamExt};
use tokio::sync::Semaphore;

/// Returns a future that runs up to `at_once` steps side by side, and their results in order.
///
/// A step that has begun runs to its end even while nobody takes results. With `buffered` alone it
/// would stand still, and keep whatever lock or connection it held.
pub(super) fn side_by_side<'a, T: Send + 'a>(
    steps: impl Stream<Item = Result<impl Future<Output = Result<T>> + Send + 'a>> + Send + 'a,
    at_once: usize,
) -> (BoxFuture<'a, Result<()>>, BoxStream<'a, Result<T>>) {
    // Each result keeps its turn until it is taken, which is what bounds the channel.
    let (done, results) = unbounded();
    let turns = stream::repeat(Arc::new(Semaphore::new(at_once))).then(Semaphore::acquire_owned);
    let running =
        steps.zip(turns).map(|(step, turn)| async move { Ok((async { step?.await }.await, turn)) });
    let driver = running.buffered(at_once).forward(done).map(|sent| Ok(sent?));
    (driver.boxed(), results.map(|(result, _turn)| result).boxed())
}

//! One publisher's way into one sink's queue, and what each fact that comes back means.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Result, bail};
use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use rowrelay_change::{Message, SinkName, TableName};
use rowrelay_runtime::failpoint;
use rowrelay_transport::{Confirmation, Fact, Sender, Serial};
use tokio::sync::{Mutex, OnceCell, Semaphore};
use tokio::time::{Instant, sleep, timeout};

use crate::Engine;

/// How many messages may be unconfirmed, and how many of them go together.
const WINDOW: usize = 128;
pub(super) const SENT_AT_ONCE: usize = WINDOW / 2;
/// A queue that turns everything away for this long is not just starting, or changing its leader.
const REFUSAL_LIMIT: Duration = Duration::from_secs(20);
/// How long a subscription's messages wait for the confirmation of those before them.
const ORDER_LIMIT: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_millis(250);
const OVERTAKEN: &str = "its queue refused changes, and later ones had been sent";
const OVERFLOWED: &str = "its queue overflowed";
const SILENT: &str = "it took no changes for too long";

pub(super) struct Queue {
    engine: Engine,
    sink: SinkName,
    table: TableName,
    sender: OnceCell<Box<dyn Sender>>,
    /// The serial of its next message.
    next: Mutex<Serial>,
    window: Arc<Semaphore>,
    /// While this is set, changes pass the sink by.
    is_silent: AtomicBool,
    /// Whether the last send gave up waiting for the one before it.
    is_late: AtomicBool,
}

/// What became of some messages.
pub(super) struct Delivery {
    pub sink: SinkName,
    /// The first one's serial and their number, if they are to be accounted for.
    pub numbered: Option<(Serial, u64)>,
    /// Why the sink may never get them.
    pub lost: Option<&'static str>,
}

impl Queue {
    pub fn new(engine: &Engine, sink: &SinkName, table: &TableName, publisher: u64) -> Arc<Queue> {
        Arc::new(Queue {
            engine: engine.clone(),
            sink: sink.clone(),
            table: table.clone(),
            sender: OnceCell::new(),
            next: Serial { publisher, number: 1 }.into(),
            window: Semaphore::new(WINDOW).into(),
            is_silent: AtomicBool::default(),
            is_late: AtomicBool::default(),
        })
    }

    /// Sends the messages, and returns the wait for what becomes of them.
    pub async fn send(
        self: Arc<Self>,
        bodies: &[Bytes],
    ) -> Result<BoxFuture<'static, Result<Delivery>>> {
        let (sink, count) = (self.sink.clone(), bodies.len() as u64);
        // A refused message is sent again, and subscribers must not get a later one before it.
        if sink.is_subscription() {
            let limit =
                if self.is_late.load(Ordering::Relaxed) { Duration::ZERO } else { ORDER_LIMIT };
            let is_late = timeout(limit, self.window.acquire_many(WINDOW as u32)).await.is_err();
            self.is_late.store(is_late, Ordering::Relaxed);
        }
        let is_new = !self.sender.initialized() && !self.is_silent.load(Ordering::Relaxed);
        if is_new && !self.engine.declare_patiently(&sink).await? {
            self.fall_silent();
        }
        let room = self.window.clone().acquire_many_owned(bodies.len() as u32).await?;
        if self.is_silent.load(Ordering::Relaxed) {
            return Ok(std::future::ready(Ok(Delivery {
                sink,
                numbered: None,
                lost: Some(SILENT),
            }))
            .boxed());
        }
        let (first, confirmation) = {
            let mut next = self.next.lock().await;
            // With no broker, a confirmation comes from the consumer itself and needs no audit.
            let first = (!self.engine.is_direct()).then_some(*next);
            next.number += count;
            let sender = self.sender().await?;
            failpoint("publisher.before_send");
            (first, sender.send(bodies, first).await?)
        };
        let bodies = bodies.to_vec();
        Ok(Box::pin(async move {
            let lost = self.interpret(confirmation, &bodies, first).await?;
            drop(room);
            Ok(Delivery { sink, numbered: first.map(|first| (first, count)), lost })
        }))
    }

    async fn sender(&self) -> Result<&dyn Sender> {
        let open = || self.engine.transport.sender(&self.sink);
        Ok(self.sender.get_or_try_init(open).await?.as_ref())
    }

    /// Refused messages are sent again. A queue also refuses while it changes its leader, but a full
    /// one stays up and keeps refusing.
    async fn interpret(
        self: &Arc<Self>,
        confirmation: Confirmation,
        bodies: &[Bytes],
        first: Option<Serial>,
    ) -> Result<Option<&'static str>> {
        let (sink, mut fact, limit) =
            (&self.sink, confirmation.await?, Instant::now() + REFUSAL_LIMIT);
        while fact == Fact::Refused && Instant::now() < limit {
            let depth = self.engine.transport.depth(sink).await.unwrap_or_default();
            let following = first.map(|first| first.number + bodies.len() as u64);
            if sink.is_subscription() && following != Some(self.next.lock().await.number) {
                return Ok(Some(OVERTAKEN));
            }
            fact = self.sender().await?.send(bodies, first).await?.await?;
            if fact == Fact::Refused && depth.is_some_and(|depth| depth.messages > 0) {
                tracing::warn!(%sink, "the queue is full; the sink will be reconciled with MySQL");
                return Ok(Some(OVERFLOWED));
            } else if fact == Fact::Refused {
                sleep(PAUSE).await;
            }
        }
        match fact {
            Fact::Confirmed => Ok(None),
            Fact::Unroutable => bail!("no queue is bound for `{sink}`"),
            Fact::Refused | Fact::Silent => {
                self.fall_silent();
                Ok(Some(SILENT))
            }
        }
    }

    fn fall_silent(self: &Arc<Self>) {
        if !self.is_silent.swap(true, Ordering::Relaxed) {
            tracing::warn!(sink = %self.sink, "the sink takes no changes; the others go on, and it is owed a reconcile");
            tokio::spawn(await_answer(Arc::downgrade(self)));
        }
    }

    async fn probe(&self) -> Result<Fact> {
        let transport = &self.engine.transport;
        self.engine.declare(&self.sink).await?;
        let sender = transport.sender(&self.sink).await?;
        sender.send(&transport.pack(vec![Message::empty(&self.table)])?, None).await?.await
    }
}

impl Engine {
    /// Returns false if this one queue cannot be declared although the transport works.
    pub(crate) async fn declare_patiently(&self, sink: &SinkName) -> Result<bool> {
        let limit = Instant::now() + REFUSAL_LIMIT;
        while let Err(error) = self.declare(sink).await {
            if self.transport.is_blocked().await.is_err() {
                return Err(error);
            } else if Instant::now() >= limit {
                tracing::warn!(%sink, error = format!("{error:#}"), "its queue cannot be declared");
                return Ok(false);
            }
            sleep(PAUSE).await;
        }
        Ok(true)
    }
}

/// Sends empty messages until the queue takes one, or its publisher is gone.
async fn await_answer(queue: Weak<Queue>) {
    while let Some(queue) = queue.upgrade() {
        if matches!(queue.probe().await, Ok(Fact::Confirmed)) {
            tracing::info!(sink = %queue.sink, "the sink takes changes again");
            return queue.is_silent.store(false, Ordering::Relaxed);
        }
        sleep(PAUSE).await;
    }
}

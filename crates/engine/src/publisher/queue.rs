//! One publisher's way into one sink's queue, and what each fact that comes back means.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Result, bail};
use bytes::Bytes;
use chrono::Utc;
use futures::FutureExt;
use futures::future::BoxFuture;
use rowrelay_change::{Message, SinkName, TableName};
use rowrelay_runtime::{explain, failpoint};
use rowrelay_state::activity::Activity;
use rowrelay_transport::{Confirmation, Fact, Sender, Serial};
use tokio::sync::{Mutex, OnceCell, Semaphore};
use tokio::time::{Instant, sleep, timeout};

use super::Publisher;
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
    publisher: u64,
    /// How many changes it has sent.
    numbered: Mutex<u64>,
    /// With no broker, it is the sender who knows how many changes wait for the sink.
    activity: Option<Activity>,
    window: Arc<Semaphore>,
    /// While this is set, changes pass the sink by.
    is_silent: AtomicBool,
    /// Whether the last send gave up waiting for the one before it.
    is_late: AtomicBool,
}

/// What became of some messages.
pub(super) struct Delivery {
    pub sink: SinkName,
    /// One serial for all their changes, if they are to be accounted for.
    pub numbered: Option<Serial>,
    /// Why the sink may never get them.
    pub lost: Option<&'static str>,
}

impl Queue {
    pub fn new(publisher: &Publisher, sink: &SinkName, table: &TableName) -> Arc<Queue> {
        let engine = &publisher.engine;
        Arc::new(Queue {
            engine: engine.clone(),
            sink: sink.clone(),
            table: table.clone(),
            sender: OnceCell::new(),
            publisher: publisher.id,
            numbered: Mutex::default(),
            activity: engine.is_direct().then(|| engine.activity(sink.as_str(), publisher.job)),
            window: Semaphore::new(WINDOW).into(),
            is_silent: AtomicBool::default(),
            is_late: AtomicBool::default(),
        })
    }

    /// Sends the messages, and returns the wait for what becomes of them.
    pub async fn send(
        self: Arc<Self>,
        messages: &[(Bytes, u64)],
    ) -> Result<BoxFuture<'static, Result<Delivery>>> {
        let sink = self.sink.clone();
        let (bodies, counts): (Vec<_>, Vec<_>) = messages.iter().cloned().unzip();
        let held = self.activity.as_ref().map(|activity| activity.hold(counts.iter().sum()));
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
        let (serials, confirmation) = {
            let mut numbered = self.numbered.lock().await;
            let serials = self.number(&mut numbered, &counts);
            let sender = self.sender().await?;
            failpoint("publisher.before_send");
            let confirmation = sender.send(&bodies, &serials).await?;
            (serials, confirmation)
        };
        Ok(Box::pin(async move {
            let lost = self.interpret(confirmation, &bodies, &serials).await?;
            drop((room, held));
            let numbered =
                serials.into_iter().reduce(|all, next| Serial { last: next.last, ..all });
            Ok(Delivery { sink, numbered, lost })
        }))
    }

    fn number(&self, numbered: &mut u64, counts: &[u64]) -> Vec<Serial> {
        // With no broker, a confirmation comes from the consumer itself and needs no audit.
        if self.engine.is_direct() {
            return Vec::new();
        }
        let (publisher, sent_at) = (self.publisher, Utc::now().timestamp_millis().cast_unsigned());
        let serial = |count: &u64| {
            let first = *numbered + 1;
            *numbered += count;
            Serial { publisher, first, last: *numbered, sent_at }
        };
        counts.iter().map(serial).collect()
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
        serials: &[Serial],
    ) -> Result<Option<&'static str>> {
        let (sink, mut fact, limit) =
            (&self.sink, confirmation.await?, Instant::now() + REFUSAL_LIMIT);
        while fact == Fact::Refused && Instant::now() < limit {
            let depth = self.engine.transport.depth(sink).await.unwrap_or_default();
            let last = serials.last().map(|serial| serial.last);
            if sink.is_subscription() && last != Some(*self.numbered.lock().await) {
                return Ok(Some(OVERTAKEN));
            }
            fact = self.sender().await?.send(bodies, serials).await?.await?;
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
        sender.send(&transport.pack(vec![Message::empty(&self.table)])?, &[]).await?.await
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
                tracing::warn!(%sink, error = explain(&error), "its queue cannot be declared");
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

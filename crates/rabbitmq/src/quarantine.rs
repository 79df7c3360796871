//! Keeps a queue that does not answer from harming the others.
//!
//! When a call on a quorum queue with no leader times out inside RabbitMQ, that closes the whole
//! connection. So a call that has failed in such a way gets a connection of its own until it works.

use std::collections::HashSet;
use std::sync::Mutex;

use anyhow::{Error, Result};
use lapin::protocol::{AMQPErrorKind, AMQPHardError};
use rowrelay_runtime::TimedOut;
use tokio::sync::Semaphore;

use crate::Broker;
use crate::broker::Purpose;
use crate::channel::{Channel, reply_code};
use crate::slot::lock;

/// A cluster that loses its majority makes suspects of all its queues at once.
const CONNECTIONS: usize = 4;

/// Each is judged apart, since a queue with no leader can be declared, and looks empty.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Operation {
    Inspect,
    Declare,
    Consume,
    Get,
    Delete,
}

/// Keeps the sinks whose queues do not answer off the shared connections.
pub struct Quarantine {
    suspects: Mutex<HashSet<(Operation, String)>>,
    connections: Semaphore,
}

impl Default for Quarantine {
    fn default() -> Quarantine {
        Quarantine { suspects: Mutex::default(), connections: Semaphore::new(CONNECTIONS) }
    }
}

impl Quarantine {
    pub fn holds(&self, operation: Operation, queue: &str) -> bool {
        lock(&self.suspects).contains(&(operation, queue.to_owned()))
    }
}

impl Broker {
    /// Gives `work` on one queue a new channel, where its failure does the least harm.
    pub(crate) async fn on_queue<T, F: Future<Output = Result<T>>>(
        &self,
        operation: Operation,
        queue: &str,
        work: impl FnOnce(Channel) -> F,
    ) -> Result<T> {
        let quarantine = &self.shared.quarantine;
        let (_permit, channel) = if quarantine.holds(operation, queue) {
            let permit = quarantine.connections.acquire().await?;
            (Some(permit), self.unshared_connection("quarantine").await?.channel().await?)
        } else if operation == Operation::Consume {
            (None, self.channel(Purpose::Consume).await?)
        } else {
            (None, self.channel(Purpose::Control).await?)
        };
        let suspect = (operation, queue.to_owned());
        match work(channel).await {
            Ok(value) => {
                lock(&quarantine.suspects).remove(&suspect);
                Ok(value)
            }
            Err(error) if may_lack_leader(&error) => {
                lock(&quarantine.suspects).insert(suspect);
                Err(error.context(explain_silence(queue)))
            }
            Err(error) => Err(error),
        }
    }
}

fn may_lack_leader(error: &Error) -> bool {
    error.is::<TimedOut>()
        || reply_code(error) == Some(&AMQPErrorKind::Hard(AMQPHardError::INTERNALERROR))
}

pub fn explain_silence(queue: &str) -> String {
    format!(
        "queue `{queue}` may have no leader; see `rabbitmq-queues quorum_status {queue}`. \
         If it has none with every node up, delete it, and the sink will be reconciled"
    )
}

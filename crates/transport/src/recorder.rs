use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::{Sender, channel};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{Journal, Record, Transport};

const WAITING_RECORDS: usize = 256;
const WAITING_CHANGES: usize = 20_000;
const APPENDED_CHANGES: usize = 10_000;
/// Records that arrive within this time are appended together.
const LINGER: Duration = Duration::from_millis(50);

/// Writes one journal from the background.
#[derive(Clone)]
pub struct Recorder {
    sender: Sender<(Record, OwnedSemaphorePermit)>,
    /// It has a permit for each change that may wait.
    room: Arc<Semaphore>,
}

impl Recorder {
    pub fn start(transport: Arc<dyn Transport>, journal: Journal) -> Recorder {
        let (sender, mut waiting) = channel::<(Record, _)>(WAITING_RECORDS);
        tokio::spawn(async move {
            while let Some((first, _)) = waiting.recv().await {
                let (mut changes, mut records) = (first.changes.len(), vec![first]);
                let gather = async {
                    while changes < APPENDED_CHANGES
                        && let Some((record, _)) = waiting.recv().await
                    {
                        changes += record.changes.len();
                        records.push(record);
                    }
                };
                tokio::time::timeout(LINGER, gather).await.ok();
                if let Err(error) = transport.append(journal, &records).await {
                    tracing::debug!(error = format!("{error:#}"), "trace records were dropped");
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
            }
        });
        Recorder { sender, room: Arc::new(Semaphore::new(WAITING_CHANGES)) }
    }

    /// Never waits. A record that finds no room is dropped.
    pub fn write(&self, record: Record) {
        let changes = record.changes.len().try_into().unwrap_or(u32::MAX);
        let room = self.room.clone().try_acquire_many_owned(changes);
        if !room.is_ok_and(|room| self.sender.try_send((record, room)).is_ok()) {
            metrics::counter!("rowrelay_trace_records_dropped_total").increment(1);
        }
    }
}

#[cfg(test)]
mod tests {
    use rowrelay_change::{Change, Version};

    use super::*;
    use crate::Brief;

    #[tokio::test]
    async fn records_are_dropped_while_too_many_changes_wait() {
        let (sender, mut waiting) = channel(WAITING_RECORDS);
        let recorder = Recorder { sender, room: Arc::new(Semaphore::new(WAITING_CHANGES)) };
        let write = |changes| {
            let brief = |_| Brief::of(&Change::observed(1.into(), None, Version(1)));
            let briefs = (0..changes).map(brief).collect();
            recorder.write(Record::new("cache.a", &"a".parse().unwrap(), briefs));
        };
        write(WAITING_CHANGES);
        write(1);
        assert_eq!(waiting.len(), 1);

        drop(waiting.recv().await.unwrap());
        write(1);
        assert_eq!(waiting.len(), 1);
    }
}

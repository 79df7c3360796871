//! The table that every side of a race reads, and the checks of what each delivered.

use std::collections::BTreeMap;

use reqwest::Method;
use serde_json::Value;

use super::queue::{Message, Queue};
use crate::support::search::same;
use crate::support::world::World;
use crate::{canal, fixture};

/// What a race is about.
#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    Subscription,
    Index,
    Load,
    Latency,
}

pub struct Course {
    /// It has the table, the peers' account, and an empty index with Rowrelay's mapping.
    pub world: World,
    pub work: Work,
    /// Every side delivers here in the race to a subscription, and to an index in the others.
    pub queue: Option<Queue>,
    /// What must arrive for each key, as MySQL itself builds it.
    expected: BTreeMap<String, Value>,
}

impl Course {
    pub async fn new(work: Work) -> Course {
        let world = fixture::hotels(0).await;
        let mut process = world.role("relay,sinks").spawn();
        fixture::logged(&process, "loaded the table").await;
        assert!(process.terminate().await.success());
        canal::create_account(&world).await;
        let queue = if work == Work::Subscription { Some(Queue::open(&world).await) } else { None };
        Course { world, work, queue, expected: BTreeMap::new() }
    }

    /// Reads from MySQL what each later check expects.
    pub async fn expect_the_table(&mut self) {
        self.expected = match self.queue {
            Some(_) => Queue::expected_rows(&self.world).await,
            None => self.world.hotel_rows().await,
        };
    }

    /// How many changes have arrived. This is cheap to ask.
    pub async fn delivered(&self, index: &str) -> u64 {
        match &self.queue {
            Some(queue) => queue.depth().await,
            None => fixture::writes(&self.world, index).await,
        }
    }

    /// Checks that exactly the table's rows have arrived, and removes them. Returns the messages.
    pub async fn collect(&self, index: &str) -> Vec<Message> {
        let (mut arrived, mut messages) = (BTreeMap::new(), Vec::new());
        if let Some(queue) = &self.queue {
            messages = queue.take_all().await;
            assert_eq!(messages.len(), self.expected.len(), "each change has one message");
            arrived.extend(messages.iter().map(Message::inserted_row));
        } else {
            arrived = self.world.documents(index).await.unwrap();
            for document in arrived.values_mut().filter_map(Value::as_object_mut) {
                document.retain(|field, _| !field.starts_with("_rowrelay"));
            }
            let (_, indices) =
                self.world.search_call(Method::GET, &format!("{index}/_alias"), None).await;
            for index in indices.as_object().unwrap().keys() {
                self.world.search_call(Method::DELETE, index, None).await;
            }
        }
        same(&self.expected, &arrived).unwrap();
        messages
    }

    pub async fn close(self) {
        if let Some(queue) = self.queue {
            queue.delete().await;
        }
        self.world.sql("DROP USER {name}").await;
    }
}

//! Reads Redis while it may be dead, frozen or in the middle of a failover.

use std::time::Duration;

use redis::{FromRedisValue, Pipeline};

use super::plant::Plant;
use crate::support::deployment::RedisClient;
use crate::support::servers::Server;

const PATIENCE: Duration = Duration::from_secs(1);

pub struct Reader<'a> {
    plant: &'a Plant,
    client: Option<RedisClient>,
}

impl Reader<'_> {
    pub fn new(plant: &Plant) -> Reader<'_> {
        Reader { plant, client: None }
    }

    /// `None` if Redis did not answer.
    pub async fn query<T: FromRedisValue>(&mut self, commands: &Pipeline) -> Option<T> {
        let (world, client) = (&self.plant.world, self.client.take());
        let query = async {
            let mut client = match (client, world.deployment()) {
                (Some(client), _) => client,
                (None, Some(_)) => world.redis_client().await,
                (None, None) => {
                    let server = redis::Client::open(world.url(Server::Redis).as_str()).unwrap();
                    RedisClient::Single(server.get_multiplexed_async_connection().await.ok()?)
                }
            };
            Some((commands.query_async(&mut client).await.ok()?, client))
        };
        let (reply, client) = tokio::time::timeout(PATIENCE, query).await.ok()??;
        self.client = Some(client);
        Some(reply)
    }

    /// The same, for a reading that is to be judged. There is none during an upheaval, when it might
    /// come from a deposed primary or from half of a slot.
    pub async fn steady<T: FromRedisValue>(&mut self, commands: &Pipeline) -> Option<T> {
        let upheavals = &self.plant.upheavals;
        let Some(before) = upheavals.ended() else {
            self.client = None;
            return None;
        };
        let reply = self.query(commands).await;
        if upheavals.ended() == Some(before) {
            return reply;
        }
        self.client = None;
        None
    }
}

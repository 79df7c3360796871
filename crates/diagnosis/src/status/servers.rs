//! Whether each server answers, and how fast.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::future::join_all;
use rowrelay_change::SinkKind;
use rowrelay_engine::{Engine, Sink};
use rowrelay_runtime::{Failure, TimedOut, explain, within};
use rowrelay_transport::Depth;
use serde::Serialize;

use super::mysql::{self, MysqlStatus};
use crate::ask::ANSWER_LIMIT;
use crate::{Seen, Setup, StoreServer, ask_each};

/// A server is slow if it takes this long over the simplest question, each time that it is asked.
const SLOW: Duration = Duration::from_millis(500);
/// Each batch takes several round trips to MySQL, so less delay does as much harm there.
const SLOW_MYSQL: Duration = Duration::from_millis(200);
const TRIES: usize = 3;

/// The servers that Rowrelay works with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Server {
    Mysql,
    Broker,
    Search,
    Redis,
}

/// How a server answered.
pub enum Answer {
    Prompt,
    /// The text says how slow it is.
    Slow(String),
    /// It has an alarm, and takes no messages.
    Blocked,
    Down(String),
}

/// The state of a broker that answers.
#[derive(Serialize)]
pub struct BrokerStatus {
    /// Whether an alarm blocks publishers.
    pub blocked: bool,
    /// Each sink's queue, in the order of the sinks.
    #[serde(skip)]
    pub(super) queues: Vec<Option<Depth>>,
}

impl Server {
    /// The server that a sink of this kind writes to.
    pub fn of(kind: SinkKind) -> Server {
        match kind {
            SinkKind::Search => Server::Search,
            SinkKind::Cache => Server::Redis,
            SinkKind::Subscription => Server::Broker,
        }
    }

    pub fn hop(self) -> &'static str {
        match self {
            Server::Mysql => "mysql",
            Server::Broker => "broker",
            Server::Search => "search",
            Server::Redis => "redis",
        }
    }

    /// What a sentence calls it.
    pub fn title(self) -> &'static str {
        match self {
            Server::Mysql => "MySQL",
            Server::Broker => "RabbitMQ",
            Server::Search => "the search server",
            Server::Redis => "Redis",
        }
    }

    /// Asks until an answer is prompt, since the first includes the time to connect.
    async fn time<T, F>(self, question: impl Fn() -> F) -> Result<(T, Answer)>
    where
        F: Future<Output = Result<T>>,
    {
        let slow = if self == Server::Mysql { SLOW_MYSQL } else { SLOW };
        let (mut fastest, mut tries) = (Duration::MAX, 0);
        loop {
            let asked = Instant::now();
            let value = within(ANSWER_LIMIT, self.title(), question()).await?;
            (fastest, tries) = (fastest.min(asked.elapsed()), tries + 1);
            if fastest < slow {
                return Ok((value, Answer::Prompt));
            } else if tries == TRIES {
                let (title, seconds) = (self.title(), fastest.as_secs_f64());
                let text = format!("{title} takes {seconds:.1} s to answer the simplest question");
                return Ok((value, Answer::Slow(text)));
            }
        }
    }
}

pub async fn ask_mysql(setup: &Setup) -> (Seen<MysqlStatus>, Answer) {
    let (timed, status) = tokio::join!(
        Server::Mysql.time(|| setup.engine.database.fetch("SELECT 1")),
        within(ANSWER_LIMIT, "MySQL", Box::pin(mysql::status(setup))),
    );
    let answer = match (timed, &status) {
        (Ok(_), Err(error)) if error.is::<TimedOut>() => {
            Answer::Slow("MySQL answers, but too slowly for its state to be read".to_owned())
        }
        (_, Err(error)) => Answer::Down(explain(&error)),
        (timed, Ok(_)) => timed.map_or(Answer::Prompt, |(_, answer)| answer),
    };
    (status.into(), answer)
}

/// The direct transport has no broker.
pub async fn ask_broker(
    engine: &Engine,
    sinks: &[Arc<dyn Sink>],
) -> Option<(Seen<BrokerStatus>, Answer)> {
    if engine.is_direct() {
        return None;
    }
    Some(match broker_status(engine, sinks).await {
        Ok((status, answer)) => (Seen::Up(status), answer),
        Err(error) => {
            let error = Failure::of(&error);
            (Seen::Down { error: error.clone() }, Answer::Down(error.text))
        }
    })
}

async fn broker_status(engine: &Engine, sinks: &[Arc<dyn Sink>]) -> Result<(BrokerStatus, Answer)> {
    let transport = &engine.transport;
    let (blocked, answer) = Server::Broker.time(|| transport.is_blocked()).await?;
    // A slow broker would take long over many queues.
    let asked = if matches!(answer, Answer::Slow(_)) && !blocked { 0 } else { sinks.len() };
    let depth = |index: usize| transport.depth(sinks[index].name());
    let mut depths = ask_each("RabbitMQ", ANSWER_LIMIT, asked, depth).await;
    // One queue that does not answer is its sink's fault. If none does, the broker is at fault.
    if depths.iter().all(Result::is_err) {
        depths.pop().transpose()?;
    }
    let queues = depths.into_iter().map(Result::unwrap_or_default).collect();
    Ok((BrokerStatus { blocked, queues }, if blocked { Answer::Blocked } else { answer }))
}

/// It needs nothing from MySQL.
pub async fn ask_stores(servers: Vec<&StoreServer>) -> Vec<(Server, Answer)> {
    join_all(Vec::from_iter(servers.into_iter().map(ask_store))).await
}

async fn ask_store(store: &StoreServer) -> (Server, Answer) {
    let server = Server::of(store.kind);
    let timed = server.time(|| (store.check)()).await;
    (server, timed.map_or_else(|error| Answer::Down(explain(&error)), |((), answer)| answer))
}

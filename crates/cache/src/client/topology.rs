//! Asks the sentinels, or the nodes of a cluster, which servers are the primaries.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use redis::{Cmd, Value};
use rowrelay_engine::fingerprint;
use rowrelay_runtime::{refuse, within};
use tokio::time::{Instant, timeout};

use super::address::{Address, Deployment};
use super::node::Node;
use super::reply;
use super::slot::SLOTS;

const ANSWER_LIMIT: Duration = Duration::from_secs(5);
/// How long the others have to contradict exactly half of the sentinels.
const OBJECTION_LIMIT: Duration = Duration::from_millis(200);
/// So many nodes of a cluster are asked, however large it is.
const VOTERS: usize = 5;

/// The primaries at one moment.
pub struct Topology {
    pub primaries: Vec<Node>,
    /// It changes with the set of primaries, and is empty for a single server.
    pub roster: String,
    /// When this process first saw the roster.
    pub since: Instant,
    /// For each slot of a cluster, the place of its primary.
    owners: Vec<Option<usize>>,
    /// Those to ask next time.
    voters: Vec<Node>,
}

type Endpoint = (String, u16);

/// What one server says.
#[derive(Default)]
struct Answer {
    /// Each primary, with its ranges of slots.
    primaries: BTreeMap<Endpoint, Vec<(u16, u16)>>,
    replicas: Vec<Endpoint>,
}

impl Topology {
    pub fn single(server: Node) -> Topology {
        let (roster, since) = (String::new(), Instant::now());
        Topology { primaries: vec![server], roster, since, owners: Vec::new(), voters: Vec::new() }
    }

    /// It keeps the connections of the last one.
    pub async fn discover(address: &Address, last: Option<&Topology>) -> Result<Topology> {
        let known = last.map_or(&[][..], |last| &last.voters);
        let (answer, sentinels) = match &address.deployment {
            Deployment::Sentinel { master } => ask_sentinels(address, known, master).await?,
            _ => (ask_cluster(address, known).await?, &[][..]),
        };
        let connected = last.iter().flat_map(|last| last.primaries.iter().chain(known));
        let connected: HashMap<_, _> = connected.map(|node| (&node.name, node)).collect();
        let node = |(host, port): &Endpoint| match connected.get(&format!("{host}:{port}")) {
            Some(&node) => Ok(node.clone()),
            None => address.node(host, *port),
        };
        let primaries = answer.primaries.keys().map(node).collect::<Result<Vec<_>>>()?;
        let voters = match sentinels {
            [] => (primaries.iter().cloned().map(Ok).chain(answer.replicas.iter().map(node)))
                .take(VOTERS)
                .collect::<Result<_>>()?,
            sentinels => sentinels.to_vec(),
        };
        let mut owners = vec![None; SLOTS.into()];
        for (place, ranges) in answer.primaries.values().enumerate() {
            for &(first, last) in ranges {
                owners.get_mut(first.into()..=last.into()).unwrap_or_default().fill(Some(place));
            }
        }
        let roster = answer.roster();
        let since = last.filter(|last| last.roster == roster).map_or(Instant::now(), |it| it.since);
        Ok(Topology { primaries, roster, since, owners, voters })
    }

    pub fn has_same_slots(&self, other: &Topology) -> bool {
        self.roster == other.roster && self.owners == other.owners
    }

    /// The place among `primaries` of the one that serves this slot.
    pub fn owner(&self, slot: u16) -> Result<usize> {
        let owner = self.owners.get(usize::from(slot)).copied().unwrap_or(Some(0));
        owner.with_context(|| format!("no primary of the Redis cluster serves slot {slot}"))
    }
}

impl Answer {
    fn roster(&self) -> String {
        fingerprint(&String::from_iter(
            self.primaries.keys().map(|(host, port)| format!("{host}:{port} ")),
        ))
    }
}

/// It also returns the sentinels with the credentials that they took.
async fn ask_sentinels<'a>(
    address: &'a Address,
    known: &'a [Node],
    master: &str,
) -> Result<(Answer, &'a [Node])> {
    let ask = async |sentinel: &Node| {
        let mut command = redis::cmd("SENTINEL");
        let reply = ask(sentinel, command.arg("GET-MASTER-ADDR-BY-NAME").arg(master)).await?;
        if reply::error_code(&reply) == Some("NOAUTH") {
            refuse!(
                "the sentinel at {} wants a password; add `?sentinel_password=` to REDIS_URL",
                sentinel.name
            );
        }
        let Some(primary) = reply::parse::<Option<Endpoint>>(reply)? else {
            refuse!("the sentinel at {} knows no master of the name in REDIS_URL", sentinel.name);
        };
        Ok(Answer { primaries: [(primary, vec![(0, SLOTS - 1)])].into(), ..Answer::default() })
    };
    let listed = address.listed.len();
    let rule =
        Rule { enough: listed / 2 + 1, unopposed: listed.div_ceil(2), wait: OBJECTION_LIMIT };
    let choices: &[&[Node]] = match known {
        [] => &[&address.listed, &address.listed_with_credentials],
        known => &[known],
    };
    let mut failure = anyhow!("none is listed");
    for &sentinels in choices.iter().filter(|sentinels| !sentinels.is_empty()) {
        match vote(sentinels.iter().map(&ask).collect(), &rule).await {
            Ok(answer) => return Ok((answer, sentinels)),
            Err(error) => failure = error,
        }
    }
    if listed == 1 {
        return Err(failure);
    }
    let needed = rule.unopposed;
    Err(failure.context(format!("{needed} of the {listed} sentinels must name the same primary")))
}

/// A primary that was frozen still names itself, so less than a majority does only if nobody contradicts it.
async fn ask_cluster(address: &Address, known: &[Node]) -> Result<Answer> {
    let ask = async |nodes: &[Node]| {
        let rule = Rule { enough: 2.max(nodes.len() / 2 + 1), unopposed: 1, wait: ANSWER_LIMIT };
        vote(nodes.iter().map(ask_for_slots).collect(), &rule).await
    };
    match ask(known).await {
        Ok(answer) => Ok(answer),
        Err(_) => ask(&address.listed).await,
    }
}

async fn ask_for_slots(node: &Node) -> Result<Answer> {
    let ranges: Vec<Vec<Value>> =
        reply::parse(ask(node, redis::cmd("CLUSTER").arg("SLOTS")).await?)?;
    let endpoint = |server: Value| {
        let mut fields = reply::parse::<Vec<Value>>(server)?.into_iter();
        let host = reply::parse::<Option<String>>(fields.next().unwrap_or(Value::Nil))?;
        // A node that does not know its own address means the one at which it was asked.
        let asked = || node.name.rsplit_once(':').unwrap_or_default().0.to_owned();
        let host = host.filter(|host| !host.is_empty()).unwrap_or_else(asked);
        anyhow::Ok((host, reply::parse(fields.next().unwrap_or(Value::Nil))?))
    };
    let mut answer = Answer::default();
    for range in ranges {
        let mut fields = range.into_iter();
        let mut next = || fields.next().unwrap_or(Value::Nil);
        let slots = (reply::parse(next())?, reply::parse(next())?);
        answer.primaries.entry(endpoint(next())?).or_default().push(slots);
        for replica in fields.map(endpoint) {
            answer.replicas.push(replica?);
        }
    }
    if answer.primaries.is_empty() {
        refuse!("the Redis cluster at {} has no slots yet; finish creating it", node.name);
    }
    answer.replicas.sort();
    answer.replicas.dedup();
    Ok(answer)
}

async fn ask(node: &Node, command: &Cmd) -> Result<Value> {
    let server = format!("Redis at {}", node.name);
    within(ANSWER_LIMIT, &server, node.ask(command)).await.inspect_err(|_| node.disconnect())
}

/// How many servers must name the same primaries.
struct Rule {
    enough: usize,
    /// So many do too, if no other names different ones within `wait`.
    unopposed: usize,
    wait: Duration,
}

/// Ends as soon as the rule is met, so that a silent server delays nobody.
async fn vote(
    mut asked: FuturesUnordered<impl Future<Output = Result<Answer>>>,
    rule: &Rule,
) -> Result<Answer> {
    let (mut answers, mut is_unopposed) = (Vec::<Answer>::new(), false);
    let mut failure = anyhow!("Redis's servers disagree about the primaries");
    while let Ok(Some(answer)) =
        timeout(if is_unopposed { rule.wait } else { Duration::MAX }, asked.next()).await
    {
        match answer {
            Ok(answer) => {
                let agrees = |other: &&Answer| other.primaries.keys().eq(answer.primaries.keys());
                let votes = answers.iter().filter(agrees).count() + 1;
                if votes >= rule.enough {
                    return Ok(answer);
                }
                answers.push(answer);
                is_unopposed = votes == answers.len() && votes >= rule.unopposed;
            }
            Err(error) => failure = error,
        }
    }
    answers.pop().filter(|_| is_unopposed).ok_or(failure)
}

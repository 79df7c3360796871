//! Bulk requests, cut to what the server takes and repeated for what it had no room for.

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::{Result, ensure};
use backon::{BackoffBuilder, ExponentialBuilder};
use bytes::Bytes;
use elasticsearch::http::Method;
use rowrelay_change::Version;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::Client;
use crate::client::CALL_LIMIT;
use crate::item::{Item, NoRoom, TOO_MANY_REQUESTS, Written};

/// A delete ignores `require_alias`, and would create a missing index with guessed types. One
/// update in a request with deletes forbids that. It matches no document, so it writes nothing.
const GUARD: &[u8] = b"{\"update\":{\"_id\":\"sha256:guard\"}}\n{\"doc\":{}}\n";
/// Elasticsearch 9, short of memory, may split a request after 1 MB, and so part its first deletes
/// from the guard. This many stay below that.
const DELETES_AT_ONCE: usize = 500;
const TOO_LARGE: u16 = 413;
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Writes and deletes that go to one index together.
#[derive(Default)]
pub struct Bulk {
    body: Vec<u8>,
    /// Where each item ends in `body`.
    ends: Vec<usize>,
    /// Which items are deletes.
    deletes: Vec<usize>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Action<'a> {
    Index { _id: &'a str, version: Version, version_type: &'a str },
    Delete { _id: &'a str, version: Version, version_type: &'a str },
}

impl Bulk {
    pub fn index(&mut self, id: &str, version: Version, document: &impl Serialize) -> Result<()> {
        self.line(&Action::Index { _id: id, version, version_type: "external" })?;
        self.end_with(document)
    }

    /// Deletes a document whose version is below this one.
    pub fn delete(&mut self, id: &str, version: Version) -> Result<()> {
        self.deletes.push(self.ends.len());
        self.end_with(&Action::Delete { _id: id, version, version_type: "external" })
    }

    /// Deletes a document whose version is not above this one.
    pub fn delete_through(&mut self, id: &str, version: Version) -> Result<()> {
        self.deletes.push(self.ends.len());
        self.end_with(&Action::Delete { _id: id, version, version_type: "external_gte" })
    }

    /// Goes through all of a write, or with `None` a delete, but its last step. It sets a condition
    /// that no document meets, so at best it ends in a conflict.
    pub fn rehearse(&mut self, document: Option<&impl Serialize>) -> Result<()> {
        let never = json!({ "_id": "sha256:trial", "if_seq_no": i64::MAX, "if_primary_term": 1 });
        let Some(document) = document else {
            self.deletes.push(self.ends.len());
            return self.end_with(&json!({ "delete": never }));
        };
        self.line(&json!({ "index": never }))?;
        self.end_with(document)
    }

    /// One answer for each item. A fault that is not one document's is an error for them all.
    pub async fn send(self, client: &Client, alias: &str) -> Result<Vec<Written>> {
        let (mut parts, guarded) = (self.parts(), !self.deletes.is_empty());
        let request = Request { client, alias, body: self.body.into(), ends: self.ends, guarded };
        let mut written = vec![Written::Done; request.ends.len()];
        let policy = ExponentialBuilder::new()
            .with_min_delay(FIRST_PAUSE)
            .with_max_delay(LONGEST_PAUSE)
            .with_jitter()
            .without_max_times();
        let (mut pauses, mut last_progress) = (policy.build(), Instant::now());

        while let Some(part) = parts.pop_front() {
            let (mut rejected, mut too_large) = (Vec::new(), Vec::new());
            for (&item, answer) in part.iter().zip(request.send(&part).await?) {
                match answer {
                    Ok(answer) => written[item] = answer,
                    Err(NoRoom::Now) => rejected.push(item),
                    Err(NoRoom::Ever) if part.len() > 1 => too_large.push(item),
                    Err(NoRoom::Ever) => {
                        let reason = "larger than the search server accepts";
                        written[item] = Written::Refused(reason.to_owned());
                    }
                }
            }
            if rejected.len() < part.len() {
                (pauses, last_progress) = (policy.build(), Instant::now());
            }
            parts.extend(too_large.chunks(too_large.len().div_ceil(2).max(1)).map(Vec::from));
            if !rejected.is_empty() {
                ensure!(
                    last_progress.elapsed() < CALL_LIMIT,
                    "the search server is overloaded: for {CALL_LIMIT:?} it has answered \
                     {TOO_MANY_REQUESTS} to every write to `{alias}`. Give it more capacity, or \
                     lighten its load; `GET _cat/thread_pool/write` shows what it rejects"
                );
                sleep(pauses.next().unwrap_or(LONGEST_PAUSE)).await;
                parts.push_back(rejected);
            }
        }
        Ok(written)
    }

    /// The items of each request.
    fn parts(&self) -> VecDeque<Vec<usize>> {
        let cuts = self.deletes.iter().copied().step_by(DELETES_AT_ONCE).skip(1);
        let bounds: Vec<_> = [0].into_iter().chain(cuts).chain([self.ends.len()]).collect();
        let parts = bounds.windows(2).map(|pair| Vec::from_iter(pair[0]..pair[1]));
        parts.filter(|part| !part.is_empty()).collect()
    }

    fn end_with(&mut self, value: &impl Serialize) -> Result<()> {
        self.line(value)?;
        self.ends.push(self.body.len());
        Ok(())
    }

    fn line(&mut self, value: &impl Serialize) -> Result<()> {
        serde_json::to_writer(&mut self.body, value)?;
        self.body.push(b'\n');
        Ok(())
    }
}

/// A finished [`Bulk`], any of whose items can be sent.
struct Request<'a> {
    client: &'a Client,
    alias: &'a str,
    body: Bytes,
    ends: Vec<usize>,
    guarded: bool,
}

impl Request<'_> {
    async fn send(&self, part: &[usize]) -> Result<Vec<Result<Written, NoRoom>>> {
        #[derive(Deserialize)]
        struct Items {
            items: Vec<Item>,
        }
        let path = format!(
            "{}/_bulk?require_alias=true&filter_path=items.*.status,items.*.result,items.*.error,error",
            self.alias
        );
        let reply = self.client.send(Method::Post, &path, Some(self.body_of(part))).await?;
        match reply.status {
            TOO_LARGE => Ok(vec![Err(NoRoom::Ever); part.len()]),
            TOO_MANY_REQUESTS => {
                let rejection = reply.cause();
                rejection.refuse_if_lasting(reply.status)?;
                Ok(vec![Err(NoRoom::of(&rejection)); part.len()])
            }
            _ => {
                let Items { items } = reply.json()?;
                ensure!(
                    items.len() == part.len() + usize::from(self.guarded),
                    "the search server did not answer every item"
                );
                items.into_iter().take(part.len()).map(|item| item.meaning(self.alias)).collect()
            }
        }
    }

    fn body_of(&self, part: &[usize]) -> Bytes {
        if part.len() == self.ends.len() && !self.guarded {
            return self.body.clone();
        }
        let start = |item: usize| item.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        let items = part.iter().map(|&item| &self.body[start(item)..self.ends[item]]);
        Vec::from_iter(items.chain(self.guarded.then_some(GUARD))).concat().into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_many_deletes_take_several_requests() {
        let mut bulk = Bulk::default();
        assert!(bulk.parts().is_empty());
        (0..1001).for_each(|_| bulk.delete("1", Version(1)).unwrap());
        (0..2000).for_each(|_| bulk.index("1", Version(1), &()).unwrap());
        assert_eq!(bulk.parts(), [0..500, 500..1000, 1000..3001].map(Vec::from_iter));
    }
}

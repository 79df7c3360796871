//! The caches that stay, and that may have taken over the names of one that goes.

use anyhow::{Context, Result};
use redis::Cmd;
use rowrelay_change::Key;
use rowrelay_runtime::Refusal;

use crate::layout::Layout;
use crate::record::{self, Record};
use crate::scripts::With;
use crate::store::Name;
use crate::{Client, Format, Settings};

/// The other caches in this Redis, of any installation.
pub struct Neighbours {
    /// The config's caches whose entries the application writes.
    invalidating: Vec<Settings>,
    writing: Vec<Writer>,
}

/// A cache that writes entries, and what their names start with.
struct Writer {
    layout: Layout,
    starts: Vec<String>,
}

impl Neighbours {
    /// It goes through Redis's keys once. `leaving` has the prefixes of the caches that are to go.
    pub async fn find(
        client: &Client,
        owner: &str,
        leaving: &[String],
        mut configured: Vec<Settings>,
    ) -> Result<Neighbours> {
        configured.retain(|cache| cache.format == Format::Invalidate);
        let (mut scan, mut writing) = (client.scan_matching(b"*:*meta".into()).await?, Vec::new());
        while let Some(keys) = scan.next().await? {
            let (mut ours, mut others, mut namesakes) = (Vec::new(), Vec::new(), Vec::new());
            for (their_owner, prefix) in keys.iter().filter_map(|key| cache_of(client, key)) {
                let layout = Layout::new(client, their_owner, prefix);
                match (their_owner == owner, leaving.iter().any(|it| it == prefix)) {
                    (true, true) => {}
                    (true, false) => ours.push(layout),
                    (false, is_namesake) => {
                        namesakes.extend(is_namesake.then(|| layout.named("meta")));
                        others.push(layout);
                    }
                }
            }
            writing.extend(writers(client, ours).await?);
            match writers(client, others).await {
                // A user with the least rights can read no other installation's keys.
                Err(error) if error.is::<Refusal>() && namesakes.is_empty() => {}
                found => writing.extend(found.with_context(|| {
                    format!("cannot tell whether other caches have these names {namesakes:?}")
                })?),
            }
        }
        Ok(Neighbours { invalidating: configured, writing })
    }

    /// Takes out the names that one of them has on record, or leaves to the application.
    pub(super) async fn take_out_theirs(
        &self,
        client: &Client,
        names: &mut Vec<Name>,
    ) -> Result<()> {
        names.retain(|name| !self.invalidating.iter().any(|cache| cache.could_name(&name.text)));
        for Writer { layout, starts } in &self.writing {
            let (mut asked, mut reads) = (Vec::new(), Vec::new());
            for (at, Name { text, .. }) in names.iter().enumerate() {
                if starts.iter().any(|start| text.starts_with(start)) {
                    let key = text.strip_prefix(&layout.rows).map(Key::new);
                    let inline = key.map(|key| layout.version_of(&key));
                    for place in inline.into_iter().chain([layout.record_of(text)]) {
                        asked.push(at);
                        reads.push(Cmd::hget(place.hash, place.field));
                    }
                }
            }
            let records: Vec<Option<String>> = client.query_all(reads).await?;
            let mut is_theirs = vec![false; names.len()];
            for (at, text) in asked.into_iter().zip(records) {
                is_theirs[at] |= text.is_some_and(|it| record::has_entry(Record::parse(&it).mark));
            }
            let mut is_theirs = is_theirs.into_iter();
            names.retain(|_| is_theirs.next() == Some(false));
        }
        Ok(())
    }
}

/// The `name` and the `prefix` of the cache whose meta this key would be.
fn cache_of<'a>(client: &Client, key: &'a [u8]) -> Option<(&'a str, &'a str)> {
    let key = str::from_utf8(key).ok()?;
    let (owner, prefix) = key.rsplit_once(':')?.0.split_once(':')?;
    (Layout::new(client, owner, prefix).named("meta") == key).then_some((owner, prefix))
}

/// Those of these caches that exist, and have claimed names.
async fn writers(client: &Client, mut caches: Vec<Layout>) -> Result<Vec<Writer>> {
    let ask = caches.iter().map(|cache| redis::cmd("TYPE").with(cache.named("meta")));
    let mut kinds = client.query_all::<String>(ask.collect()).await?.into_iter();
    caches.retain(|_| kinds.next().is_some_and(|kind| kind == "hash"));
    let read = |cache: &Layout| {
        redis::cmd("HMGET").with((cache.named("meta"), "owns_rows", "owns_starts"))
    };
    let claims: Vec<(Option<String>, Option<String>)> =
        client.query_all(caches.iter().map(read).collect()).await?;
    let writer = |(layout, (rows, starts)): (Layout, (Option<String>, Option<String>))| {
        let mut starts: Vec<String> =
            starts.and_then(|starts| serde_json::from_str(&starts).ok()).unwrap_or_default();
        starts.extend(rows.map(|_| layout.rows.clone()));
        (!starts.is_empty()).then_some(Writer { layout, starts })
    };
    Ok(caches.into_iter().zip(claims).filter_map(writer).collect())
}

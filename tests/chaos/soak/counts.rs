//! Holds each cache's counts to its own rows, all the time and across Redis's kills and failovers.
//!
//! Rowrelay withholds the counts after those, and the recount that follows would hide a miscount.
//! So the running tally, which each change updates and publishes from, is held to the rows too.
//! Where entries are written after the counts, the rows are those that have a version.

use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;
use std::time::Duration;

use super::layout::Store;
use super::plant::Plant;
use super::reader::Reader;
use crate::chaos::traffic::CITIES;
use crate::support::wait::eventually;
use crate::support::world::World;

const EVERY: Duration = Duration::from_millis(700);

/// A script, so that all of it is read at one moment. On a cluster it stays in the total's slot.
const READ: &str = "
    local bookkeeping, hashes, rows = ARGV[1], ARGV[2], {}
    local function count(row) rows[#rows + 1] = row end
    if hashes then
      for _, row in ipairs(redis.call('KEYS', hashes)) do count(redis.call('HGET', row, 'city')) end
    else
      for _, bucket in ipairs(redis.call('KEYS', bookkeeping .. 'versions:*')) do
        for _, row in ipairs(redis.call('HVALS', bucket)) do count(row) end
      end
    end
    return { rows, redis.call('GET', KEYS[1]),
      redis.call('HGETALL', bookkeeping .. 'count:city'), redis.call('HGETALL', bookkeeping .. 'tally') }";

type Sizes = BTreeMap<String, usize>;
/// What the script returns.
type Reading = (Vec<Vec<u8>>, Option<usize>, Sizes, Sizes);

/// On a cluster these names end in a hash tag of Rowrelay's choice.
pub async fn find_bookkeeping(world: &World) -> HashMap<Store, String> {
    let mut starts = HashMap::new();
    for store in Store::caches() {
        let found = world.redis_keys(&format!("{{name}}:{}:*meta", store.name())).await;
        let [meta] = found.as_slice() else { panic!("{store:?} has the bookkeeping {found:?}") };
        starts.insert(store, meta.strip_suffix("meta").unwrap().to_owned());
    }
    starts
}

pub async fn watch(plant: &Plant) -> Infallible {
    let mut redis = Reader::new(plant);
    loop {
        tokio::time::sleep(EVERY).await;
        // Redis may be dead or frozen. The same reading must succeed in each pause.
        for store in Store::caches() {
            compare_one(plant, store, &mut redis).await;
        }
    }
}

pub async fn compare(plant: &Plant) {
    let mut redis = Reader::new(plant);
    for store in Store::caches() {
        let read = async || compare_one(plant, store, &mut redis).await.ok_or("no answer");
        eventually("the counts can be read", read).await;
    }
}

/// Panics at a miscount. `None` means that Redis did not answer.
async fn compare_one(plant: &Plant, store: Store, redis: &mut Reader<'_>) -> Option<()> {
    let (world, after_a_loss) = (&plant.world, plant.redis_losses.get() > 0);
    let hashes = store.is_written_at_once(world).then(|| store.key(world, "[0-9]*"));
    let mut read = redis::pipe();
    read.cmd("EVAL").arg(READ).arg(1).arg(store.count(world));
    read.arg(&plant.bookkeeping[&store]).arg(hashes);
    let ((rows, total, groups, mut tally),): (Reading,) = redis.steady(&read).await?;

    let mut sizes = Sizes::new();
    for row in rows.iter().map(|row| String::from_utf8_lossy(row)) {
        let city = CITIES.into_iter().find(|city| row.contains(city));
        let city = city.unwrap_or_else(|| panic!("{store:?} has a row in no city: {row}"));
        *sizes.entry(city.to_owned()).or_default() += 1;
    }
    if let Some(total) = total {
        assert_eq!((total, &groups), (rows.len(), &sizes), "{store:?} shows a miscount");
        plant.counts_after_losses.update(|count| count + usize::from(after_a_loss));
    } else {
        assert_eq!(groups, Sizes::new(), "{store:?} shows groups and withholds their total");
    }
    let tallied = (tally.remove("").unwrap_or(0), tally);
    let sizes = sizes.into_iter().map(|(city, size)| (format!("city\0{city}"), size));
    assert_eq!(tallied, (rows.len(), sizes.collect()), "{store:?} has a wrong tally");
    Some(())
}

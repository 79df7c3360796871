//! The slots of Redis Cluster.

use std::collections::HashMap;
use std::sync::LazyLock;

use redis::cluster_routing::Slot;

pub const SLOTS: u16 = 16_384;

/// The client library keeps a slot's number to itself.
static NUMBERS: LazyLock<HashMap<Slot, u16>> =
    LazyLock::new(|| (0..SLOTS).filter_map(|number| Some((Slot::new(number)?, number))).collect());

/// For each slot, the lowest number that falls in it. Stored names depend on these.
static TAGS: LazyLock<HashMap<u16, u32>> = LazyLock::new(|| {
    let mut tags = HashMap::with_capacity(SLOTS.into());
    for tag in 0..=u32::MAX {
        tags.entry(of(tag.to_string())).or_insert(tag);
        if tags.len() == usize::from(SLOTS) {
            break;
        }
    }
    tags
});

pub fn of(key: impl AsRef<[u8]>) -> u16 {
    NUMBERS[&Slot::for_key(key)]
}

/// A name that has this number in braces falls in the slot.
pub fn tag(slot: u16) -> u32 {
    TAGS[&(slot % SLOTS)]
}

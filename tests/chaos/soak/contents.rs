//! Whether a store holds what MySQL calls for, during a pause.

use std::collections::BTreeMap;

use serde_json::Value;
use sqlx::Row;

use super::layout::{Format, Store};
use super::readings::{Rows, accounts_by_username, expiries_match, held, strings, table};
use super::{baskets, lookups};
use crate::chaos::traffic::POISON;
use crate::support::cache::Hash;
use crate::support::search::same;
use crate::support::world::World;

pub async fn agree(world: &World, store: Store) -> Result<(), String> {
    match store.format {
        Format::Index if store == Store::VIEW => world.view_matches(&baskets::view()).await,
        Format::Index => {
            let mut wanted = table(world, store.table).await;
            wanted.retain(|_, row| !is_poison(row));
            same(&wanted, &held(world, store).await?)
        }
        Format::Hash => {
            same(&table(world, store.table).await, &held(world, store).await?)?;
            expiries_match(world, store).await
        }
        Format::Json => {
            let texts = strings(world, store).await.into_iter();
            let seen = texts.map(|(username, text)| (username, text.parse::<Value>().unwrap()));
            same(&accounts_by_username(world, store.table).await, &seen.collect())?;
            expiries_match(world, store).await
        }
        Format::Invalidate => lookups::are_fresh(world, store).await,
    }
}

/// Returns how many rows are parked.
pub async fn only_poison_is_parked(world: &World, items: &Rows) -> Result<usize, String> {
    let poison = items.iter().filter(|(_, row)| is_poison(row));
    let wanted: BTreeMap<_, _> =
        poison.map(|(id, _)| (world.fill(&format!("search.{{name}}-item {id}")), ())).collect();
    let parked = world.rows("SELECT CONCAT_WS(' ', sink, row_key) FROM rowrelay_parked").await;
    same(&wanted, &parked.iter().map(|row| (row.get_unchecked(0), ())).collect())
        .map(|()| wanted.len())
        .map_err(|how| format!("parked: {how}"))
}

fn is_poison(row: &Hash) -> bool {
    row["name"].ends_with(POISON)
}

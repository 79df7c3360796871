//! The indices of one sink, found without its section of the config or its table.

use anyhow::Result;
use uuid::Uuid;

use crate::Client;
use crate::index::{self, Index};
use crate::names::Names;

/// An index that has one of the names which Rowrelay gives to a sink's indices.
pub struct Remnant {
    pub name: String,
    /// The aliases through which readers find it. They go with it.
    pub aliases: Vec<String>,
    /// Why it is not this installation's to delete.
    pub why_kept: Option<&'static str>,
}

impl Remnant {
    /// Those of the sink whose `index` was `alias`. `staying` has the `index` of each sink that stays.
    pub async fn all(
        client: &Client,
        (owner, installation): (&str, Uuid),
        alias: &str,
        staying: &[String],
    ) -> Result<Vec<Remnant>> {
        let names = Names::new(owner, alias);
        let mut found = index::all(client, &names.index("*")).await?;
        found.retain(|Index { name, .. }| {
            // The ledger of `orders` has the name of the first index of `orders-ledger`.
            (names.is_index(name) || names.is_trial(name) || names.is_kept(name))
                && !staying.iter().any(|other| Names::new(owner, other).is_index(name))
        });
        let remnant = |index: Index| {
            let why_kept = match index.stamp() {
                _ if names.is_kept(&index.name) => Some("a take-over kept it for you"),
                None => Some("Rowrelay did not make it"),
                Some(stamp) if stamp.owner != owner || stamp.installation != installation => {
                    Some("another installation made it")
                }
                _ if index.is_restored_copy() => Some("it was restored under this name"),
                _ => None,
            };
            let aliases = index.aliases.into_keys().filter(|it| !names.is_reserved(it)).collect();
            Remnant { name: index.name, aliases, why_kept }
        };
        Ok(found.into_iter().map(remnant).collect())
    }

    pub async fn delete(&self, client: &Client) -> Result<()> {
        index::delete(client, &self.name).await
    }
}

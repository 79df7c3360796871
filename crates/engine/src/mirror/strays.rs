//! The entries of a store to which no key leads.

use anyhow::Result;
use rowrelay_runtime::refuse;
use rowrelay_schema::Schema;
use rowrelay_state::memos::{self, Kind};
use rowrelay_state::sinks;

use crate::{Generation, Mirror, Removal, Sink, Strays};

impl Mirror {
    /// Counts the entries that an earlier config has left under other names, and deletes them if asked.
    /// It does not open the store, which would convert one that was filled under another config.
    pub async fn leftovers(&self, remove: bool) -> Result<u64> {
        let (origin, name) = (self.origin().await?, self.name());
        let state = sinks::state(self.database(), name).await?;
        let is_on_record = |generation: &Generation| {
            state.generation.as_ref() == Some(&generation.0)
                && state.schema_hash == Some(self.schema_hash(&origin.schema))
        };
        let generation = self.store.generation(&origin).await?.filter(is_on_record);
        let Some(generation) = generation.filter(|_| !state.is_owed()) else {
            refuse!(
                "`{name}` needs a reconcile under this config, and readers may need its old entries until that has ended"
            );
        };
        let removal = if remove { Removal::Leftovers } else { Removal::Nothing };
        Ok(self.strays(&origin.schema, &generation, removal).await?.leftovers)
    }

    /// It also puts on record how many leftovers remain.
    pub(crate) async fn strays(
        &self,
        schema: &Schema,
        generation: &Generation,
        removal: Removal,
    ) -> Result<Strays> {
        let strays = self.store.strays(schema, generation, removal).await?;
        let (database, sink) = (self.database(), self.name().as_str());
        if strays.leftovers > 0 && removal != Removal::Leftovers {
            memos::set(database, Kind::Leftovers, sink, strays.leftovers).await?;
        } else if memos::find(database, Kind::Leftovers, sink).await?.is_some() {
            memos::remove(database, Kind::Leftovers, Some(sink)).await?;
        }
        Ok(strays)
    }
}

//! The entries of a store to which no key leads.

use anyhow::Result;
use rowrelay_runtime::refuse;
use rowrelay_schema::Schema;
use rowrelay_state::memos::{self, Kind};

use super::Current;
use crate::{Engine, Generation, Mirror, Removal, Sink, Strays};

impl Mirror {
    /// Counts the entries that an earlier config has left under other names, and deletes them if asked.
    pub async fn leftovers(&self, engine: &Engine, remove: bool) -> Result<u64> {
        let Current { schema, generation, state } = self.ensure_current(engine).await?;
        if state.is_owed() {
            refuse!(
                "`{}` is owed a reconcile, and readers may need its old entries until that has ended",
                self.name()
            );
        }
        let removal = if remove { Removal::Leftovers } else { Removal::Nothing };
        Ok(self.strays(&schema, &generation, removal).await?.leftovers)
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

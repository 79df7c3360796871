//! The index that readers search and that changes are written to.

use anyhow::{Result, bail};
use rowrelay_engine::{Generation, Origin};
use rowrelay_runtime::refuse;
use serde_json::Value;

use crate::index::{self, Index};
use crate::stamp::Stamp;
use crate::{SearchStore, aliases, create, mapping};

impl SearchStore {
    /// Every index that has the readers' alias or a write alias. Either may have been removed.
    pub(crate) async fn aliased(&self) -> Result<Vec<Index>> {
        let (names, writers) = (&self.names, self.names.write("*"));
        let mut found = index::all(&self.client, &format!("{},{writers}", names.alias)).await?;
        if found.is_empty() {
            found = index::all(&self.client, &writers).await?;
        }
        // The pattern also matches the names of other tables' indices.
        found.retain(|index| {
            !index.name.starts_with(&names.write(""))
                || index.aliases.keys().any(|alias| names.is_write(alias) || *alias == names.alias)
        });
        Ok(found)
    }

    /// The index that this store writes, if there is one. Refuses one that it must not write.
    pub(crate) async fn find(&self, stamp: &Stamp) -> Result<Option<Index>> {
        let found = match self.is_successor() {
            true => index::all(&self.client, &self.write_alias).await?,
            false => self.aliased().await?,
        };
        found.iter().try_for_each(|index| stamp.check(index).map(drop))?;
        let Some(index) = index::only(found, &self.names.alias)? else { return Ok(None) };
        self.check_not_siblings(&index)?;
        if index.has_alias(&self.names.retired(&self.settings.writer_hash())) {
            refuse!(
                "index `{}` was rebuilt for other `fields`, `mapping` or `settings`, or another `where` or query. \
                 Restart with the new config, or run `rowrelay reindex` with this one",
                self.names.alias
            );
        }
        if let Some(defect) = index.defect() {
            refuse!(
                "in index `{}`, {defect}. Take that out of `search.mapping` and `search.settings` \
                 if it is there, and run `rowrelay reindex {}`",
                index.name,
                stamp.table
            );
        }
        Ok(Some(index))
    }

    /// Refuses an alias through which readers find only some of the documents.
    pub(crate) fn check_readers(&self, index: &Index) -> Result<()> {
        let (name, alias) = (&index.name, &self.names.alias);
        let options = index.aliases.get(alias).unwrap_or(&Value::Null);
        if let Some(option) =
            ["filter", "search_routing"].into_iter().find(|option| !options[option].is_null())
        {
            refuse!(
                "the alias `{alias}` has a `{option}`, which hides rows from its readers. Put that \
                 on an alias of your own, and remove it from this one: PUT /{name}/_alias/{alias}"
            );
        }
        Ok(())
    }

    /// Creates whatever is missing, and puts back whatever was changed.
    pub(crate) async fn ensure(&self, origin: &Origin) -> Result<Generation> {
        let (client, stamp, definition) =
            (&self.client, self.stamp(origin), self.definition(origin)?);
        let found = self.find(&stamp).await?;
        if !self.is_successor() {
            self.check_shared(found.as_ref()).await?;
        }
        let mut index = match found {
            Some(index) => index,
            None if self.is_successor() => bail!("the new index is gone"),
            None => {
                // Processes that race here choose the same name, so only one of them makes it.
                let name = self.names.index(1);
                let (index, is_new) =
                    create::index_unless_made(client, &name, &stamp, &definition).await?;
                if is_new {
                    tracing::info!(index = name, "created the index");
                }
                index
            }
        };
        index.reset(client, &self.settings.settings).await?;
        let mut ledger = match self.ledger.find(&stamp).await? {
            Some(ledger) => ledger,
            None => {
                // An index that is in use has lost its floor and its deletes with the old ledger.
                // The epoch comes first, because a new ledger removes the evidence.
                if index.aliases.keys().any(|alias| self.names.is_write(alias)) {
                    index.raise_epoch(client).await?;
                }
                self.ledger.create(&stamp, &self.settings.settings).await?
            }
        };
        self.ledger.prepare(&mut ledger).await?;
        self.set_aliases(&index).await?;
        self.add_fields(&index, &stamp, &definition).await?;
        Ok(generation(&index, &ledger))
    }

    async fn set_aliases(&self, index: &Index) -> Result<()> {
        let readers = (!self.is_successor()).then_some(&self.names.alias);
        let missing = readers.into_iter().chain([&self.write_alias]);
        let missing = missing.filter(|alias| !index.has_alias(alias));
        let mut actions: Vec<_> = missing.map(|alias| aliases::add(&index.name, alias)).collect();
        if !self.is_successor() {
            actions.extend(self.add_shared(&index.name, Some(index)));
            actions.extend(self.drop_shared(index));
        }
        aliases::change(&self.client, &actions).await
    }

    async fn add_fields(&self, index: &Index, stamp: &Stamp, definition: &Value) -> Result<()> {
        let added = mapping::unmapped(&definition["mappings"], &index.properties());
        if added.is_empty() {
            return Ok(());
        }
        let names = Vec::from_iter(added.keys().map(String::as_str)).join("`, `");
        let reply = create::fields(&self.client, index, &self.settings.settings, added).await?;
        match reply.status {
            // A field that needs new settings too must wait for the reindex that is due.
            400 if stamp.check(index)?.config_hash != stamp.config_hash => Ok(()),
            400 => refuse!(
                "the search server will not add `{names}` to index `{}`: {}. Check \
                 `search.mapping` and `search.settings`, or leave the column out",
                index.name,
                reply.cause().to_text()
            ),
            _ => reply.succeeded(),
        }
    }
}

pub(crate) fn generation(index: &Index, ledger: &Index) -> Generation {
    Generation(index.generation() + &ledger.history())
}

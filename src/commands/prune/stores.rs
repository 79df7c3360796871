//! The index or the cache of a sink that goes.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow};
use rowrelay_cache::{Neighbours, Remains};
use rowrelay_change::{SinkKind, SinkName};
use rowrelay_search::Remnant;
use rowrelay_state::installation::Installation;

use super::{Item, Removal, Report, Scope, Server};

/// What it takes to tell this installation's stores from all others.
pub struct Stores<'a> {
    removal: &'a Removal<'a>,
    installation: &'a Installation,
    /// It is `None` if Redis need not be asked. An error holds up only the caches.
    neighbours: Option<Result<Neighbours>>,
}

impl<'a> Stores<'a> {
    pub async fn find(
        removal: &'a Removal<'a>,
        installation: &'a Installation,
        leaving: &BTreeSet<SinkName>,
    ) -> Stores<'a> {
        let (system, mut neighbours) = (removal.system, None);
        let caches = leaving.iter().filter(|sink| sink.kind() == SinkKind::Cache);
        let prefixes = Vec::from_iter(caches.filter_map(SinkName::target));
        if !prefixes.is_empty() && !removal.gone.contains(&Server::Redis) {
            let configured = system.tables.projections.iter().flat_map(|it| it.cache.clone());
            let owner = &system.config.name;
            let find = async {
                Neighbours::find(&system.redis()?, owner, &prefixes, configured.collect()).await
            };
            neighbours = Some(find.await.context(Server::Redis.unseen()));
        }
        Stores { removal, installation, neighbours }
    }

    /// Lists the sink's store, or removes it.
    pub async fn take(&self, sink: &SinkName, report: &mut Report) -> Result<()> {
        match (sink.kind(), sink.target()) {
            (SinkKind::Subscription, _) => {}
            (_, None) => {
                report.keep(sink, "its name was too long to record, so delete its store yourself")
            }
            (SinkKind::Search, Some(alias)) => self.indices(&alias, report).await?,
            (SinkKind::Cache, Some(prefix)) => self.cache(sink, &prefix, report).await?,
        }
        Ok(())
    }

    async fn indices(&self, alias: &str, report: &mut Report) -> Result<()> {
        let Removal { system, scope, yes, gone } = *self.removal;
        if gone.contains(&Server::Search) {
            return Ok(());
        }
        let configured = system.tables.projections.iter().flat_map(|it| &it.search);
        let staying = configured.filter(|_| scope == Scope::Unused).map(|it| it.index.clone());
        let (staying, owner) =
            (Vec::from_iter(staying), (&*system.config.name, self.installation.id));
        let client = &system.search().context(Server::Search.unseen())?;
        let found = Remnant::all(client, owner, alias, &staying).await;
        for index in found.context(Server::Search.unseen())? {
            if let Some(why) = index.why_kept {
                report.keep(&index.name, why);
                continue;
            }
            if yes {
                index.delete(client).await?;
            }
            report.add(Item::Index { name: index.name, aliases: index.aliases });
        }
        Ok(())
    }

    async fn cache(&self, sink: &SinkName, prefix: &str, report: &mut Report) -> Result<()> {
        let Some(neighbours) = &self.neighbours else { return Ok(()) };
        let neighbours = neighbours.as_ref().map_err(|error| anyhow!("{error:#}"))?;
        let system = self.removal.system;
        let remains = Remains::find(system.redis()?, &system.config.name, prefix).await?;
        if remains.is_foreign(self.installation.id) {
            report.keep(sink, "another installation has filled it");
            return Ok(());
        }
        let entries = match self.removal.yes {
            true => remains.remove(neighbours).await?,
            false => remains.count(neighbours).await?,
        };
        let Some(entries) = entries else { return Ok(()) };
        report.add(Item::Cache { name: sink.to_string(), entries: entries.own });
        if entries.ceded > 0 {
            let why =
                format!("{} of its entries have names that another cache uses", entries.ceded);
            report.keep(sink, &why);
        }
        Ok(())
    }
}

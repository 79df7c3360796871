//! Puts the questions of `status` to the servers that a change passes, for a writer that waits.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use rowrelay_change::SinkKind;
use rowrelay_transport::Transport;
use tokio::time::timeout;

use crate::StoreServer;
use crate::status::Server;

/// The servers between MySQL and the stores.
pub struct Servers {
    pub transport: Arc<dyn Transport>,
    pub stores: Vec<StoreServer>,
}

impl Servers {
    /// Names those on the way to stores of these kinds that are down, blocked, or silent for `limit`.
    pub async fn unavailable(&self, kinds: &[SinkKind], limit: Duration) -> BTreeSet<&'static str> {
        let stores = Vec::from_iter(self.stores.iter().filter(|store| kinds.contains(&store.kind)));
        let checks = Vec::from_iter(stores.iter().map(|store| timeout(limit, (store.check)())));
        let (is_blocked, checks) =
            tokio::join!(timeout(limit, self.transport.is_blocked()), join_all(checks));
        let broker = (!matches!(is_blocked, Ok(Ok(false)))).then_some(Server::Broker);
        let failed = stores.iter().zip(checks).filter(|(_, check)| !matches!(check, Ok(Ok(()))));
        failed.map(|(store, _)| Server::of(store.kind)).chain(broker).map(Server::hop).collect()
    }
}

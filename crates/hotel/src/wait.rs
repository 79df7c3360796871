//! `?wait=true`: the answer comes once the write can be found by search and is in the cache.

use std::collections::BTreeSet;
use std::time::Duration;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use futures::future::join_all;
use rowrelay_change::{Capture, SinkKind, Version};
use rowrelay_engine::{Arrivals, Earlier};
use serde::Serialize;
use tokio::time::timeout;

use crate::Hotel;
use crate::api::App;
use crate::failure::Failure;
use crate::terms::Terms;
use crate::writer::Write;

const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);
/// Once a wait has run out, a server has this long to show that it is not the cause.
const CHECK_LIMIT: Duration = Duration::from_secs(2);

/// The write is committed, and will arrive.
#[derive(Serialize, utoipa::ToSchema)]
pub(crate) struct Accepted {
    committed: bool,
    detail: String,
    hotels: Vec<Hotel>,
    /// Where the write has not arrived yet: `search`, `cache` or both.
    #[schema(value_type = Vec<String>)]
    pending: BTreeSet<&'static str>,
    /// The servers on its way there that do not answer, of `broker`, `redis` and `search`.
    #[schema(value_type = Vec<String>)]
    unavailable: BTreeSet<&'static str>,
}

impl App {
    /// Commits, waits if asked to, and answers with `respond` or with 202.
    pub(crate) async fn write(
        &self,
        write: Write,
        terms: &Terms,
        respond: impl FnOnce(&[Hotel]) -> Response,
    ) -> Result<Response, Failure> {
        let ids_are_new =
            matches!(&write, Write::Create(hotels, _) if hotels.iter().all(|hotel| hotel.id == 0));
        let (hotels, outbox_id) = self.writer.commit(write, terms).await?;
        if !terms.wait || hotels.is_empty() {
            return Ok(respond(&hotels));
        }
        let earlier = match (outbox_id, self.backends.capture) {
            _ if ids_are_new => Earlier::None,
            (Some(id), Capture::Outbox) => Earlier::Below(Version(id)),
            _ => Earlier::Unknown,
        };
        let stores = &self.backends.stores;
        let waits =
            stores.iter().map(|store| timeout(self.wait_limit, arrival(store, &hotels, earlier)));
        let waits = stores.iter().zip(join_all(waits).await);
        let late = Vec::from_iter(waits.filter_map(|(store, wait)| wait.is_err().then_some(store)));
        if late.is_empty() {
            return Ok(respond(&hotels));
        }
        let pending = late.iter().map(|store| store.kind().as_str()).collect();
        let checks = late.iter().map(|store| unavailable_servers(store, &hotels[0]));
        let unavailable = join_all(checks).await.into_iter().flatten().flatten().collect();
        let detail = format!(
            "the write is committed and will arrive, but had not after {:?}. Do not send it again",
            self.wait_limit
        );
        let accepted = Accepted { committed: true, detail, hotels, pending, unavailable };
        Ok((StatusCode::ACCEPTED, Json(accepted)).into_response())
    }
}

/// Asks the transport and the store, and names each that fails, as `rowrelay status` names it.
async fn unavailable_servers(store: &Arrivals, hotel: &Hotel) -> [Option<&'static str>; 2] {
    let checks = tokio::join!(
        timeout(CHECK_LIMIT, store.check_transport()),
        timeout(CHECK_LIMIT, store.check_store(hotel.id.into())),
    );
    let server = if store.kind() == SinkKind::Cache { "redis" } else { "search" };
    [(checks.0, "broker"), (checks.1, server)]
        .map(|(check, name)| (!matches!(check, Ok(Ok(())))).then_some(name))
}

/// A server that is down is no failure of the write, and may be back in time.
async fn arrival(store: &Arrivals, hotels: &[Hotel], earlier: Earlier) {
    let keys: Vec<_> = hotels.iter().map(|hotel| hotel.id.into()).collect();
    while store.wait(keys.clone(), earlier).await.is_err() {
        tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
    }
}

//! `?wait=true`: the answer comes once the write can be found by search and is in the cache.

use std::collections::BTreeSet;
use std::time::Duration;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use futures::future::join_all;
use rowrelay_change::Capture;
use rowrelay_engine::{Arrivals, Earlier};
use serde::Serialize;
use tokio::time::timeout;

use crate::Hotel;
use crate::api::App;
use crate::failure::Failure;
use crate::options::WriteOptions;
use crate::writer::{Write, Written};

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
        options: &WriteOptions,
        respond: impl FnOnce(&[Hotel]) -> Response,
    ) -> Result<Response, Failure> {
        let ids_are_new =
            matches!(&write, Write::Create(hotels, _) if hotels.iter().all(|hotel| hotel.id == 0));
        let Written { hotels, version } = self.writer.commit(write, options).await?;
        if !options.wait || hotels.is_empty() {
            return Ok(respond(&hotels));
        }
        let earlier = match (version, self.backends.capture) {
            _ if ids_are_new => Earlier::None,
            (Some(version), Capture::Outbox) => Earlier::Below(version),
            _ => Earlier::Unknown,
        };
        let stores = &self.backends.stores;
        let waits =
            stores.iter().map(|store| timeout(self.wait_limit, arrival(store, &hotels, earlier)));
        let waits = stores.iter().zip(join_all(waits).await);
        let late =
            Vec::from_iter(waits.filter_map(|(store, wait)| wait.is_err().then(|| store.kind())));
        if late.is_empty() {
            return Ok(respond(&hotels));
        }
        let pending = late.iter().map(|kind| kind.as_str()).collect();
        let unavailable = self.backends.servers.unavailable(&late, CHECK_LIMIT).await;
        let detail = format!(
            "the write is committed and will arrive, but had not after {:?}. Do not send it again",
            self.wait_limit
        );
        let accepted = Accepted { committed: true, detail, hotels, pending, unavailable };
        Ok((StatusCode::ACCEPTED, Json(accepted)).into_response())
    }
}

/// A server that is down is no failure of the write, and may be back in time.
async fn arrival(store: &Arrivals, hotels: &[Hotel], earlier: Earlier) {
    let keys: Vec<_> = hotels.iter().map(|hotel| hotel.id.into()).collect();
    while store.wait(keys.clone(), earlier).await.is_err() {
        tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
    }
}

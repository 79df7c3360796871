//! `?wait=true`: the answer comes once the write can be found by search and is in the cache.

use std::time::Duration;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use futures::future::join_all;
use rowrelay_change::{Capture, Version};
use rowrelay_engine::{Arrivals, Earlier};
use serde::Serialize;

use crate::Hotel;
use crate::api::App;
use crate::failure::Failure;
use crate::terms::Terms;
use crate::writer::Write;

const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);

/// The write is committed, and will arrive.
#[derive(Serialize, utoipa::ToSchema)]
pub(crate) struct Accepted {
    committed: bool,
    detail: String,
    hotels: Vec<Hotel>,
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
        let arrivals = self.backends.stores.iter().map(|store| arrival(store, &hotels, earlier));
        if tokio::time::timeout(self.wait_limit, join_all(arrivals)).await.is_ok() {
            return Ok(respond(&hotels));
        }
        let detail = format!(
            "the write is committed and will arrive, but had not after {:?}. Do not send it again",
            self.wait_limit
        );
        Ok((StatusCode::ACCEPTED, Json(Accepted { committed: true, detail, hotels }))
            .into_response())
    }
}

/// A server that is down is no failure of the write, and may be back in time.
async fn arrival(store: &Arrivals, hotels: &[Hotel], earlier: Earlier) {
    let keys: Vec<_> = hotels.iter().map(|hotel| hotel.id.into()).collect();
    while store.wait(keys.clone(), earlier).await.is_err() {
        tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
    }
}

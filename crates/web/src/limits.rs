//! The limits on requests in flight.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::Problem;

/// How many requests a router takes on at once, and for how long.
#[derive(Clone, Copy)]
pub struct Limits {
    pub in_flight: usize,
    /// How many more may wait after [`Place::step_aside`].
    pub aside: usize,
    pub time: Duration,
}

struct Places {
    limits: Limits,
    in_flight: Arc<Semaphore>,
    aside: Arc<Semaphore>,
}

/// A request's place among those in flight. It is in the request's extensions, and is freed with
/// its last clone.
#[derive(Clone)]
pub struct Place {
    places: Arc<Places>,
    permit: Arc<Mutex<Option<OwnedSemaphorePermit>>>,
}

/// Sheds requests past the limit at once, rather than queueing them, and ends those that take too long.
pub fn limited(router: Router, limits: Limits) -> Router {
    let [in_flight, aside] = [limits.in_flight, limits.aside].map(Semaphore::new).map(Arc::new);
    router.layer(from_fn_with_state(Arc::new(Places { limits, in_flight, aside }), admit))
}

async fn admit(
    State(places): State<Arc<Places>>,
    mut request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let time = places.limits.time;
    let place = Place { places, permit: Arc::default() };
    place.take()?;
    request.extensions_mut().insert(place.clone());
    timeout(time, next.run(request)).await.map_err(|_| {
        let detail =
            format!("the request took over {time:?}; if it was a write, its outcome is unknown");
        Problem::new(StatusCode::GATEWAY_TIMEOUT, detail)
    })
}

impl Place {
    /// Frees the place for good, for a request that has to wait for something that others do not
    /// need. Returns false, and keeps the place, if too many are waiting already.
    pub fn step_aside(&self) -> bool {
        let (aside, mut held) = (&self.places.aside, self.permit());
        held.as_ref().is_some_and(|permit| Arc::ptr_eq(permit.semaphore(), aside))
            || aside.clone().try_acquire_owned().map(|permit| *held = Some(permit)).is_ok()
    }

    pub(crate) fn take(&self) -> Result<(), Problem> {
        let permit = self.places.in_flight.clone().try_acquire_owned().map_err(|_| {
            let limit = self.places.limits.in_flight;
            let detail = format!("{limit} requests are in flight; nothing was written");
            Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail)
        })?;
        *self.permit() = Some(permit);
        Ok(())
    }

    pub(crate) fn release(&self) {
        *self.permit() = None;
    }

    fn permit(&self) -> MutexGuard<'_, Option<OwnedSemaphorePermit>> {
        self.permit.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

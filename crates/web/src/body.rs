//! Reads a request's body in bounded time and memory, and without holding a place in flight.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::{Body, BodyDataStream, Bytes};
use axum::extract::Request;
use axum::http::StatusCode;
use futures::StreamExt;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use crate::peer::Peer;
use crate::{Place, Problem};

const TIME_LIMIT: Duration = Duration::from_secs(20);
/// A body of up to this size needs none of the shared memory, so large ones cannot keep it out.
const SMALL_BYTES: usize = 64 << 10;
const SHARED_BYTES: usize = 128 << 20;
/// While the shared memory runs low, a body that holds some may pause for only this long.
const PAUSE_LIMIT: Duration = Duration::from_secs(1);
/// This outlasts the bodies that have paused.
const MEMORY_WAIT: Duration = Duration::from_secs(3);

/// One permit is one byte of a large body that is still arriving.
static SHARED_MEMORY: Semaphore = Semaphore::const_new(SHARED_BYTES);

/// The most bytes that a route takes in a body.
#[derive(Clone, Copy)]
pub struct BodyLimit(pub(crate) usize);

/// A layer that refuses longer bodies, and tells the client the limit.
pub fn body_limit(bytes: usize) -> Extension<BodyLimit> {
    Extension(BodyLimit(bytes))
}

impl BodyLimit {
    pub(crate) fn of(request: &Request) -> Self {
        request.extensions().get().copied().unwrap_or(Self(SMALL_BYTES))
    }
}

pub(crate) async fn read(request: Request) -> Result<Vec<u8>, Problem> {
    let BodyLimit(limit) = BodyLimit::of(&request);
    let (parts, body) = request.into_parts();
    let (place, peer) = (parts.extensions.get::<Place>(), parts.extensions.get::<Arc<Peer>>());
    place.inspect(|place| place.release());
    let bytes = timeout(TIME_LIMIT, collect(body, limit, peer)).await;
    peer.inspect(|peer| peer.stop_waiting());
    let bytes = bytes.map_err(|_| too_slow(&format!("did not arrive within {TIME_LIMIT:?}")))??;
    place.map(Place::take).transpose()?;
    Ok(bytes)
}

async fn collect(body: Body, limit: usize, peer: Option<&Arc<Peer>>) -> Result<Vec<u8>, Problem> {
    let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
    let mut memory: Option<SemaphorePermit> = None;
    loop {
        peer.inspect(|peer| peer.start_waiting());
        let Some(chunk) = next_chunk(&mut chunks, memory.is_some()).await? else {
            return Ok(bytes);
        };
        let length = bytes.len() + chunk.len();
        if length > limit {
            let detail = format!("the body is over the limit of {limit} bytes");
            return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail));
        }
        if length > SMALL_BYTES {
            let more = reserve(chunk.len()).await?;
            match &mut memory {
                Some(memory) => memory.merge(more),
                None => memory = Some(more),
            }
        }
        bytes.extend_from_slice(&chunk);
    }
}

async fn next_chunk(chunks: &mut BodyDataStream, is_large: bool) -> Result<Option<Bytes>, Problem> {
    loop {
        if let Ok(chunk) = timeout(PAUSE_LIMIT, chunks.next()).await {
            let cut_short = |_| Problem::new(StatusCode::BAD_REQUEST, "the body was cut short");
            return chunk.transpose().map_err(cut_short);
        }
        if is_large && SHARED_MEMORY.available_permits() < SHARED_BYTES / 4 {
            return Err(too_slow("paused while other requests needed its memory"));
        }
    }
}

async fn reserve(bytes: usize) -> Result<SemaphorePermit<'static>, Problem> {
    let permit = timeout(MEMORY_WAIT, SHARED_MEMORY.acquire_many(bytes as u32)).await;
    permit.ok().and_then(Result::ok).ok_or_else(|| {
        let detail = "too many large bodies are arriving at once; nothing was written";
        Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail)
    })
}

fn too_slow(fault: &str) -> Problem {
    Problem::new(StatusCode::REQUEST_TIMEOUT, format!("the body {fault}; nothing was written"))
}

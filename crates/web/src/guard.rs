//! Who may call. With a token, whoever holds it. Without one, programs on this machine, but not
//! the web pages that a browser on this machine happens to be showing.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use anyhow::bail;
use axum::Router;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::map_request_with_state;
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tower_http::cors::{AllowHeaders, AllowMethods, AllowOrigin, CorsLayer};

use crate::refusals::Refusals;
use crate::{Origin, Problem};

pub(crate) struct Guard {
    /// Digests have one length, so comparing them does not even reveal the token's.
    token_digest: Option<[u8; 32]>,
    allowed_origins: Vec<Origin>,
    refusals: Refusals,
    /// Which requests need no token even if there is one.
    pub(crate) is_public: fn(&Request) -> bool,
}

impl Guard {
    pub(crate) fn new(
        listen: &[SocketAddr],
        token: Option<&SecretString>,
        allowed_origins: &[Origin],
    ) -> anyhow::Result<Self> {
        // An unset variable in a Compose file arrives as an empty one.
        let token = token.map(|token| token.expose_secret().trim()).filter(|t| !t.is_empty());
        let exposed = listen.iter().find(|address| !address.ip().to_canonical().is_loopback());
        if let (Some(address), None) = (exposed, token) {
            bail!(
                "refusing to listen on {address} without a token, since other machines could \
                 reach it: set ROWRELAY_TOKEN to a long random string, or listen on 127.0.0.1"
            );
        }
        Ok(Self {
            token_digest: token.map(|token| Sha256::digest(token).into()),
            allowed_origins: allowed_origins.to_vec(),
            refusals: Refusals::default(),
            is_public: |_| false,
        })
    }

    pub(crate) fn protect(self, router: Router) -> Router {
        let cors = (!self.allowed_origins.is_empty()).then(|| self.cors());
        let guard = Arc::new(self);
        let mut router = router.layer(map_request_with_state(guard.clone(), admit));
        if let Some(cors) = cors {
            // It answers a preflight before that is asked for a token, since it carries none.
            router = router.layer(cors);
        }
        router.layer(map_request_with_state(guard, log_foreign_origin))
    }

    fn cors(&self) -> CorsLayer {
        CorsLayer::new()
            .allow_origin(AllowOrigin::list(self.allowed_origins.iter().map(|o| o.header.clone())))
            .allow_methods(AllowMethods::mirror_request())
            .allow_headers(AllowHeaders::mirror_request())
            .expose_headers([header::ETAG, header::LOCATION, header::RETRY_AFTER])
    }

    /// A page can point its own DNS name at 127.0.0.1 and so become same-origin with us. The name
    /// still shows in `Host`. An IP address or `localhost` cannot be pointed anywhere.
    fn check_host(&self, headers: &HeaderMap) -> Result<(), Problem> {
        let Some(host) = headers.get(header::HOST) else { return Ok(()) };
        let trusted = Authority::try_from(host.as_bytes()).is_ok_and(|authority| {
            let name = authority.host().to_ascii_lowercase();
            name == "localhost"
                || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
                || self.allowed_origins.iter().any(|origin| origin.host == name)
        });
        if trusted {
            return Ok(());
        }
        self.refusals.log_host(host.as_bytes());
        let detail = "this `Host` is not trusted: call localhost or 127.0.0.1, add the name to \
                      `allowed_origins`, or set ROWRELAY_TOKEN";
        Err(Problem::new(StatusCode::FORBIDDEN, detail))
    }

    fn is_foreign(&self, headers: &HeaderMap) -> bool {
        let origin = headers.get(header::ORIGIN);
        let listed = self.allowed_origins.iter().any(|allowed| Some(&allowed.header) == origin);
        !listed && is_cross_origin(headers)
    }

    fn check_origin(&self, headers: &HeaderMap) -> Result<(), Problem> {
        if !self.is_foreign(headers) {
            return Ok(());
        }
        let detail = "a page from another origin may not write here: add its origin to \
                      `allowed_origins` if you trust it";
        Err(Problem::new(StatusCode::FORBIDDEN, detail))
    }
}

/// Even if such a page is answered, the browser keeps the answer from it.
async fn log_foreign_origin(State(guard): State<Arc<Guard>>, request: Request) -> Request {
    if let Some(origin) = request.headers().get(header::ORIGIN)
        && guard.is_foreign(request.headers())
    {
        guard.refusals.log_origin(origin.as_bytes());
    }
    request
}

async fn admit(State(guard): State<Arc<Guard>>, request: Request) -> Result<Request, Problem> {
    let headers = request.headers();
    if let Some(digest) = &guard.token_digest {
        // A browser never adds a bearer token by itself, so no page can borrow one.
        if !(guard.is_public)(&request) {
            check_bearer(headers, digest)?;
        }
    } else {
        guard.check_host(headers)?;
        if !request.method().is_safe() {
            guard.check_origin(headers)?;
        }
    }
    Ok(request)
}

fn check_bearer(headers: &HeaderMap, digest: &[u8; 32]) -> Result<(), Problem> {
    let matches = headers
        .get(header::AUTHORIZATION)
        .and_then(|value| str::from_utf8(value.as_bytes()).ok()?.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .is_some_and(|(_, token)| Sha256::digest(token.trim())[..].ct_eq(digest).into());
    if matches {
        return Ok(());
    }
    let detail = "send the value of ROWRELAY_TOKEN as `Authorization: Bearer TOKEN`";
    Err(Problem::new(StatusCode::UNAUTHORIZED, detail))
}

/// `Sec-Fetch-Site` comes first because it stays true behind a proxy that rewrites `Host`. Older
/// browsers send only `Origin`, and other programs send neither.
fn is_cross_origin(headers: &HeaderMap) -> bool {
    if let Some(site) = headers.get("sec-fetch-site") {
        return site != "same-origin" && site != "none";
    }
    let Some(origin) = headers.get(header::ORIGIN) else { return false };
    let authority = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
    match (authority, headers.get(header::HOST)) {
        (Some((_, authority)), Some(host)) => host != authority,
        _ => true,
    }
}

#[cfg(test)]
mod fuzz;

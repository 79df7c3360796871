use axum::Router;
use axum::body::Bytes;
use axum::http::header;
use axum::routing::get;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sha2::{Digest, Sha256};

/// A proxy may serve the root page at `/prefix`, where its relative URLs would lose the prefix.
/// Only the browser knows that address, and it could not find a script in a file from there.
const ADD_SLASH: &str = r#"if (!location.pathname.endsWith("/")) location.pathname += "/";"#;

/// Serves files that are built into the binary, each at its path: scripts, styles and pages.
pub fn assets(files: &[(&str, &'static str)]) -> Router {
    // Only our own scripts run, even if users' text ever got into a page as markup.
    let policy = format!(
        "default-src 'self'; script-src 'self' 'sha256-{}'; img-src 'self' data:; \
         frame-ancestors 'none'; base-uri 'none'",
        BASE64_STANDARD.encode(Sha256::digest(ADD_SLASH))
    );
    let mut router = Router::new();
    for &(path, body) in files {
        let content_type = match path.rsplit_once('.') {
            Some((_, "js")) => "text/javascript; charset=utf-8",
            Some((_, "css")) => "text/css; charset=utf-8",
            _ => "text/html; charset=utf-8",
        };
        let headers = [
            (header::CONTENT_TYPE, content_type),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::CACHE_CONTROL, "no-cache"),
        ];
        let body: Bytes = match path {
            "/" => {
                body.replacen("<head>", &format!("<head><script>{ADD_SLASH}</script>"), 1).into()
            }
            _ => body.into(),
        };
        let response = (headers, [(header::CONTENT_SECURITY_POLICY, policy.clone())], body);
        router = router.route(path, get(async move || response));
    }
    router
}

mod bounded;

use axum::extract::{FromRequest, Request};
use axum::http::{HeaderMap, StatusCode, header};
use serde_json::{Map, Value};

use crate::Problem;
use crate::body::{self, BodyLimit};

/// Windows editors and PowerShell put this in front of UTF-8 files.
const BYTE_ORDER_MARK: char = '\u{feff}';

/// A parsed value takes far more memory than its text, so a route takes one for this many bytes
/// of its [`BodyLimit`].
const BYTES_PER_VALUE: usize = 64;
/// Even a route with a tiny limit takes this many values.
const FEW_VALUES: usize = 1024;

/// A request body that is a JSON object.
pub struct JsonObject(pub Map<String, Value>);

/// A request body that is a JSON array of at most `ITEMS` items.
pub struct JsonArray<const ITEMS: usize>(pub Vec<Value>);

impl<S: Send + Sync> FromRequest<S> for JsonObject {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        match read(request, usize::MAX).await? {
            Value::Object(object) => Ok(Self(object)),
            _ => Err(malformed("the body must be a JSON object")),
        }
    }
}

impl<S: Send + Sync, const ITEMS: usize> FromRequest<S> for JsonArray<ITEMS> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        match read(request, ITEMS).await? {
            Value::Array(items) => Ok(Self(items)),
            _ => Err(malformed("the body must be a JSON array")),
        }
    }
}

async fn read(request: Request, items: usize) -> Result<Value, Problem> {
    // A browser sends this type to another origin only after a preflight, so insisting on it
    // stops forms even in browsers that give the guard no `Origin` to check.
    if !is_json(request.headers()) {
        let detail = "send the body with `Content-Type: application/json`";
        return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, detail));
    }
    let values = (BodyLimit::of(&request).0 / BYTES_PER_VALUE).max(FEW_VALUES);
    let bytes = body::read(request).await?;
    let text =
        str::from_utf8(&bytes).map_err(|_| malformed("the body must be encoded as UTF-8"))?;
    bounded::parse(text.trim_start_matches(BYTE_ORDER_MARK), values, items).map_err(|error| {
        match error.is_data() {
            true => Problem::new(StatusCode::PAYLOAD_TOO_LARGE, error.to_string()),
            false => malformed(&format!("the body is not valid JSON: {error}")),
        }
    })
}

fn is_json(headers: &HeaderMap) -> bool {
    let essence =
        headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    let is =
        |wanted: &str| essence.is_some_and(|essence| essence.trim().eq_ignore_ascii_case(wanted));
    is("application/json") || is("application/merge-patch+json")
}

fn malformed(detail: &str) -> Problem {
    Problem::new(StatusCode::BAD_REQUEST, detail)
}

//! What may stand in the path, the query string and the headers.

use utoipa::IntoParams;
use utoipa::openapi::path::ParameterIn::{Header, Path, Query};
use utoipa::openapi::path::{Parameter, ParameterBuilder, ParameterIn};
use utoipa::openapi::{ObjectBuilder, Required, Type};

use super::schemas::{long, of, page, size, text};
use crate::options::{LONGEST_IDEMPOTENCY_KEY, WriteOptions};
use crate::parameters::Id;
use crate::search::LONGEST_KEY;

pub(crate) struct Paging;
pub(crate) struct Prefix;
pub(crate) struct IfMatch;
pub(crate) struct IdempotencyKey;

macro_rules! parameters {
    ($($group:ty: [$($parameter:expr),+ $(,)?];)+) => {$(
        impl IntoParams for $group {
            fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
                vec![$($parameter),+]
            }
        }
    )+};
}

parameters! {
    Id: [parameter(Path, "id", long(), "The hotel's id.")];
    Paging: [
        parameter(Query, "page", page(), "A page past the end has the true total and no hotels."),
        parameter(Query, "size", size(), "Hotels to a page."),
        parameter(Query, "after", long(), "Start after this id. Quick at any depth."),
    ];
    Prefix: [parameter(
        Query, "key", text(LONGEST_KEY),
        "What has been typed: Chinese, Latin letters, joined pinyin or initials.",
    )];
    WriteOptions: [
        parameter(
            Query, "wait", of(Type::Boolean),
            "Answer once the write can be found by search and is in the cache.",
        ),
        parameter(
            Header, "traceparent", of(Type::String),
            "A W3C trace context, which travels with the change.",
        ),
    ];
    IfMatch: [parameter(
        Header, "If-Match", of(Type::String),
        "Write only if the hotel still has this `ETag`.",
    )];
    IdempotencyKey: [parameter(
        Header, "Idempotency-Key", text(LONGEST_IDEMPOTENCY_KEY).min_length(Some(1)),
        "For a day, the same key and body get the first answer again and create nothing. \
         The same key with another body is a 422.",
    )];
}

fn parameter(place: ParameterIn, name: &str, schema: ObjectBuilder, meaning: &str) -> Parameter {
    ParameterBuilder::new()
        .name(name)
        .parameter_in(place)
        // The builder overrules this for a path parameter, so the place must be set first.
        .required(Required::False)
        .schema(Some(schema))
        .description(Some(meaning))
        .build()
}

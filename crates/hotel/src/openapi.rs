//! The OpenAPI document, and the page that shows it. Each handler describes what is its own; the
//! answers that come from shared layers and extractors are added here.

mod parameters;
mod schemas;

use std::sync::LazyLock;

use axum::response::Redirect;
use axum::routing::get;
use axum::{Json, Router};
use rowrelay_web::assets;
use utoipa::openapi::path::Operation;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, Header, OpenApi, Ref, RefOr, Response};
use utoipa::{OpenApi as _, ToSchema};

pub(crate) use self::parameters::{IdempotencyKey, IfMatch, Paging, Prefix};
use self::schemas::Problem;
pub(crate) use self::schemas::{Facets, HotelEdit, HotelPatch, NewHotel, NewHotels, Search};
use crate::wait::Accepted;
use crate::{admin, search};

const OF_ANY_ROUTE: &[(&str, &str)] = &[
    ("400", "A parameter, a header or the body is malformed."),
    ("401", "The server has a token, and it was not sent."),
    ("403", "The server has no token, and does not trust this `Host` or `Origin`."),
    ("500", "The request failed, and nothing was written."),
    ("503", "A server is down or the API is overloaded. Nothing was written; try again."),
    ("504", "No answer came in time. A write may have been committed."),
];
const OF_A_BODY: &[(&str, &str)] = &[
    ("408", "The body arrived too slowly."),
    ("413", "The body is too large, or holds too many values."),
    ("415", "The body was not sent as JSON."),
    ("422", "A field is missing, or its value is wrong."),
];

#[derive(utoipa::OpenApi)]
#[openapi(
    info(
        title = "Rowrelay hotel API",
        description = "Writes go to MySQL, and Rowrelay carries them to the search index and the \
                       cache. Requests are read more leniently than their schemas say, for the \
                       sake of HTML forms: a number may be sent as a string, and text as a number. \
                       Unknown fields are ignored."
    ),
    paths(
        admin::list, admin::read, admin::create, admin::create_many, admin::edit, admin::patch,
        admin::delete, search::list, search::filters, search::suggestion::suggestion
    ),
    // This is relative to the document, and so stays right under a proxy's path prefix.
    servers((url = ".")),
    components(schemas(Accepted, Problem)),
    security(("token" = []), ()),
    tags(
        (name = "Search", description = "Read from the search index."),
        (name = "Admin", description = "Read from and written to MySQL.")
    )
)]
struct Handlers;

pub(crate) fn routes() -> Router {
    static DOCUMENT: LazyLock<OpenApi> = LazyLock::new(document);
    let page = assets(&[
        ("/docs", include_str!("openapi/page/index.html")),
        ("/docs/docs.js", include_str!("openapi/page/docs.js")),
        ("/docs/docs.css", include_str!("openapi/page/docs.css")),
    ]);
    page.route("/docs/", get(async || Redirect::permanent("../docs")))
        .route("/openapi.json", get(async || Json(&*DOCUMENT)))
}

fn document() -> OpenApi {
    let mut document = Handlers::openapi();
    let mut bearer = Http::new(HttpAuthScheme::Bearer);
    bearer.description = Some(
        "If the server has a `ROWRELAY_TOKEN`, send `Authorization: Bearer TOKEN`. With \
         `public_reads`, only writes need it."
            .into(),
    );
    let components = document.components.get_or_insert_default();
    components.add_security_scheme("token", SecurityScheme::Http(bearer));
    for path in document.paths.paths.values_mut() {
        [&mut path.get, &mut path.post, &mut path.put, &mut path.patch, &mut path.delete]
            .into_iter()
            .flatten()
            .for_each(add_shared_answers);
    }
    document
}

fn add_shared_answers(operation: &mut Operation) {
    let answers = &mut operation.responses.responses;
    let of_body = if operation.request_body.is_some() { OF_A_BODY } else { &[] };
    for &(status, meaning) in OF_ANY_ROUTE.iter().chain(of_body) {
        answers.entry(status.into()).or_insert_with(|| RefOr::T(Response::new(meaning)));
    }
    if operation.parameters.iter().flatten().any(|parameter| parameter.name == "wait") {
        let mut late = Response::new("The wait ran out. The write is committed and will arrive.");
        late.content.insert("application/json".into(), content::<Accepted>());
        answers.insert("202".into(), RefOr::T(late));
    }
    for (status, answer) in answers.iter_mut().filter(|(status, _)| status.starts_with(['4', '5']))
    {
        let RefOr::T(answer) = answer else { continue };
        answer.content.insert("application/problem+json".into(), content::<Problem>());
        let (name, meaning) = match status.as_str() {
            "401" => ("WWW-Authenticate", "Always `Bearer`."),
            "503" => ("Retry-After", "In seconds."),
            _ => continue,
        };
        let mut header = Header::default();
        header.description = Some(meaning.into());
        answer.headers.insert(name.into(), header);
    }
}

fn content<T: ToSchema>() -> Content {
    Content::new(Some(Ref::from_schema_name(T::name())))
}

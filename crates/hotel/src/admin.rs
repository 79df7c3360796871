//! The admin routes: list, read, create, edit and delete, straight on MySQL.

use std::collections::HashMap;

use axum::Json;
use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use rowrelay_web::{JsonArray, JsonObject, Problem};
use serde::Serialize;
use serde_json::Value;

use crate::api::Shared;
use crate::failure::Failure;
use crate::input::Input;
use crate::openapi::{HotelEdit, HotelPatch, IdempotencyKey, IfMatch, NewHotel, NewHotels, Paging};
use crate::options::WriteOptions;
use crate::parameters::{DEFAULT_PAGE_SIZE, Id, MAX_PAGE_SIZE, parameter};
use crate::writer::Write;
use crate::{Hotel, store, total};

pub(crate) const MAX_BATCH: usize = 1000;

#[derive(Serialize, utoipa::ToSchema)]
pub(crate) struct Page {
    total: i64,
    hotels: Vec<Hotel>,
}

/// List hotels in id order.
#[utoipa::path(
    get, path = "/hotel/list", tag = "Admin", params(Paging),
    responses((status = 200, description = "One page, and the total.", body = Page))
)]
pub(crate) async fn list(
    State(app): Shared,
    Query(query): Query<HashMap<String, String>>,
) -> Result<Json<Page>, Failure> {
    let page = parameter(&query, "page", 1..=i64::MAX)?.unwrap_or(1);
    let size = parameter(&query, "size", 1..=MAX_PAGE_SIZE)?.unwrap_or(DEFAULT_PAGE_SIZE);
    let after = parameter(&query, "after", i64::MIN..=i64::MAX)?;
    let database = &app.backends.database;
    let total = total::of_hotels(database, app.backends.counter.as_ref()).await?;
    // The counter may be a moment behind, so it cannot say where the table ends.
    let hotels = store::page(database, after, (page - 1).saturating_mul(size), size).await?;
    Ok(Json(Page { total, hotels }))
}

/// Read a hotel.
#[utoipa::path(
    get, path = "/hotel/{id}", tag = "Admin", params(Id),
    responses(
        (status = 200, description = "The hotel.", body = Hotel,
            headers(("ETag" = String, description = "For `If-Match`."))),
        (status = 404, description = "No such hotel."),
    )
)]
pub(crate) async fn read(State(app): Shared, Id(id): Id) -> Result<Response, Failure> {
    store::find(&app.backends.database, id).await?.as_ref().map(tagged).ok_or(Failure::NotFound(id))
}

/// Create a hotel.
///
/// A required field that is blank counts as missing.
#[utoipa::path(
    post, path = "/hotel", tag = "Admin", params(WriteOptions, IdempotencyKey), request_body = NewHotel,
    responses(
        (status = 201, description = "The new hotel.", body = Hotel, headers(
            ("ETag" = String, description = "For `If-Match`."),
            ("Location" = String, description = "The hotel's URL, relative to the request's.")
        )),
        (status = 409, description = "The id is taken."),
    )
)]
pub(crate) async fn create(
    State(app): Shared,
    options: WriteOptions,
    JsonObject(body): JsonObject,
) -> Result<Response, Failure> {
    let idempotency = options.idempotency(&body)?;
    let created = |hotels: &[Hotel]| {
        // It is relative, because a proxy may serve the API under a path prefix.
        let location = [(header::LOCATION, format!("hotel/{}", hotels[0].id))];
        (StatusCode::CREATED, location, tagged(&hotels[0])).into_response()
    };
    app.write(Write::Create(vec![Input(body).to_new_hotel()?], idempotency), &options, created)
        .await
}

/// Create many hotels, all or none.
#[utoipa::path(
    post, path = "/hotel/batch", tag = "Admin", params(WriteOptions, IdempotencyKey),
    request_body = NewHotels,
    responses(
        (status = 201, description = "The new hotels, in the order sent.", body = Vec<Hotel>),
        (status = 409, description = "An id is taken."),
        (status = 413, description = "The body is too large, or holds too many hotels."),
    )
)]
pub(crate) async fn create_many(
    State(app): Shared,
    options: WriteOptions,
    JsonArray(items): JsonArray<MAX_BATCH>,
) -> Result<Response, Failure> {
    let idempotency = options.idempotency(&items)?;
    let hotel = |item| match item {
        Value::Object(fields) => Input(fields).to_new_hotel(),
        _ => Err(Problem::new(StatusCode::UNPROCESSABLE_ENTITY, "a hotel must be a JSON object")),
    };
    let hotels = items
        .into_iter()
        .enumerate()
        .map(|(index, item)| hotel(item).map_err(|problem| problem.in_item(index)));
    let write = Write::Create(hotels.collect::<Result<_, _>>()?, idempotency);
    app.write(write, &options, |hotels| (StatusCode::CREATED, Json(hotels)).into_response()).await
}

/// Edit the hotel whose id is in the body.
///
/// Absent and null fields stay as they are.
#[utoipa::path(
    put, path = "/hotel", tag = "Admin", params(WriteOptions, IfMatch), request_body = HotelEdit,
    responses(
        (status = 200, description = "The hotel as it is now.", body = Hotel,
            headers(("ETag" = String, description = "For `If-Match`."))),
        (status = 404, description = "No such hotel."),
        (status = 412, description = "The hotel has changed since `If-Match` was read."),
    )
)]
pub(crate) async fn edit(
    State(app): Shared,
    options: WriteOptions,
    JsonObject(body): JsonObject,
) -> Result<Response, Failure> {
    let input = Input(body);
    app.write(Write::Edit(input.existing_id()?, input), &options, |hotels| tagged(&hotels[0])).await
}

/// Edit a hotel with a JSON merge patch.
///
/// Absent fields stay as they are, and null clears one. The id cannot be changed.
#[utoipa::path(
    patch, path = "/hotel/{id}", tag = "Admin", params(Id, WriteOptions, IfMatch),
    request_body(content(
        (HotelPatch = "application/merge-patch+json"), (HotelPatch = "application/json")
    )),
    responses(
        (status = 200, description = "The hotel as it is now.", body = Hotel,
            headers(("ETag" = String, description = "For `If-Match`."))),
        (status = 404, description = "No such hotel."),
        (status = 412, description = "The hotel has changed since `If-Match` was read."),
    )
)]
pub(crate) async fn patch(
    State(app): Shared,
    Id(id): Id,
    options: WriteOptions,
    JsonObject(body): JsonObject,
) -> Result<Response, Failure> {
    app.write(Write::Patch(id, Input(body)), &options, |hotels| tagged(&hotels[0])).await
}

/// Delete a hotel.
#[utoipa::path(
    delete, path = "/hotel/{id}", tag = "Admin", params(Id, WriteOptions, IfMatch),
    responses(
        (status = 204, description = "Deleted."),
        (status = 404, description = "No such hotel."),
        (status = 412, description = "The hotel has changed since `If-Match` was read."),
    )
)]
pub(crate) async fn delete(
    State(app): Shared,
    Id(id): Id,
    options: WriteOptions,
) -> Result<Response, Failure> {
    app.write(Write::Delete(id), &options, |_| StatusCode::NO_CONTENT.into_response()).await
}

fn tagged(hotel: &Hotel) -> Response {
    ([(header::ETAG, hotel.etag())], Json(hotel)).into_response()
}

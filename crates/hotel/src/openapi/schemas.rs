//! The bodies that are handled as plain JSON, and so have no struct to derive a schema from.

use serde_json::json;
use utoipa::openapi::schema::SchemaType;
use utoipa::openapi::{
    ArrayBuilder, KnownFormat, ObjectBuilder, Ref, RefOr, Schema, SchemaFormat, Type,
};
use utoipa::{PartialSchema, ToSchema};

use crate::admin::MAX_BATCH;
use crate::input::{COORDINATE_WIDTH, REQUIRED};
use crate::parameters::{DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE};
use crate::search::{FACETS, LONGEST_KEY};

const DEGREES: &str = r"-?[0-9]{1,3}(\.[0-9]+)?";

type Fields = Vec<(&'static str, ObjectBuilder)>;

macro_rules! schemas {
    ($($name:ident = $schema:expr;)+) => {$(
        pub(crate) struct $name;

        impl ToSchema for $name {}

        impl PartialSchema for $name {
            fn schema() -> RefOr<Schema> {
                $schema.into()
            }
        }
    )+};
}

schemas! {
    NewHotel = object(hotel(new_id()), &REQUIRED, &REQUIRED).examples([json!({
        "name": "Quillhaven Inn", "address": "7 Ferry Walk", "price": 336, "score": 45,
        "brand": "Quillhaven", "city": "London", "latitude": "51.513", "longitude": "-0.130",
    })]);
    NewHotels = ArrayBuilder::new()
        .items(Ref::from_schema_name(NewHotel::name()))
        .max_items(Some(MAX_BATCH));
    HotelEdit = object(hotel(Some(long())), &["id"], &["id"])
        .examples([json!({ "id": 1, "price": 299 })]);
    HotelPatch = object(hotel(None), &[], &REQUIRED)
        .examples([json!({ "price": 299, "business": null })]);
    Search = object(search(), &[], &[])
        .examples([json!({ "key": "外滩", "maxPrice": 900, "sortBy": "price" })]);
    Facets = FACETS.into_iter().fold(ObjectBuilder::new(), |facets, name| {
        facets.property(name, ArrayBuilder::new().items(of(Type::String))).required(name)
    });
    Problem = ObjectBuilder::new()
        .property("title", of(Type::String))
        .property("status", of(Type::Integer))
        .property("detail", of(Type::String).description(Some("What went wrong.")))
        .property("field", of(Type::String).description(Some("What is to blame, if one thing is.")))
        .required("title")
        .required("status")
        .required("detail");
}

fn new_id() -> Option<ObjectBuilder> {
    Some(long().minimum(Some(1)).description(Some("Without one, an id below 2^53 is made.")))
}

fn hotel(id: Option<ObjectBuilder>) -> Fields {
    let up_to = |most: i32| of(Type::Integer).minimum(Some(0)).maximum(Some(most));
    let degrees = |limit: u8| {
        text(COORDINATE_WIDTH)
            .pattern(Some(format!("^{DEGREES}$")))
            .description(Some(format!("Decimal degrees within ±{limit}.")))
    };
    let fields = [
        ("name", text(255)),
        ("address", text(255)),
        ("price", up_to(i32::MAX)),
        ("score", up_to(50).description(Some("In tenths: 45 means 4.5."))),
        ("brand", text(32)),
        ("city", text(32)),
        ("starName", text(16)),
        ("business", text(255).description(Some("Districts, separated by `/` or `、`."))),
        ("latitude", degrees(90)),
        ("longitude", degrees(180)),
        ("pic", text(255)),
        ("isAD", of(Type::Boolean).description(Some("An advert ranks higher in searches."))),
    ];
    id.map(|id| ("id", id)).into_iter().chain(fields).collect()
}

fn search() -> Fields {
    let key = "Words of the name, brand, business, city or address, in any script or in pinyin.";
    let order = "`default` is by relevance, `score` descends and `price` ascends.";
    let near = "`lat, lon`. The nearest come first, ahead of `sortBy`, each with a `distance`.";
    let orders = [Some("default"), Some("score"), Some("price"), None];
    let place = format!("^({DEGREES}(, ?| ){DEGREES})?$");
    let fields = [
        ("key", text(LONGEST_KEY).description(Some(key))),
        ("page", page().description(Some("Pages reach as far as the 10,000th result."))),
        ("size", size()),
        ("sortBy", of(Type::String).enum_values(Some(orders)).description(Some(order))),
        ("id", long().description(Some("Finds only this hotel, as the index has it."))),
        ("minPrice", long().description(Some("Inclusive."))),
        ("maxPrice", long().description(Some("Inclusive."))),
        ("location", text(LONGEST_KEY).pattern(Some(place)).description(Some(near))),
    ];
    let exact = FACETS.map(|facet| (facet, text(255).description(Some("An exact filter."))));
    fields.into_iter().chain(exact).collect()
}

fn object(fields: Fields, required: &[&str], never_null: &[&str]) -> ObjectBuilder {
    let mut object = ObjectBuilder::new();
    for (name, field) in fields {
        let mut field = field.build();
        if let (SchemaType::Type(kind), false) = (&field.schema_type, never_null.contains(&name)) {
            field.schema_type = SchemaType::from_iter([kind.clone(), Type::Null]);
        }
        object = object.property(name, field);
    }
    required.iter().fold(object, |object, name| object.required(*name))
}

pub(super) fn of(kind: Type) -> ObjectBuilder {
    ObjectBuilder::new().schema_type(kind)
}

pub(super) fn text(width: usize) -> ObjectBuilder {
    of(Type::String).max_length(Some(width))
}

pub(super) fn long() -> ObjectBuilder {
    of(Type::Integer).format(Some(SchemaFormat::KnownFormat(KnownFormat::Int64)))
}

pub(super) fn page() -> ObjectBuilder {
    long().minimum(Some(1)).default(Some(json!(1)))
}

pub(super) fn size() -> ObjectBuilder {
    let size = of(Type::Integer).minimum(Some(1)).maximum(Some(MAX_PAGE_SIZE));
    size.default(Some(json!(DEFAULT_PAGE_SIZE)))
}

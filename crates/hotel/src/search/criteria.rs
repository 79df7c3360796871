//! What a search asks for. Any field may be absent, null or empty.

use axum::http::StatusCode;
use rowrelay_web::Problem;

use super::key::Key;
use crate::input::Input;
use crate::number;
use crate::parameters::{DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE, within};

pub(crate) const FACETS: [&str; 3] = ["brand", "city", "starName"];
pub(crate) const LONGEST_KEY: usize = 1000;
/// The search server's `max_result_window`.
const WINDOW: i64 = 10_000;

pub(super) struct Criteria {
    pub key: Option<Key>,
    pub exact: Vec<(&'static str, String)>,
    pub min_price: Option<i64>,
    pub max_price: Option<i64>,
    pub order: Order,
    /// Latitude and longitude.
    pub near: Option<(f64, f64)>,
    page: i64,
    size: i64,
}

#[derive(Clone, Copy)]
pub(super) enum Order {
    Relevance,
    Score,
    Price,
}

impl Criteria {
    pub fn read(input: &Input) -> Result<Criteria, Problem> {
        let mut exact = Vec::new();
        for facet in FACETS {
            exact.extend(input.exact(facet)?.map(|value| (facet, value)));
        }
        exact.extend(input.integer("id")?.map(|id| ("id", id.to_string())));
        let order = order(input)?;
        let price = |field| -> Result<_, Problem> {
            Ok(input.integer(field)?.map(|price| price.clamp(i32::MIN.into(), i32::MAX.into())))
        };
        let paging =
            |field, default, most| within(input.integer(field)?.or(Some(default)), field, 1..=most);
        Ok(Criteria {
            key: input.words("key", LONGEST_KEY)?.map(|typed| Key::new(&typed)),
            exact,
            min_price: price("minPrice")?,
            max_price: price("maxPrice")?,
            order,
            near: near(input)?,
            page: paging("page", 1, i64::MAX)?,
            size: paging("size", DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE)?,
        })
    }

    /// How many results to skip, and how many to take.
    pub fn window(&self) -> Result<(i64, i64), Problem> {
        match (self.page - 1).saturating_mul(self.size) {
            skipped if skipped < WINDOW => Ok((skipped, self.size.min(WINDOW - skipped))),
            _ => Err(bad(
                "page",
                &format!("is past the search window of {WINDOW} results; narrow the search"),
            )),
        }
    }
}

fn order(input: &Input) -> Result<Order, Problem> {
    let typed = input.words("sortBy", LONGEST_KEY)?.unwrap_or_default();
    match typed.to_lowercase().as_str() {
        "" | "default" => Ok(Order::Relevance),
        "score" => Ok(Order::Score),
        "price" => Ok(Order::Price),
        _ => Err(bad("sortBy", "must be default, score or price")),
    }
}

fn near(input: &Input) -> Result<Option<(f64, f64)>, Problem> {
    let fault = r#"must be "latitude, longitude" in decimal degrees, within ±90 and ±180"#;
    let typed = input.words("location", LONGEST_KEY).map_err(|_| bad("location", fault))?;
    typed.map(|typed| place(&typed).ok_or_else(|| bad("location", fault))).transpose()
}

fn place(typed: &str) -> Option<(f64, f64)> {
    let degrees = |typed, limit| {
        number::decimal(typed)?.parse::<f64>().ok().filter(|degrees| degrees.abs() <= limit)
    };
    let (latitude, longitude) =
        typed.split_once([',', '，']).or_else(|| typed.split_once(char::is_whitespace))?;
    degrees(latitude, 90.0).zip(degrees(longitude, 180.0))
}

fn bad(field: &'static str, fault: &str) -> Problem {
    Problem::in_field(StatusCode::BAD_REQUEST, field, fault)
}
